"""Reads a command's plain values without pydantic.

typer converts every value with pydantic, whose import would add a fifth to the time of
`torc status`. Words, choices and ids are taken here, and all other values are left to typer.
"""

from typing import Any

import typer
from typer.core import TyperArgument, TyperCommand, TyperOption

Parameter = TyperArgument | TyperOption

_NOT_PLAIN: Any = object()
_LISTERS = {"WF": "workflows list"}


class Command(TyperCommand):
    """The class of every command and group."""

    context_class = typer.Context

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Put each parameter's value in `ctx.params`, and return the words that are left."""
        if ctx.resilient_parsing:
            return super().parse_args(ctx, args)
        given, ctx.args, _ = self.make_parser(ctx).parse_args(args)
        for param in sorted(self.params, key=lambda each: not each.is_eager):
            assert isinstance(param, Parameter)
            written, _ = param.consume_value(ctx, given)
            if (value := _plain(param, written)) is _NOT_PLAIN:
                _refuse_name(ctx, param, written)
                param.handle_parse_result(ctx, given, ctx.args)
                continue
            value = param.callback(ctx, param, value) if param.callback else value
            if param.expose_value:
                ctx.params[param.name] = value
        if ctx.args and not ctx.allow_extra_args:
            ctx.fail(f"Got unexpected extra argument(s) ({' '.join(ctx.args)})")
        return list(ctx.args)


def _refuse_name(ctx: typer.Context, param: Parameter, value: Any) -> None:
    """A name is the first thing that people try in place of an id."""
    if param.type_descriptor.item_type is int and (lister := _LISTERS.get(param.metavar or "")):
        for word in value if isinstance(value, list | tuple) else [value]:
            if isinstance(word, str) and not word.strip().lstrip("-+").isdecimal():
                ctx.fail(f"{word!r} is not an id; `torc {lister}` shows them")


def _plain(param: Parameter, value: Any) -> Any:
    described = param.type_descriptor
    kind, info = described.annotation, described.parameter_info
    if value is None:
        return _NOT_PLAIN if param.required else None
    if info.parser or described.is_variadic:
        return _NOT_PLAIN
    if described.choices:
        return next((choice for choice in described.choices if choice == value), _NOT_PLAIN)
    if kind in (str, bool) and isinstance(value, kind):
        return _NOT_PLAIN if info.min_length or info.max_length or info.pattern else value
    if kind is int and str(value).isascii() and str(value).isdigit() and len(str(value)) < 10:
        checked_above = info.max is not None or info.gt is not None or info.lt is not None
        return _NOT_PLAIN if checked_above or int(value) < (info.min or 0) else int(value)
    return _NOT_PLAIN
