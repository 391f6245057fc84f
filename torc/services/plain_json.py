"""Turns users' own Python values into the JSON that is stored for them."""

import json
from typing import Any

import msgspec

from torc.model.errors import InvalidInput
from torc.model.sizes import MAX_VALUE_BYTES, check_size, too_large


def plain_json(value: Any, what: str) -> Any:
    """Return a value as it will be read back. One that is too large is refused.

    So are NaN and infinity, which the store would turn into null.
    """
    check_size(value, what)
    try:
        text = json.dumps(
            value, allow_nan=False, default=_simpler, ensure_ascii=False, separators=(",", ":")
        )
        if len(text) <= MAX_VALUE_BYTES:
            return json.loads(text)
    except (TypeError, ValueError, RecursionError) as error:
        raise InvalidInput(f"{what} cannot be stored as JSON: {error}") from None
    raise too_large(what)


def _simpler(value: Any) -> Any:
    for method in ("tolist", "model_dump"):  # NumPy's and pydantic's.
        if hasattr(value, method):
            return getattr(value, method)()
    return value.__fspath__() if hasattr(value, "__fspath__") else msgspec.to_builtins(value)
