"""States and checks how large the JSON values that users store may be."""

from typing import Any

import msgspec

from torc.model.errors import InvalidInput
from torc.model.resources import MIB

MAX_VALUE_BYTES = 32 * MIB
"""For one user data record, state, event or piece of metadata, as compact JSON."""
MAX_BATCH_BYTES = 256 * MIB
"""For all the user data that one call adds, since the broker takes that in one step."""


def too_large(what: str, limit: int = MAX_VALUE_BYTES) -> InvalidInput:
    """Return the error for a value that is over its limit."""
    return InvalidInput(
        f"{what} is larger than the limit of {limit // MIB} MiB of JSON; "
        "keep large data in a file, and store its path"
    )


def check_size(value: Any, what: str, limit: int = MAX_VALUE_BYTES) -> int:
    """Return a value's size as JSON. One over the limit is refused before anything slow begins."""

    def simpler(part: Any) -> Any:
        if not hasattr(part, "tolist"):
            return str(part)
        if 2 * getattr(part, "size", 0) > limit:  # A NumPy array, whose list would be huge.
            raise too_large(what, limit)
        return part.tolist()

    try:
        size = len(value) if isinstance(value, str) and len(value) > limit else 0
        size = size or len(msgspec.json.encode(value, enc_hook=simpler))
    except (TypeError, RecursionError, UnicodeError):
        return 0  # Whoever converts it says what is wrong.
    if size > limit:
        raise too_large(what, limit)
    return size
