"""Checks and reads a job's metrics, which are kept as JSON text so that no digit is lost."""

import json
from typing import Any

import msgspec

from torc.model.errors import InvalidInput

MAX_METRICS_BYTES = 16 * 1024
_MAX_DEPTH = 20
_LONGEST_NUMBER = 1000
"""Python refuses to read an integer that is much longer."""


def checked_metrics(written: str) -> str:
    """Return the text to store for one JSON object, or for several of which later keys win.

    NaN and Infinity are taken too, since Python writes them for a loss that has diverged.
    """
    merged: dict[str, Any] = {}
    end = 0
    try:
        while rest := written[end:].lstrip():
            value, end = _AS_STORED.raw_decode(written, len(written) - len(rest))
            if not isinstance(value, dict):
                raise InvalidInput('they must be a JSON object, such as {"loss": 0.25}')
            merged |= value
        _check_limits(merged, 0)
        return msgspec.json.encode(merged).decode()
    except json.JSONDecodeError as error:
        where = f"line {error.lineno}, column {error.colno}"
        raise InvalidInput(f"they are not valid JSON at {where}: {error.msg}") from None
    except RecursionError:
        raise _too_deep() from None
    except UnicodeError:
        raise InvalidInput("they hold text that is not valid Unicode") from None


def metrics_as_written(stored: str | None) -> dict[str, Any]:
    """Read stored metrics for printing: each number is a `msgspec.Raw`, and NaN is text."""
    return _AS_WRITTEN.decode(stored) if stored else {}


_AS_STORED = json.JSONDecoder(
    parse_int=msgspec.Raw, parse_float=msgspec.Raw, parse_constant=msgspec.Raw
)
_AS_WRITTEN = json.JSONDecoder(parse_int=msgspec.Raw, parse_float=msgspec.Raw, parse_constant=str)


def _check_limits(value: Any, depth: int) -> None:
    if depth > _MAX_DEPTH:
        raise _too_deep()
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            _check_limits(item, depth + 1)
    elif isinstance(value, msgspec.Raw) and len(value) > _LONGEST_NUMBER:
        raise InvalidInput(f"they hold a number of more than {_LONGEST_NUMBER} characters")


def _too_deep() -> InvalidInput:
    return InvalidInput(f"they are nested more than {_MAX_DEPTH} deep")
