"""Defines the flags that every command takes, before or after its name."""

from copy import copy
from functools import cache
from typing import Annotated, Any, Literal

import typer
from typer.core import TyperOption
from typer.main import get_command

from torc.cli import context

LogLevel = Literal["error", "warn", "warning", "info", "debug", "trace"]


def _declaration(
    url: Annotated[
        str | None,
        typer.Option("--url", metavar="URL", help="The broker. Default: the embedded server."),
    ] = None,
    access_file: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="The broker's address, password and certificate."),
    ] = None,
    namespace: Annotated[
        str | None, typer.Option(metavar="NAME", help="The part of the broker to use.")
    ] = None,
    config: Annotated[
        str | None, typer.Option("--config", metavar="FILE", help="One more settings file.")
    ] = None,
    format: Annotated[
        context.Format | None, typer.Option("-f", "--format", help="How to print results.")
    ] = None,
    log_level: Annotated[LogLevel | None, typer.Option(help="How much to log to stderr.")] = None,
    standalone: Annotated[
        bool,
        typer.Option("-s", "--standalone", help="Use a server that lives only for this command."),
    ] = False,
    db: Annotated[
        str | None,
        typer.Option(
            "--db",
            metavar="FOLDER",
            help=f"Where --standalone keeps its data. Default: {context.STANDALONE_DATA}.",
        ),
    ] = None,
    force: Annotated[
        bool, typer.Option("--force", help="Change another user's workflow without asking.")
    ] = False,
    version: Annotated[
        bool, typer.Option("--version", help="Print the version.", is_eager=True)
    ] = False,
    help: Annotated[
        bool, typer.Option("-h", "--help", help="Show a command's help.", is_eager=True)
    ] = False,
) -> None:
    """Never called: typer reads the options from its signature."""


def global_options(taken: set[str], *, hidden: bool) -> list[TyperOption]:
    """Make the options for one command, without the flags that it has `taken` for itself."""
    options: list[TyperOption] = []
    for template in _templates():
        option = copy(template)
        option.name = f"global_{template.name}"
        option.opts = [flag for flag in template.opts if flag not in taken]
        option.hidden, option.expose_value, option.callback = hidden, False, _remember
        if option.opts:
            options.append(option)
    return options


@cache
def _templates() -> list[TyperOption]:
    app = typer.Typer(add_completion=False)
    app.command()(_declaration)
    return [param for param in get_command(app).params if isinstance(param, TyperOption)]


def _remember(ctx: Any, option: Any, value: Any) -> None:
    if value is None or value is False:
        return
    name = option.name.removeprefix("global_")
    if name not in ("help", "version"):
        context.set_flag(name, value)
    elif not ctx.resilient_parsing:
        from importlib.metadata import version  # Slow to import, and rarely needed.

        print(ctx.get_help() if name == "help" else f"torc {version('torc-dispatch')}")
        raise typer.Exit
