"""Reads spec files into trees of plain values, importing only the parser that a file needs."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any, Protocol, cast

from torc.parsing.errors import Place, SpecError
from torc.parsing.files import read_text
from torc.parsing.trees import TOO_DEEP

STDIN = "-"

_FORMAT_OF_SUFFIX = {
    ".yaml": "yaml",
    ".yml": "yaml",
    ".dv": "yaml",
    ".json": "json",
    ".json5": "json5",
    ".kdl": "kdl",
}
_COMMENTS = r"(?:\s|#.*|//.*|/\*(?s:.*?)\*/)*+"
_STARTS_AS_JSON = _COMMENTS + r"[{\[]"
_STARTS_AS_KDL = _COMMENTS + r"(?:/-|[\w\"][\w\"-]*(?:\{|[ \t]+[^:\s]))"


class _Reader(Protocol):
    """What the module for a format provides."""

    def parse(self, text: str) -> Any:
        """Return the tree that a text holds, or raise SpecError."""

    def lines(self, text: str) -> Iterator[tuple[Place, int]]:
        """Every place in a text that parses, with its line."""


def _reader(format: str) -> _Reader:
    return cast(_Reader, import_module(f"{__name__}.{format.removesuffix('5')}"))


@dataclass
class Document:
    """A file that has been read: its text, its tree, and the lines of the tree's places."""

    name: str
    folder: Path
    text: str
    format: str
    tree: Any = None

    def line_of(self, place: Place) -> int:
        """The line of the place, or else of the nearest thing around it."""
        depth, nearest = 0, 1
        for found, line in _reader(self.format).lines(self.text):
            if len(found) > depth and found == place[: len(found)]:
                depth, nearest = len(found), line
            if depth == len(place):
                break
        return nearest

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Give this file and a line to any error that has none yet."""
        try:
            try:
                yield
            except RecursionError:
                # Aliases, and data that holds itself, can nest deeper than any text.
                raise SpecError(TOO_DEEP) from None
            except UnicodeEncodeError as error:
                raise SpecError(f"{error.object[:80]!a} is not valid UTF-8") from None
        except SpecError as error:
            if error.file is None and self.name:
                error.file = self.name
                error.line = error.line or self.line_of(error.place)
                if error.first is not None:
                    error.cause += f" (first on line {self.line_of(error.first)})"
            raise


def read_document(source: str | Path) -> Document:
    """Read a file, or stdin for `-`, in the format that its name or its start shows."""
    path = Path(source)
    is_stdin = source == STDIN
    text = read_text(None if is_stdin else path)
    format = _FORMAT_OF_SUFFIX.get(path.suffix.lower())
    document = Document(
        "<stdin>" if is_stdin else str(path), path.parent, text, format or _format_of(text)
    )
    with document.blamed():
        try:
            document.tree = _reader(document.format).parse(text)
        except SpecError as error:
            if format or document.format == "yaml":
                raise
            document.format, document.tree = "yaml", _as_yaml_after_all(text, error)
        if document.tree in (None, {}):
            raise SpecError("the file is empty", line=1)
    return document


def _format_of(text: str) -> str:
    if re.match(_STARTS_AS_JSON, text):
        return "json"
    return "kdl" if re.match(_STARTS_AS_KDL, text) else "yaml"


def _as_yaml_after_all(text: str, first_error: SpecError) -> Any:
    """YAML may start with a brace too. Broken JSON that YAML happens to take stays an error."""
    if re.match(_COMMENTS + r"\{\s*\w+: +[^\s\"']", text):
        try:
            return _reader("yaml").parse(text)
        except SpecError:
            pass
    raise first_error
