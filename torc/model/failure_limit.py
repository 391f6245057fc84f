"""Reads `max_failures`, the limit at which a run is halted."""

import re

from torc.model.errors import InvalidInput


def failure_limit(written: int | str | None) -> int | str | None:
    """Return `max_failures` as a count, or as a share such as `5%`. Raises InvalidInput."""
    if written is None:
        return None
    text = str(written).strip()
    if re.fullmatch(r"[0-9]{1,9}", text) and int(text):
        return int(text)
    share = re.fullmatch(r"([0-9]{1,3}(?:\.[0-9]{1,6})?) ?%", text)
    if share and 0 < float(share[1]) <= 100:
        return f"{share[1]}%"
    raise InvalidInput(f"max_failures must be a count from 1 or a share such as 5%, not {text!r}")
