"""Reads the files that users hand to a command, where `-` is stdin."""

from pathlib import Path

from torc.model.errors import InvalidInput
from torc.parsing import files


def read_text(source: str) -> str:
    """Read a file's text, or stdin for `-`."""
    return files.read_text(None if source == "-" else Path(source))


def read_commands(source: str) -> list[str]:
    """Read one command from each line, leaving out blank lines and comments."""
    lines = (line.strip() for line in read_text(source).split("\n"))
    commands = [line for line in lines if line and not line.startswith("#")]
    if not commands:
        raise InvalidInput(f"there is no command in {'stdin' if source == '-' else source}")
    return commands
