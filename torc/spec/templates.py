"""`{name}` and `{name:format}` in text."""

import re
from collections.abc import Sequence

import msgspec

from torc.parsing.errors import SpecError
from torc.parsing.scalars import Spelled, show_number

# `${name}` is the shell's, and `{name: x}` is some other language's.
PLACEHOLDER = re.compile(r"(?<!\$)\{([^{}:]+)(?::([^{}\s][^{}]*))?\}")


class Reread(msgspec.Struct, frozen=True, gc=False):
    """A number read from text, such as a cell `007`. It prints as 7; the format `s` gives 007."""

    text: str
    value: int | float


Value = int | float | str | Spelled | Reread


def show_all(values: Sequence[Value], format_spec: str) -> list[str]:
    if isinstance(values, range) and not format_spec:
        return list(map(str, values))
    if format_spec:
        _check(format_spec)
        if isinstance(values, range) and format_spec[-1] == "d":
            return [format(value, format_spec) for value in values]
    return [show(value, format_spec) for value in values]


def show(value: Value, format_spec: str = "") -> str:
    """A format that does not suit the value, such as `03d` for a word, is not applied."""
    if isinstance(value, Spelled | Reread):
        if format_spec.endswith("s") or (isinstance(value, Spelled) and not format_spec):
            value = value.text
        else:
            value = value.value
    if format_spec:
        for form in _forms(value):
            try:
                return format(form, format_spec)
            except (ValueError, OverflowError):
                continue
    return show_number(value) if isinstance(value, float) else str(value)


def _forms(value: float | str) -> tuple[float | str, ...]:
    if isinstance(value, float):
        return (value, int(value)) if value.is_integer() else (value,)
    return value, str(value)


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
