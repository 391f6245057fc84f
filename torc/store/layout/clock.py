"""Converts the broker's times to Unix seconds."""

from collections.abc import Sequence


def seconds(milliseconds: float | None) -> float | None:
    """Convert a stored time, if there is one."""
    return None if milliseconds is None else milliseconds / 1000


def read_clock(reply: Sequence[bytes]) -> float:
    """Convert the reply to TIME."""
    return int(reply[0]) + int(reply[1]) / 1e6
