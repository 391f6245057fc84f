"""Checks of values that several kinds of entry have."""

import re
from collections.abc import Mapping

from torc.model.graph import Environment
from torc.model.resources import Limits
from torc.model.units import parse_duration
from torc.parsing.errors import SpecError
from torc.parsing.scalars import read_number, show_number


def environment(env: Mapping[str, str | int] | None) -> Environment:
    if not env:
        return ()
    pairs = sorted(zip(env, map(str, env.values()), strict=True))
    for name, value in pairs:
        if not (name.isascii() and name.isidentifier()):
            cause = "must be letters, digits and '_', and not start with a digit"
            raise SpecError(f"the environment variable {name!r} {cause}", "env", name)
        check_text(value, "env", name)
    return tuple(pairs)


def check_text(text: str | None, *place: str | int) -> None:
    """Refuse what could not be stored, or given to a process."""
    if text and "\0" in text:
        raise SpecError("no process can be given a NUL character", *place)
    if text and not text.isascii() and re.search("[\ud800-\udfff]", text):
        raise SpecError(f"{text[:80]!a} is not valid UTF-8", *place)


def limits(amounts: Mapping[str, int] | None) -> Limits:
    return tuple(sorted(amounts.items())) if amounts else ()


def seconds(written: str | float) -> float:
    """A duration, or like `sleep` and `timeout` a bare number of seconds."""
    number = read_number(written.strip()) if isinstance(written, str) else written
    return parse_duration(written if number is None else f"{show_number(number)}s")
