"""Fills parameters into text, for all instances of a parameterized entry at once."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, repeat
from typing import Any

from torc.parsing.errors import SpecError
from torc.spec.sweeps.templates import PLACEHOLDER, Value, show_all

MAX_CHARACTERS = 4_000_000_000

Axis = Mapping[str, Sequence[Value]]
"""Parameters that advance together."""


def fold(name: str) -> str:
    """A name without its case and separators, so that `Batch Size` matches `batch_size`."""
    return re.sub(r"[\s_-]+", "_", name.casefold())


class Grid:
    """The product of some axes, of which the last changes fastest."""

    def __init__(self, axes: Sequence[Axis], *, is_table: bool = False) -> None:
        self._axes, self.is_table = axes, is_table
        self._lengths = [len(next(iter(axis.values()))) for axis in axes]
        self._axis_of = {name: position for position, axis in enumerate(axes) for name in axis}
        self._headings = {fold(name.strip()): name for name in self._axis_of} if is_table else {}
        self._shown: dict[tuple[str, str], list[str]] = {}
        self.size = math.prod(self._lengths)

    def __len__(self) -> int:
        return self.size

    @property
    def names(self) -> Iterable[str]:
        """The names of the parameters."""
        return self._axis_of

    def find(self, name: str) -> str | None:
        """The parameter that a placeholder stands for."""
        return name if name in self._axis_of else self._headings.get(fold(name))

    def fills(self, text: str) -> bool:
        """Whether a text has a placeholder for one of the parameters."""
        return any(self.find(name) for name, _ in PLACEHOLDER.findall(text))

    def fill(self, template: str) -> list[str]:
        """The text of each instance."""
        return self._fill_text(template) or [template] * self.size

    def vary(self, value: Any) -> list[Any] | None:
        """A value for each instance with all its text filled in, or None if all would be equal."""
        if isinstance(value, str):
            return self._fill_text(value)
        if not value or not isinstance(value, dict | list | tuple):
            return None
        items = list(value.values() if isinstance(value, dict) else value)
        columns = [self.vary(item) for item in items]
        if not any(columns):
            return None
        if len(items) * self.size * 8 > MAX_CHARACTERS:
            raise SpecError(
                f"{len(items):,} entries for each of {self.size:,} instances is too many"
            )
        filled = (column or repeat(item) for column, item in zip(columns, items, strict=True))
        rows = zip(*filled, strict=False)
        if isinstance(value, dict):
            return [dict(zip(value, row, strict=True)) for row in rows]
        return list(map(list, rows) if isinstance(value, list) else rows)

    def spellings(self) -> list[list[str]]:
        """For each of `names`, its value in each instance, as it was written."""
        return [self._column(name, "") for name in self.names]

    def forget(self) -> None:
        """Free the formatted values."""
        self._shown.clear()

    def _fill_text(self, template: str) -> list[str] | None:
        if "{" not in template:
            return None
        literals, columns, done = [], [], 0
        for match in PLACEHOLDER.finditer(template):
            if name := self.find(match[1]):
                literals.append(template[done : match.start()])
                columns.append(self._column(name, match[2] or ""))
                done = match.end()
        if not columns:
            return None
        length = len(template) + sum(len(column[-1]) for column in columns if column)
        if length * self.size > MAX_CHARACTERS:
            raise SpecError(f"this text would expand to more than {MAX_CHARACTERS:,} characters")
        tail = template[done:]
        if len(columns) == 1:
            head = literals[0]
            return [f"{head}{text}{tail}" for text in columns[0]]
        parts = chain.from_iterable(zip(map(repeat, literals), columns, strict=True))
        return list(map("".join, zip(*parts, repeat(tail), strict=False)))

    def _column(self, name: str, format_spec: str) -> list[str]:
        """Each value is formatted once, however many instances have it."""
        if (name, format_spec) not in self._shown:
            position = self._axis_of[name]
            texts = show_all(self._axes[position][name], format_spec)
            if (run := math.prod(self._lengths[position + 1 :])) != 1:
                texts = list(chain.from_iterable(map(repeat, texts, repeat(run))))
            self._shown[name, format_spec] = texts * math.prod(self._lengths[:position])
        return self._shown[name, format_spec]
