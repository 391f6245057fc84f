"""Numbers that remember how they were written, and free-form values as JSON."""

import math
import re
from collections.abc import Mapping
from typing import Any

import msgspec

from torc.parsing.errors import SpecError
from torc.parsing.trees import MAX_DEPTH, TOO_DEEP

_NUMBER = re.compile(r"[-+]?(?:([0-9]{1,100})|(?:[0-9]+\.[0-9]*|\.?[0-9]+)(?:[eE][-+]?[0-9]+)?)")
_ZERO_PADDED = re.compile(r"[-+]?0[0-9]")


class Spelled(msgspec.Struct, frozen=True, gc=False):
    """An unquoted YAML scalar such as `3.10`, `007` or `True`: text or not, as its use decides."""

    text: str
    value: int | float | bool

    def __repr__(self) -> str:
        return self.text


def read_number(text: str) -> int | float | None:
    match = _NUMBER.fullmatch(text)
    if not match:
        return None
    number = int(text) if match[1] else float(text)
    return number if math.isfinite(number) else None


def show_number(number: float) -> str:
    """The shortest exact spelling that has no exponent and no `.0`."""
    text = repr(number)
    if "e" in text:
        from decimal import Decimal

        return f"{Decimal(text):f}"
    return text.removesuffix(".0")


def as_json(value: Any, depth: int = 0) -> Any:
    """A free-form value, made of nothing but what JSON holds."""
    if depth > MAX_DEPTH:
        raise SpecError(TOO_DEEP)
    match value:
        case Spelled():
            return value.text if _ZERO_PADDED.match(value.text) else value.value
        case float() if not math.isfinite(value):
            raise SpecError(f"{value} cannot be stored as JSON; write it as text")
        case None | str() | int() | float():
            return value
        case Mapping():
            return {str(key): as_json(item, depth + 1) for key, item in value.items()}
        case list() | tuple():
            return [as_json(item, depth + 1) for item in value]
    raise SpecError(f"a value of type {type(value).__name__} cannot be stored as JSON")


def compact_json(value: Any) -> str:
    return msgspec.json.encode(as_json(value)).decode()
