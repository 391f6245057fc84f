"""Reads plain command-line values without pydantic.

typer converts every value with pydantic, whose import would add half to the time of `torc status`.
Values that need no checking are converted here. All others remain typer's.
"""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from typer._click import Context, Parameter
from typer.core import TyperArgument, TyperOption

_NOT_PLAIN: Any = object()
_LISTERS = {"WF": "workflows list", "JOB": "jobs list WF"}


def skip_pydantic(params: Iterable[Parameter]) -> None:
    for param in params:
        if isinstance(param, TyperArgument | TyperOption):
            shortcut = partial(_process, param, param.process_value)
            param.process_value = shortcut  # type: ignore[method-assign]


def _process(
    param: TyperArgument | TyperOption,
    in_full: Callable[[Context, Any], Any],
    ctx: Context,
    value: Any,
) -> Any:
    plain = _plain(param, value)
    if plain is _NOT_PLAIN:
        _refuse_name(ctx, param, value)
        return in_full(ctx, value)
    return param.callback(ctx, param, plain) if param.callback else plain


def _refuse_name(ctx: Context, param: TyperArgument | TyperOption, value: Any) -> None:
    """A name is the first thing that people try in place of an id."""
    if lister := _LISTERS.get(param.metavar or ""):
        for word in value if isinstance(value, list | tuple) else [value]:
            if isinstance(word, str) and not word.strip().lstrip("-+").isdecimal():
                ctx.fail(f"{word!r} is not an id; `torc {lister}` shows them")


def _plain(param: TyperArgument | TyperOption, value: Any) -> Any:
    described = param.type_descriptor
    kind, info = described.annotation, described.parameter_info
    if value is None:
        return _NOT_PLAIN if param.required else None
    if info.parser or described.is_variadic:
        return _NOT_PLAIN
    if described.choices:
        return next((choice for choice in described.choices if choice == value), _NOT_PLAIN)
    if kind is str and isinstance(value, str):
        checked = info.min_length or info.max_length or info.pattern
        return _NOT_PLAIN if checked else value
    if kind is int and str(value).isascii() and str(value).isdigit() and len(str(value)) < 10:
        checked_above = info.max is not None or info.gt is not None or info.lt is not None
        return _NOT_PLAIN if checked_above or int(value) < (info.min or 0) else int(value)
    return _NOT_PLAIN
