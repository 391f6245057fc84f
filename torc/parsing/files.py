"""Finds the files that users name, and reads their text."""

import sys
from contextlib import nullcontext
from pathlib import Path

from torc.parsing.errors import SpecError


def read_text(path: Path | None, max_mib: int | None = None) -> str:
    """The text of a file, or of stdin, with every line ending in `\\n`."""
    try:
        return _decoded(_read(path, max_mib))
    except SpecError as error:
        error.file = str(path or "<stdin>")
        raise


def _read(path: Path | None, max_mib: int | None) -> bytes:
    try:
        with path.open("rb") if path else nullcontext(sys.stdin.buffer) as file:
            content = file.read(max_mib * 2**20 + 1 if max_mib else -1)
    except OSError as error:
        raise SpecError(f"cannot read the file: {error.strerror}") from None
    if max_mib and len(content) > max_mib * 2**20:
        raise SpecError(f"the file may be at most {max_mib} MiB")
    return content


def _decoded(content: bytes) -> str:
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise SpecError("the file is not UTF-8 text; save it as UTF-8", line=line) from None
    if line := line_with(text, "\0"):
        raise SpecError("the file holds NUL bytes; save it as UTF-8 text", line=line)
    if text.startswith("```"):
        raise SpecError("remove the ``` lines that were copied with the text", line=1)
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def line_with(text: str, character: str) -> int:
    """The number of the first line that holds a character, or 0."""
    return text.count("\n", 0, position) + 1 if (position := text.find(character)) >= 0 else 0


def find_file(name: str, folder: Path) -> Path:
    """A file that a spec names: beside the spec, or else in the working directory."""
    tried = dict.fromkeys(base.absolute() / name for base in (folder, Path()))
    for path in tried:
        try:
            if path.exists() and not path.is_dir():
                return path
        except OSError as error:
            raise SpecError(f"cannot read {name!r}: {error.strerror}") from None
    raise SpecError(f"no file {name!r}; looked for {' and '.join(map(str, tried))}")
