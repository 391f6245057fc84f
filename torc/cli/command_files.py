"""Files that users hand to a command, where `-` is stdin."""

import re
import sys
from pathlib import Path

from torc.model.errors import InvalidInput


def read_text(source: str) -> str:
    content = sys.stdin.buffer.read() if source == "-" else Path(source).read_bytes()
    name = "stdin" if source == "-" else source
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InvalidInput(f"{name}:{line}: this is not UTF-8; save the file as UTF-8") from None
    if "\0" in text:
        raise InvalidInput(f"{name} has NUL characters; save it as UTF-8, one entry a line")
    return text


def read_commands(source: str) -> list[str]:
    """One command a line, without blank lines and comments."""
    lines = (line.strip() for line in re.split(r"\r\n?|\n", read_text(source)))
    commands = [line for line in lines if line and not line.startswith("#")]
    if not commands:
        raise InvalidInput(f"there is no command in {'stdin' if source == '-' else source}")
    return commands
