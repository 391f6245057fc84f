"""Defines and checks the values that several kinds of entry have."""

import re
from collections.abc import Mapping
from typing import Annotated, Any

from msgspec import Meta

from torc.model.graph import Environment
from torc.model.resources import Limits
from torc.model.units import parse_duration
from torc.model.workflow import StdioMode
from torc.parsing.conform import Record
from torc.parsing.errors import SpecError
from torc.parsing.scalars import compact_json, read_number, show_number

LARGEST = 2**31 - 1
_SPELLED_AS_JSON = (bool, list, tuple, dict, type(None))

Name = Annotated[str, Meta(min_length=1)]
Texts = tuple[str, ...]
Count = Annotated[int, Meta(ge=1, le=LARGEST)]


class Stdio(Record, frozen=True, kw_only=True):
    """Where a job's output goes."""

    mode: StdioMode = "separate"
    delete_on_success: bool = False


def environment(env: Mapping[str, str | int] | None) -> Environment:
    """Check variables, and return them as sorted pairs."""
    if not env:
        return ()
    pairs = sorted(zip(env, map(str, env.values()), strict=True))
    for name, value in pairs:
        if not (name.isascii() and name.isidentifier()):
            cause = "must be letters, digits and '_', and not start with a digit"
            raise SpecError(f"the environment variable {name!r} {cause}", "env", name)
        check_text(value, "env", name)
    return tuple(pairs)


def parameter_values(parameters: Mapping[str, Any] | None) -> tuple[str, ...]:
    """Return the text of each parameter of a single job, as a sweep would spell it."""
    texts = []
    for value in parameters.values() if parameters else ():
        if type(value) is not str:
            value = compact_json(value) if isinstance(value, _SPELLED_AS_JSON) else str(value)
        check_text(value, "parameters")
        texts.append(value)
    return tuple(texts)


def check_text(text: str | None, *place: str | int) -> None:
    """Refuse what could not be stored, or given to a process."""
    if text and "\0" in text:
        raise SpecError("no process can be given a NUL character", *place)
    if text and not text.isascii() and re.search("[\ud800-\udfff]", text):
        raise SpecError(f"{text[:80]!a} is not valid UTF-8", *place)


def limits(amounts: Mapping[str, int] | None) -> Limits:
    """Return the amounts of counted limits as sorted pairs."""
    return tuple(sorted(amounts.items())) if amounts else ()


def seconds(written: str | float) -> float:
    """A duration, or like `sleep` and `timeout` a bare number of seconds."""
    number = read_number(written.strip()) if isinstance(written, str) else written
    return parse_duration(written if number is None else f"{show_number(number)}s")


def timeout(written: str | float | None) -> float | None:
    """Return the seconds after which a job is stopped, or None for no limit."""
    if written is None:
        return None
    if (limit := seconds(written)) <= 0:
        raise SpecError("'timeout' must be more than zero; leave it out for no limit")
    return limit
