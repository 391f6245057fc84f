"""Users' own Python values, as the JSON that is stored for them."""

import json
from typing import Any

import msgspec

from torc.model.errors import InvalidInput


def plain_json(value: Any, what: str) -> Any:
    """Refuses NaN and infinity, which the store would turn into null."""
    try:
        return json.loads(json.dumps(value, allow_nan=False, default=_simpler))
    except (TypeError, ValueError, RecursionError) as error:
        raise InvalidInput(f"{what} cannot be stored as JSON: {error}") from None


def _simpler(value: Any) -> Any:
    for method in ("tolist", "model_dump"):  # NumPy's and pydantic's.
        if hasattr(value, method):
            return getattr(value, method)()
    return value.__fspath__() if hasattr(value, "__fspath__") else msgspec.to_builtins(value)
