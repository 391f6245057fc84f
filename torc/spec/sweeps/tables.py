"""Reads parameter tables, which give one instance for each row of CSV, JSON or JSON Lines."""

from collections.abc import Iterable, Set
from itertools import chain
from pathlib import Path
from typing import Any

from torc.parsing.errors import SpecError, placed
from torc.parsing.files import read_text
from torc.spec.formats import json, read_document
from torc.spec.sweeps.csv_table import Columns, read_csv
from torc.spec.sweeps.grid import Grid, fold
from torc.spec.sweeps.parameters import as_value
from torc.spec.sweeps.templates import Value

_SUFFIXES = (".csv", ".tsv", ".json", ".jsonl", ".ndjson")

Row = dict[str, Value]


def read_table(path: Path, wanted: Set[str], warnings: list[str]) -> Grid:
    """A table as a grid. `wanted` holds the folded names of the placeholders that it is to fill."""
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
            columns = _columns_of(_array(path, wanted) if is_array else _lines(text, wanted))
        if not any(columns.values()):
            raise SpecError("the table has no rows", line=1)
    except SpecError as error:
        error.file = error.file or str(path)
        raise
    warnings += [f"{path}:{line}: {note}" for line, note in notes]
    return Grid([columns], is_table=True)


def _array(path: Path, wanted: Set[str]) -> list[Row]:
    document = read_document(path)
    with document.blamed():
        if not isinstance(document.tree, list):
            raise SpecError("a JSON table must be a list of objects, one for each row")
        return _rows(document.tree, wanted)


def _lines(text: str, wanted: Set[str]) -> list[Row]:
    lines = enumerate(map(str.strip, text.split("\n")), 1)
    numbered = [(n, line) for n, line in lines if line and not line.startswith(("#", "//"))]
    try:
        return _rows((json.parse(line) for _, line in numbered), wanted)
    except SpecError as error:
        raise SpecError(error.cause, line=numbered[int(error.place[0])][0]) from None


def _rows(objects: Iterable[Any], wanted: Set[str]) -> list[Row]:
    """Check that every row has each key that the spec uses. An error's place is its row."""
    rows: list[Row] = []
    try:
        for written in objects:
            if not isinstance(written, dict):
                raise SpecError("a row must be an object")
            rows.append({name: as_value(item) for name, item in written.items()})
    except SpecError as error:
        raise placed(error, len(rows)) from None
    used = [name for name in dict.fromkeys(chain(*rows)) if fold(name) in wanted]
    for position, row in enumerate(rows):
        if missing := [name for name in used if name not in row]:
            raise SpecError(f"this row has no {missing[0]!r}, which the spec uses", position)
    return rows


def _columns_of(rows: list[Row]) -> Columns:
    return {name: [row.get(name, "") for row in rows] for name in dict.fromkeys(chain(*rows))}
