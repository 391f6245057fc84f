"""Parameter tables: one instance for each row of a CSV, JSON or JSON Lines file."""

from collections.abc import Set
from pathlib import Path
from typing import Any

from torc.parsing.errors import SpecError, placed
from torc.parsing.files import read_text
from torc.spec.csv_table import Columns, read_csv
from torc.spec.formats import json, read_document
from torc.spec.grid import Grid, fold
from torc.spec.parameters import as_value
from torc.spec.templates import Value

_SUFFIXES = (".csv", ".tsv", ".json", ".jsonl", ".ndjson")


def read_table(path: Path, wanted: Set[str], warnings: list[str]) -> Grid:
    """`wanted` holds the folded names of the placeholders that the table is to fill."""
    suffix = path.suffix.lower()
    if suffix not in _SUFFIXES:
        raise SpecError(f"the name of a table must end in one of {', '.join(_SUFFIXES)}")
    notes: list[tuple[int, str]] = []
    try:
        text = read_text(path)
        if suffix in (".csv", ".tsv"):
            columns = read_csv(text, wanted, notes)
        else:
            is_array = suffix == ".json" or text.lstrip().startswith("[")
            rows = _array(path) if is_array else _lines(text)
            columns = _columns_of(rows)
            warnings += (
                f"{path}: some rows have no {name!r}, so {{{name}}} stays as written in them"
                for name in columns
                if fold(name) in wanted and not all(name in row for row in rows)
            )
        if not any(columns.values()):
            raise SpecError("the table has no rows", line=1)
    except SpecError as error:
        error.file = error.file or str(path)
        raise
    warnings += [f"{path}:{line}: {note}" for line, note in notes]
    return Grid([columns], is_table=True)


def _array(path: Path) -> list[dict[str, Value]]:
    document = read_document(path)
    rows: list[dict[str, Value]] = []
    with document.blamed():
        if not isinstance(document.tree, list):
            raise SpecError("a JSON table must be a list of objects, one for each row")
        try:
            rows.extend(map(_row, document.tree))
        except SpecError as error:
            raise placed(error, len(rows)) from None
    return rows


def _lines(text: str) -> list[dict[str, Value]]:
    rows = []
    for number, line in enumerate(map(str.strip, text.split("\n")), 1):
        if line and not line.startswith(("#", "//")):
            try:
                rows.append(_row(json.parse(line)))
            except SpecError as error:
                raise SpecError(error.cause, line=number) from None
    return rows


def _row(written: Any) -> dict[str, Value]:
    if not isinstance(written, dict):
        raise SpecError("a row must be an object")
    return {name: as_value(item) for name, item in written.items()}


def _columns_of(rows: list[dict[str, Value]]) -> Columns:
    """Where a row lacks a key, the placeholder stays as it is."""
    names = dict.fromkeys(name for row in rows for name in row)
    return {name: [row.get(name, f"{{{name}}}") for row in rows] for name in names}
