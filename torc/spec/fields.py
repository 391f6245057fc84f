"""Checks of values that several kinds of entry have."""

from collections.abc import Iterable, Mapping

from torc.model.graph import Environment
from torc.model.resources import Limits
from torc.model.units import parse_duration
from torc.spec.errors import SpecError
from torc.spec.scalars import read_number, show_number

NUL = "\0"


def environment(env: Mapping[str, str] | None) -> Environment:
    for name, value in (env or {}).items():
        if not (name.isascii() and name.isidentifier()):
            cause = "must be letters, digits and '_', and not start with a digit"
            raise SpecError(f"the environment variable {name!r} {cause}", "env", name)
        refuse_nul([value], "env", name)
    return tuple(sorted(env.items())) if env else ()


def refuse_nul(texts: Iterable[str | None], *place: str | int) -> None:
    if any(NUL in text for text in texts if text):
        raise SpecError("no process can be given a NUL character", *place)


def limits(amounts: Mapping[str, int] | None) -> Limits:
    return tuple(sorted(amounts.items())) if amounts else ()


def seconds(written: str | float) -> float:
    """A duration, or like `sleep` and `timeout` a bare number of seconds."""
    number = read_number(written.strip()) if isinstance(written, str) else written
    return parse_duration(written if number is None else f"{show_number(number)}s")
