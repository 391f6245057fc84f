"""Plain text tables, laid out as their rows arrive."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import msgspec

from torc.model.text import printable

_GAP = "  "
_NARROWEST = 6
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
    key: str
    title: str | None = None
    show: Callable[[Any], str] | None = None
    """How a table shows a value that is not None. CSV has the value itself."""

    @property
    def heading(self) -> str:
        words = (_CAPITALS.get(word, word.title()) for word in self.key.split("_"))
        return self.title or " ".join(words)


def cell(value: Any) -> str:
    """Any value as one safe line."""
    if isinstance(value, str):
        return printable(value)
    if type(value) is int:
        return str(value)
    if value is None:
        return ""
    if isinstance(value, float):
        return f"{value:.2f}"
    if isinstance(value, list | tuple) and all(isinstance(item, str | int) for item in value):
        return ",".join(map(cell, value))
    return printable(msgspec.json.encode(value, enc_hook=str).decode())


def table_lines(
    batches: Iterable[Sequence[Mapping[str, Any]]], columns: Sequence[Column], width: int | None
) -> Iterator[list[str]]:
    """The lines of each batch. Cells are cut only if there is a `width` to fit."""
    widths = [0] * len(columns)
    for number, batch in enumerate(batches):
        cells = [_cells(column, batch) for column in columns]
        if number == 0:
            for column, texts in zip(columns, cells, strict=True):
                texts.insert(0, column.heading)
        widths = [max(old, *map(_length, texts)) for old, texts in zip(widths, cells, strict=True)]
        widths = _fitted(widths, width) if width else [min(w, _WIDEST_PADDING) for w in widths]
        padded = [_padded(t, w, cut=bool(width)) for t, w in zip(cells, widths, strict=True)]
        yield [_GAP.join(row).rstrip() for row in zip(*padded, strict=True)]


def _cells(column: Column, rows: Sequence[Mapping[str, Any]]) -> list[str]:
    values = [row.get(column.key) for row in rows]
    if show := column.show:
        return ["" if value is None else printable(show(value)) for value in values]
    return list(map(cell, values))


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


def _padded(texts: list[str], width: int, *, cut: bool) -> list[str]:
    if cut:
        texts = [text if _length(text) <= width else _cut(text, width) for text in texts]
    return [t.ljust(width) if t.isascii() else t + " " * (width - _length(t)) for t in texts]


def _cut(text: str, width: int) -> str:
    text = text[: width - 1]
    while _length(text) >= width:
        text = text[:-1]
    return text + "…"
