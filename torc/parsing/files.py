"""Finds the files that users name, and reads their text."""

import hashlib
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from pathlib import Path

from torc.parsing.errors import SpecError

_digests: ContextVar[dict[str, str] | None] = ContextVar("digests", default=None)


@contextmanager
def noting_digests() -> Iterator[dict[str, str]]:
    """Collect the digest of each file that `read_text` reads within the block, by its real path."""
    digests: dict[str, str] = {}
    token = _digests.set(digests)
    try:
        yield digests
    finally:
        _digests.reset(token)


def file_digest(path: Path) -> str | None:
    """Return the digest that `noting_digests` would give a file, or None if it cannot be read."""
    try:
        return _digest(path.read_bytes()) if path.is_file() else None
    except OSError:
        return None


def _digest(content: bytes) -> str:
    return hashlib.blake2b(content, digest_size=12).hexdigest()


def read_text(path: Path | None, max_mib: int | None = None) -> str:
    """The text of a file, or of stdin, with every line ending in `\\n`."""
    try:
        content = _read(path, max_mib)
        if path and (digests := _digests.get()) is not None and path.is_file():
            digests[os.path.realpath(path)] = _digest(content)
        return _decoded(content)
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
