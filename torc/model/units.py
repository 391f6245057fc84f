"""Reads sizes and times as people write them, and formats them for printing."""

import math
import re
from typing import Literal

from torc.model.errors import InvalidInput
from torc.model.resources import MIB

MAX_MEMORY_BYTES = 1024**5
MAX_SECONDS = 100 * 31_557_600

_MEMORY_UNITS = {"": 1, "k": 1024, "m": 1024**2, "g": 1024**3, "t": 1024**4}
_NUMBER = r"([0-9]{1,20}(?:\.[0-9]{1,20})?)"
_MEMORY = rf"{_NUMBER} ?(?:([kmgt])i?)?(b)?"


def _fields(letters: str) -> str:
    return "".join(f"(?:{_NUMBER} ?{letter} ?)?" for letter in letters)


# Each pattern, with the seconds that each of its groups counts.
_DURATIONS = {
    f"p{_fields('ymwd')}(?:t(?=.){_fields('hms')})?": (
        31_557_600,
        2_629_800,
        604_800,
        86_400,
        3600,
        60,
        1,
    ),
    _fields("dhms"): (86_400, 3600, 60, 1),
}
_WALLTIMES = {
    r"([0-9]{1,9}):([0-5]?[0-9]):([0-5]?[0-9])": (3600, 60, 1),
    r"([0-9]{1,9})-([0-9]{1,2})(?::([0-5]?[0-9]))?(?::([0-5]?[0-9]))?": (86_400, 3600, 60, 1),
}
_TAG_WALLTIMES: dict[str, tuple[int, ...]] = {r"(?:([0-9]{1,9}):)?([0-9]{1,9})": (3600, 60)}


def parse_memory(value: str | float, bare_unit: Literal["bytes", "MB"] = "bytes") -> int:
    """Bytes in `512m`, `1.5g`, `2GB` or `2Gi`. Every unit is a power of 1024."""
    match = re.fullmatch(_MEMORY, str(value).strip().lower())
    if not match:
        raise InvalidInput(f"{value!r} is not an amount of memory; write it like 512m or 1.5g")
    number, unit, byte_sign = match.groups("")
    is_bare = not unit and not byte_sign
    scale = MIB if is_bare and bare_unit == "MB" else _MEMORY_UNITS[unit]
    size = math.ceil(float(number) * scale)
    if size == 0:
        raise InvalidInput("memory must be more than zero")
    if is_bare and bare_unit == "bytes" and size < MIB:
        raise InvalidInput(f"memory {value} would be bytes; add a unit, as in {number}m")
    if size > MAX_MEMORY_BYTES:
        raise InvalidInput(f"memory {value} is over the limit of {format_memory(MAX_MEMORY_BYTES)}")
    return size


def parse_duration(value: str | float) -> float:
    """Seconds in an ISO 8601 duration (`PT30M`) or in `90s`, `30m`, `2h`, `1d 12h`."""
    seconds = _seconds(value, _DURATIONS)
    if seconds is None:
        raise InvalidInput(
            f"{value!r} is not a duration; write it with a unit, like 90s, 30m, 2h or PT30M"
        )
    return seconds


def parse_walltime(value: str | float) -> int:
    """Seconds in a scheduler's `[D-]HH:MM:SS`, `D-HH[:MM]` or duration."""
    seconds = _seconds(value, _WALLTIMES | _DURATIONS)
    if seconds is not None:
        return _whole_walltime(seconds)
    if re.fullmatch(r"[0-9]+(:[0-9]+)?", str(value).strip()):
        raise InvalidInput(
            f"walltime {value} is ambiguous, since Slurm would count minutes and Torc hours; "
            "write HH:MM:SS, or add a unit as in 4h"
        )
    raise InvalidInput(f"{value!r} is not a walltime; write it like 04:00:00, 1-12:00:00 or 4h")


def parse_tag_walltime(value: str | float) -> int:
    """Seconds in a resource tag's `H:MM`, number of minutes or ISO 8601 duration."""
    is_iso = str(value).strip().upper().startswith("P")
    seconds = _seconds(value, _DURATIONS if is_iso else _TAG_WALLTIMES)
    if seconds is None:
        raise InvalidInput(f"{value!r} is not a tag's walltime; write H:MM or minutes, like 4:00")
    return _whole_walltime(seconds)


def _seconds(value: str | float, grammar: dict[str, tuple[int, ...]]) -> float | None:
    for pattern, weights in grammar.items():
        match = re.fullmatch(pattern, str(value).strip().lower())
        if match and any(match.groups()):
            parts = zip(match.groups("0"), weights, strict=True)
            seconds = sum(float(part) * weight for part, weight in parts)
            if seconds > MAX_SECONDS:
                raise InvalidInput(f"{value} is over the limit of 100 years")
            return seconds
    return None


def _whole_walltime(seconds: float) -> int:
    if seconds == 0:
        raise InvalidInput("a walltime must be more than zero")
    return math.ceil(seconds)


def format_memory(size: int) -> str:
    """A size in the largest exact unit, as in `1536m`, which `parse_memory` reads back."""
    for unit, scale in reversed(_MEMORY_UNITS.items()):
        if size >= scale and size % scale == 0:
            return f"{size // scale}{unit or 'b'}"
    return "0b"


def _split(seconds: float) -> tuple[int, int, int, int]:
    minutes, seconds = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    return *divmod(hours, 24), minutes, seconds


def _spell(amounts: tuple[int, ...], units: str) -> list[str]:
    return [f"{amount}{unit}" for amount, unit in zip(amounts, units, strict=True) if amount]


def format_duration(seconds: float) -> str:
    """A time as `2h 30m 15s`, to the nearest second, without the parts that are zero."""
    return " ".join(_spell(_split(max(seconds, 0)), "dhms")) or "0s"


def format_time_limit(seconds: float) -> str:
    """Spell a time limit as a duration. One under a minute keeps its fraction."""
    return f"{seconds:g}s" if seconds < 60 else format_duration(seconds)


def format_iso_duration(seconds: float) -> str:
    """A time as `PT2H30M` or `P1DT12H`, to the nearest second."""
    days, *clock = _split(seconds)
    time = "".join(_spell(tuple(clock), "HMS"))
    if days:
        return f"P{days}DT{time}".removesuffix("T")
    return f"PT{time or '0S'}"


def format_walltime(seconds: float) -> str:
    """A time as `04:00:00` or `1-12:00:00`, which Slurm reads as it is meant."""
    days, hours, minutes, rest = _split(math.ceil(seconds))
    clock = f"{hours:02}:{minutes:02}:{rest:02}"
    return f"{days}-{clock}" if days else clock


def gpus_in_gres(gres: str) -> int:
    """The GPUs in Slurm's `gpu`, `gpu:2` or `gpu:a100:2,gpu:v100:1`."""
    found = re.findall(r"(?:^|,)(?:gres[/:])?gpu(?::[^:,(]+)??(?::([0-9]+))?(?=[,(]|$)", gres)
    return sum(int(count or 1) for count in found)
