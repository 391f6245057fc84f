"""The files that users name: finding them, and reading their text."""

import sys
from pathlib import Path

from torc.parsing.errors import SpecError


def read_text(path: Path | None) -> str:
    """The text of a file, or of stdin, with every line ending in `\\n`."""
    try:
        text = (path.read_bytes() if path else sys.stdin.buffer.read()).decode("utf-8-sig")
    except OSError as error:
        failure = SpecError(f"cannot read the file: {error.strerror}")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        failure = SpecError("the file is not UTF-8 text; save it as UTF-8", line=line)
    else:
        if "\0" not in text:
            return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text
        line = text.count("\n", 0, text.index("\0")) + 1
        failure = SpecError("the file holds NUL bytes; save it as UTF-8 text", line=line)
    failure.file = str(path or "<stdin>")
    raise failure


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
