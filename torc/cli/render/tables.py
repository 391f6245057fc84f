"""Lays out plain text tables as their rows arrive."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec

from torc.util.text import printable

_GAP = "  "
_NARROWEST = 6
_READABLE = 24
"""Columns are left out before any is cut to less than this."""
_WIDEST_PADDING = 60
_CAPITALS = {
    "id": "ID",
    "ids": "IDs",
    "cpu": "CPU",
    "cpus": "CPUs",
    "gpu": "GPU",
    "gpus": "GPUs",
    "gb": "GB",
}


class Column(NamedTuple):
    """One column of a listing: the key that it shows, and how."""

    key: str
    title: str | None = None
    show: Callable[[Any], str] | None = None
    """How a table shows a value that is not None. CSV has the value itself."""
    is_minor: bool = False
    """Among the first to be left out of a narrow terminal."""

    @property
    def heading(self) -> str:
        """Return a column's title, or else its key in words."""
        words = (_CAPITALS.get(word, word.title()) for word in self.key.split("_"))
        return self.title or " ".join(words)


def cell(value: Any) -> str:
    """Write any value as one safe line. Numbers are exact, unless a column's `show` rounds them."""
    if isinstance(value, str):
        return printable(value)
    if type(value) in (int, float):
        return str(value)
    if value is None:
        return ""
    if isinstance(value, list | tuple) and all(isinstance(item, str | int) for item in value):
        return ",".join(map(cell, value))
    return printable(msgspec.json.encode(value, enc_hook=str).decode())


def local_time(stamp: str) -> str:
    """Write a record's timestamp, to the second, as the user's own clock shows it."""
    return _local_time(stamp[:19])


@lru_cache(maxsize=256)
def _local_time(utc: str) -> str:
    from datetime import datetime

    return datetime.fromisoformat(f"{utc}Z").astimezone().strftime("%Y-%m-%d %H:%M:%S")


def fitting(
    columns: Sequence[Column], rows: Sequence[Mapping[str, Any]], width: int
) -> list[Column]:
    """Keep the columns that have room to be read: minor ones go first, then those on the right."""
    needs = {
        column: min(_READABLE, max(map(_length, [column.heading, *_cells(column, rows)])))
        for column in columns
    }
    for column in reversed(sorted(columns, key=lambda each: each.is_minor)[1:]):
        if sum(needs.values()) + len(_GAP) * (len(needs) - 1) > width:
            del needs[column]
    return list(needs)


def table_lines(
    batches: Iterable[Sequence[Mapping[str, Any]]], columns: Sequence[Column], width: int | None
) -> Iterator[list[str]]:
    """Yield the lines of each batch. Cells are cut only if there is a `width` to fit."""
    widths = [0] * len(columns)
    for number, batch in enumerate(batches):
        cells = [_cells(column, batch) for column in columns]
        if number == 0:
            for column, texts in zip(columns, cells, strict=True):
                texts.insert(0, column.heading)
        widths = [max(old, _longest(texts)) for old, texts in zip(widths, cells, strict=True)]
        widths = _fitted(widths, width) if width else [min(w, _WIDEST_PADDING) for w in widths]
        if width:
            cells = [
                [shortened(text, room, in_middle=column.key.endswith("name")) for text in texts]
                for column, texts, room in zip(columns, cells, widths, strict=True)
            ]
        yield [_GAP.join(row).rstrip() for row in zip(*map(_padded, cells, widths), strict=True)]


def shortened(text: str, width: int, *, in_middle: bool) -> str:
    """Cut text to a width, at its end or, as suits the names of a sweep, `in_middle`."""
    if _length(text) <= width:
        return text
    kept = width // 2 if in_middle else 0
    head, tail = text[: width - kept - 1], text[max(0, len(text) - kept) :]
    while _length(head + tail) >= width:
        head, tail = (head[:-1], tail) if len(head) >= len(tail) else (head, tail[1:])
    return f"{head}…{tail}"


def _cells(column: Column, rows: Sequence[Mapping[str, Any]]) -> list[str]:
    values = [row.get(column.key) for row in rows]
    if show := column.show:
        values = ["" if value is None else show(value) for value in values]
    # Most columns are all numbers or all plain text, which needs no call for each cell.
    kinds = set(map(type, values))
    if kinds <= {int, float}:
        return list(map(str, values))
    texts: list[Any] = values
    if all(issubclass(kind, str) for kind in kinds) and "".join(texts).isprintable():
        return texts
    return list(map(cell, values))


def _longest(texts: list[str]) -> int:
    return max(map(len if "".join(texts).isascii() else _length, texts))


def _length(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def _fitted(widths: list[int], total: int) -> list[int]:
    """Narrow the widest columns until the table fits."""
    room = total - len(_GAP) * (len(widths) - 1)
    cap = total
    while cap > _NARROWEST and sum(min(width, cap) for width in widths) > room:
        cap -= 1
    return [min(width, cap) for width in widths]


def _padded(texts: list[str], width: int) -> list[str]:
    if "".join(texts).isascii():
        return [text.ljust(width) for text in texts]
    return [text + " " * (width - _length(text)) for text in texts]
