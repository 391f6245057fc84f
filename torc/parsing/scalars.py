"""Defines numbers that remember how they were written, and writes free-form values as JSON."""

import math
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import msgspec

from torc.parsing.errors import SpecError
from torc.parsing.trees import MAX_DEPTH, TOO_DEEP

_NUMBER = re.compile(r"[-+]?(?:([0-9]{1,100})|(?:[0-9]+\.[0-9]*|\.?[0-9]+)(?:[eE][-+]?[0-9]+)?)")
_ZERO_PADDED = re.compile(r"[-+]?0[0-9]")
_JSON_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?")


class Spelled(msgspec.Struct, frozen=True, gc=False):
    """An unquoted value such as `3.10`, `007` or `True`, which is text or not as its use asks."""

    text: str
    value: int | float | bool | None

    def __repr__(self) -> str:
        return self.text

    @property
    def is_json(self) -> bool:
        """Whether JSON can hold it as a number with this very spelling."""
        return _JSON_NUMBER.fullmatch(self.text) is not None


def read_number(text: str) -> int | float | None:
    """The finite decimal number that a text spells, if it spells one."""
    match = _NUMBER.fullmatch(text)
    if not match:
        return None
    number = int(text) if match[1] else float(text)
    return number if math.isfinite(number) else None


def spelled(text: str, number: float) -> int | Spelled:
    """A number that was written as `text`. Only a plain integer needs no record of that."""
    return number if type(number) is int and str(number) == text else Spelled(text, number)


def read_literal(text: str) -> int | Spelled:
    """A number as JSON5 and KDL write them, such as `1.50`, `0x1F` or `1_000`."""
    digits = text.replace("_", "")
    for base in (10, 0):
        with suppress(ValueError):
            return spelled(text, int(digits, base))
    return Spelled(text, float(digits))


def show_number(number: float) -> str:
    """The shortest exact spelling that has no exponent and no `.0`."""
    text = repr(number)
    if "e" in text:
        from decimal import Decimal  # Every command reads settings, and few need this.

        return f"{Decimal(text):f}"
    return text.removesuffix(".0")


def as_json(value: Any, depth: int = 0, *, keep_spelling: bool = False) -> Any:
    """A free-form value, made of nothing but what JSON holds.

    With `keep_spelling` the result is only for encoding, since its numbers are already text.
    """
    if depth > MAX_DEPTH:
        raise SpecError(TOO_DEEP)
    match value:
        case Spelled() if keep_spelling and value.is_json:
            return msgspec.Raw(value.text)
        case Spelled():
            return value.text if _ZERO_PADDED.match(value.text) else as_json(value.value)
        case float() if not math.isfinite(value):
            raise SpecError(f"{value} cannot be stored as JSON; write it as text")
        case None | str() | int() | float():
            return value
        case Mapping():
            items = as_json(list(value.values()), depth, keep_spelling=keep_spelling)
            return dict(zip(map(str, value), items, strict=True))
        case list() | tuple():
            return [as_json(item, depth + 1, keep_spelling=keep_spelling) for item in value]
    raise SpecError(f"a value of type {type(value).__name__} cannot be stored as JSON")


def compact_json(value: Any) -> str:
    """A free-form value as JSON on one line, with its numbers as they were written."""
    return msgspec.json.encode(as_json(value, keep_spelling=True)).decode()
