"""Turns a value into the text that replaces `{name}` or `{name:format}`."""

import re
from collections.abc import Sequence
from itertools import repeat

from torc.parsing.errors import SpecError
from torc.parsing.scalars import Spelled, read_number, show_number

# `${name}` is the shell's, and `{name: x}` is some other language's.
PLACEHOLDER = re.compile(r"(?<!\$)\{([^{}:]+)(?::([^{}\s][^{}]*))?\}")

_PADS_TEXT = re.compile(r".*s|.?[<>^][0-9]*")
_CUTS = re.compile(r"\.[0-9]+")

Value = int | float | str | Spelled
"""What a parameter can be. Only a range makes a float; all that users spell out keeps its text."""


def show_all(values: Sequence[Value], format_spec: str) -> list[str]:
    """Each value as it was written, or else in the format if that suits it."""
    if not format_spec:
        return list(map(str if isinstance(values, range) else _text, values))
    _check(format_spec)
    if isinstance(values, range) and format_spec[-1] == "d":
        return [format(value, format_spec) for value in values]
    numbers = list(map(_number, values))
    # `.7` shortens every commit hash of a column, even one that looks like a number.
    if _PADS_TEXT.fullmatch(format_spec) or (_CUTS.fullmatch(format_spec) and None in numbers):
        return [format(_text(value), format_spec) for value in values]
    return list(map(_formatted, values, numbers, repeat(format_spec)))


def _text(value: Value) -> str:
    return show_number(value) if isinstance(value, float) else str(value)


def _number(value: Value) -> float | None:
    if isinstance(value, str):
        return read_number(value)
    return value.value if isinstance(value, Spelled) else value


def _formatted(value: Value, number: float | None, format_spec: str) -> str:
    """A format that does not suit the value, such as `03d` for a word, is not applied."""
    forms: list[float | str] = [_text(value)] if number is None else [number]
    if isinstance(number, float) and number.is_integer():
        forms.append(int(show_number(number)))  # int(1e23) would end in other digits.
    for form in forms:
        try:
            return format(form, format_spec)
        except (ValueError, OverflowError):
            continue
    return _text(value)


def _check(format_spec: str) -> None:
    if re.search(r"[1-9]\d{3}", format_spec):
        raise SpecError(f"the format {format_spec!r} is wider than the limit of 999")
    for sample in (1, 1.0, ""):
        try:
            format(sample, format_spec)
        except ValueError:
            continue
        return
    raise SpecError(f"{format_spec!r} is not a format; write it like {{i:03d}} or {{x:.2f}}")
