"""The broker's times, as Unix seconds."""

from collections.abc import Sequence


def seconds(milliseconds: float | None) -> float | None:
    return None if milliseconds is None else milliseconds / 1000


def read_clock(reply: Sequence[bytes]) -> float:
    """From the reply to TIME."""
    return int(reply[0]) + int(reply[1]) / 1e6
