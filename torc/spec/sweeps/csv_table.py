"""Reads CSV tables as spreadsheets save them.

The header is the row that names the most of the spec's placeholders. That settles the delimiter and
passes over titles, where guessing from the table's shape alone could go wrong silently.
"""

import csv
import io
import math
import re
from collections.abc import Iterator, Set
from itertools import islice

from torc.parsing.errors import SpecError
from torc.parsing.scalars import read_number
from torc.spec.sweeps.grid import fold
from torc.spec.sweeps.templates import Value
from torc.util.text import counted

Columns = dict[str, list[Value]]
Row = tuple[int, list[str]]
"""A line number and cells."""

_DELIMITERS = ",;\t|"
_ROWS_ABOVE_HEADER = 50
_FORMULA_ERRORS = frozenset(
    {"#DIV/0!", "#N/A", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!", "#SPILL!", "#ERROR!"}
)
"""A shell would take one for the start of a comment, and run only half of the command."""


def read_csv(text: str, wanted: Set[str], warnings: list[tuple[int, str]]) -> Columns:
    """Return each column's cells. `wanted` holds the folded names of the placeholders."""
    delimiter, start = _find_header(text, wanted)
    rows = islice(_rows(text, delimiter), start, None)
    header_line, header = next(rows, (1, []))
    named = {position: name for position, name in enumerate(header) if name}
    for name in named.values():
        if header.count(name) > 1:
            raise SpecError(f"two columns are named {name!r}", line=header_line)
    used = [position for position, name in named.items() if fold(name) in wanted]
    body = [row for row in rows if row[1] != header]
    width = max(named, default=0) + 1
    for line, cells in body:
        if len(cells) < width or any(cells[len(header) :]):
            cause = f"the row has {counted(len(cells), 'cell')}, and the header {len(header)}"
            raise SpecError(cause, line=line)
        for position in used:
            if cells[position] in _FORMULA_ERRORS:
                cause = f"{header[position]!r} is {cells[position]}, the error of a spreadsheet"
                raise SpecError(f"{cause}; correct the cell or delete the row", line=line)
        if delimiter != ",":
            _refuse_decimal_commas([cells[position] for position in used], line)
    if len(body) > 2 and _is_total(body, width):
        cause = "this row may be a total of the others; delete it, or move it up if it is a job's"
        raise SpecError(cause, line=body[-1][0])
    if len(body) > 2 and _looks_like_units(body, width):
        cause = "this row may hold units, since it alone has no numbers; delete it, or move it down"
        raise SpecError(f"{cause} if it is a job's", line=body[0][0])
    for position in used:
        empty = [line for line, cells in body if not cells[position]]
        if empty and any(read_number(cells[position]) is not None for _, cells in body):
            warnings.append((empty[0], f"{header[position]!r} is empty here, among numbers"))
    return {name: [cells[position] for _, cells in body] for position, name in named.items()}


def _find_header(text: str, wanted: Set[str]) -> tuple[str, int]:
    """The delimiter, and how many rows stand above the header."""
    best, found = (0, 0), (",", 0)
    for delimiter in _DELIMITERS:
        rows = islice(_rows(text[:100_000], delimiter, strict=False), _ROWS_ABOVE_HEADER)
        for position, (_, cells) in enumerate(rows):
            score = len(wanted & set(map(fold, cells))), len(cells)
            if score[0] and score > best:
                best, found = score, (delimiter, position)
    return found


def _rows(text: str, delimiter: str, *, strict: bool = True) -> Iterator[Row]:
    """The rows that are not empty."""
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    line = 1
    try:
        for row in reader:
            if strict and row and reader.line_num > line and _is_left_open(text, row[-1]):
                raise SpecError("a quote is never closed", line=line)
            if any(cells := list(map(str.strip, row))):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise SpecError(f"not valid CSV: {error}", line=line) from None


def _is_left_open(text: str, cell: str) -> bool:
    """The csv module lets an open quote swallow the rest of the file."""
    return "\n" in cell and text.endswith('"' + cell.replace('"', '""'))


def _refuse_decimal_commas(cells: list[str], line: int) -> None:
    for cell in cells:
        if "," in cell and re.fullmatch(r"[-+]?\d+,\d+(?:[eE][-+]?\d+)?", cell):
            cause = f"{cell!r} may be a number with a decimal comma; write it with a point"
            raise SpecError(cause, line=line)


def _numeric_columns(rows: list[Row], width: int) -> dict[int, list[float]]:
    columns = {n: [read_number(cells[n]) for _, cells in rows] for n in range(width)}
    return {n: list(filter(None, column)) for n, column in columns.items() if None not in column}


def _is_total(body: list[Row], width: int) -> bool:
    last = body[-1][1]
    return fold(last[0]).rstrip(":") in ("total", "totals", "sum", "grand_total") and any(
        numbers and math.isclose(sum(numbers), read_number(last[n]) or math.nan)
        for n, numbers in _numeric_columns(body[:-1], width).items()
    )


def _looks_like_units(body: list[Row], width: int) -> bool:
    has_numbers = any(read_number(cell) is not None for cell in body[0][1])
    return not has_numbers and bool(_numeric_columns(body[1:_ROWS_ABOVE_HEADER], width))
