"""Parameter tables: one instance for each row of a CSV, JSON or JSON Lines file."""

import csv
import io
import re
from collections import Counter
from pathlib import Path
from typing import Any

from torc.model.text import counted
from torc.spec.errors import SpecError
from torc.spec.formats import read_document, read_text
from torc.spec.grid import Grid, fold
from torc.spec.parameters import as_value, read_value
from torc.spec.scalars import read_number
from torc.spec.templates import Value

Columns = dict[str, list[Value]]

_DELIMITERS = ",;\t|"
_SAMPLE_ROWS = 50


def read_table(path: Path) -> Grid:
    readers = {".csv": _csv, ".tsv": _csv, ".json": _json, ".jsonl": _jsonl, ".ndjson": _jsonl}
    if path.suffix.lower() not in readers:
        raise SpecError(f"the name of a table must end in one of {', '.join(readers)}")
    try:
        columns = readers[path.suffix.lower()](path)
        if not any(columns.values()):
            raise SpecError("the table has no rows", line=1)
    except SpecError as error:
        error.file = error.file or str(path)
        raise
    return Grid([columns], is_table=True)


def _json(path: Path) -> Columns:
    document = read_document(path)
    with document.blamed():
        if not isinstance(document.tree, list):
            raise SpecError("a JSON table must be a list of objects, one for each row")
        return _columns_of(document.tree)


def _jsonl(path: Path) -> Columns:
    from torc.spec.formats import json

    rows = []
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if line.strip():
            try:
                rows.append(_checked_row(json.parse(line)))
            except SpecError as error:
                raise SpecError(error.cause, line=number) from None
    return _columns_of(rows)


def _checked_row(row: Any, *place: int) -> dict[str, Any]:
    if not isinstance(row, dict):
        raise SpecError("a row must be an object", *place)
    return row


def _columns_of(rows: list[Any]) -> Columns:
    """Where a row lacks a key, the placeholder stays as it is."""
    names = dict.fromkeys(name for n, row in enumerate(rows) for name in _checked_row(row, n))
    return {
        name: [as_value(row[name]) if name in row else f"{{{name}}}" for row in rows]
        for name in names
    }


def _csv(path: Path) -> Columns:
    text = read_text(path)
    # Excel names the delimiter on a line of its own.
    if declared := re.match(r'"?sep=(.)"?\n', text):
        text, delimiter = "\n" + text[declared.end() :], declared[1]
    else:
        delimiter = max(_DELIMITERS, key=lambda tried: _regularity(text, tried))
    rows = _rows(text, delimiter)
    if not rows:
        return {}
    start = _header_position(rows)
    (header_line, header), body = rows[start], rows[start + 1 :]
    named = {position: name for position, name in enumerate(header) if name}
    for name, count in Counter(map(fold, named.values())).items():
        if count > 1 and len(set(named.values())) < len(named):
            raise SpecError(f"two columns are named {name!r}", line=header_line)
    for line, cells in body:
        if len(cells) < max(named) + 1 or any(cells[len(header) :]):
            cause = f"the row has {counted(len(cells), 'cell')}, and the header {len(header)}"
            raise SpecError(cause, line=line)
        if delimiter == ";":
            _refuse_decimal_commas(cells, line)
    body = [row for row in body if row[1] != header]
    return {
        name: [read_value(cells[position]) for _, cells in body] for position, name in named.items()
    }


def _rows(text: str, delimiter: str, limit: int | None = None) -> list[tuple[int, list[str]]]:
    """The rows that are not empty, each with its line."""
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    rows: list[tuple[int, list[str]]] = []
    try:
        for row in reader:
            cells = list(map(str.strip, row))
            if any(cells):
                rows.append((reader.line_num, cells))
            if len(rows) == limit:
                break
    except csv.Error as error:
        raise SpecError(f"not valid CSV: {error}", line=reader.line_num) from None
    return rows


def _regularity(text: str, delimiter: str) -> tuple[int, int]:
    """How many rows the delimiter cuts into equally many cells, the first of them a header."""
    rows = _rows(text[:100_000], delimiter, _SAMPLE_ROWS)
    widths = Counter(len(cells) for _, cells in rows if len(cells) > 1)
    return max(((count, width) for width, count in widths.items()), default=(0, 0))


def _header_position(rows: list[tuple[int, list[str]]]) -> int:
    """Titles and comments above the header fill one cell each."""
    for position, (line, cells) in enumerate(rows[:_SAMPLE_ROWS]):
        if sum(map(bool, cells)) > 1 and not cells[0].startswith("# "):
            if any(read_number(cell) is not None for cell in cells):
                raise SpecError(
                    "the first row must name the columns, but holds a number", line=line
                )
            return position
    return 0


def _refuse_decimal_commas(cells: list[str], line: int) -> None:
    for cell in cells:
        if re.fullmatch(r"[-+]?\d+,\d+(?:[eE][-+]?\d+)?", cell):
            cause = f"{cell!r} may be a number with a decimal comma; write it with a point"
            raise SpecError(cause, line=line)
