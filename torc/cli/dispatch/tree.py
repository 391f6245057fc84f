"""Finds commands by their file names, and imports only the one that is used.

A module of `torc.cli.commands` is a command if it defines a function `command`, and otherwise a
group: of the commands of its typer `app` and, if it is a package, of its own modules. Docstrings
are the help. Names that start with an underscore are not commands. A group's `SECTIONS`, if it has
them, put its commands under headings, and its `ALIASES` give them further names.
"""

import re
from importlib import import_module
from importlib.util import find_spec
from inspect import cleandoc
from pathlib import Path
from types import ModuleType
from typing import Any

import typer
from typer.core import TyperArgument, TyperGroup, TyperOption
from typer.main import get_command_from_info
from typer.models import CommandInfo

from torc.cli.dispatch.global_flags import global_options
from torc.cli.dispatch.left_out import instead_of_command
from torc.cli.dispatch.plain_values import Command
from torc.cli.render.output import note
from torc.model.errors import suggestion

_METAVARS: dict[object, str] = {int: "N", float: "NUMBER", str: "TEXT", Path: "PATH"}


class Group(TyperGroup, Command):
    """The commands of one module or package."""

    def __init__(self, name: str, module: ModuleType) -> None:
        super().__init__(name=name, help=_help(module.__doc__), rich_markup_mode=None)
        self.module = module
        self.suggest_commands = False
        app: typer.Typer = getattr(module, "app", None) or typer.Typer()
        self.declared = {_name_of(info): info for info in app.registered_commands}

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Read the group's own flags. Without any word, show its help and exit as on bad usage."""
        if not args and not ctx.resilient_parsing:
            note(ctx.get_help())
            raise typer.Exit(2)
        return super().parse_args(ctx, args)

    def list_commands(self, ctx: Any) -> list[str]:
        """List the names of the group's commands, without importing any."""
        from pkgutil import iter_modules  # Only help and errors need it.

        files = (found.name for found in iter_modules(getattr(self.module, "__path__", [])))
        names = (file.replace("_", "-") for file in files if not file.startswith("_"))
        return [*self.declared, *names]

    def get_command(self, ctx: Any, cmd_name: str) -> Command | None:
        """Import and build one command."""
        cmd_name = getattr(self.module, "ALIASES", {}).get(cmd_name, cmd_name)
        if cmd_name in self.declared:
            return _prepared(_build(self.declared[cmd_name]))
        if not hasattr(self.module, "__path__") or not re.fullmatch("[a-z][a-z-]*", cmd_name):
            return None
        path = f"{self.module.__name__}.{cmd_name.replace('-', '_')}"
        if not find_spec(path):
            return None
        module = import_module(path)
        if hasattr(module, "command"):
            return _prepared(_build(CommandInfo(cmd_name, callback=module.command)))
        return _prepared(Group(cmd_name, module))

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        """List each command's first sentence, wrapped where typer would cut it off."""
        commands = ((name, self.get_command(ctx, name)) for name in sorted(self.list_commands(ctx)))
        rest = {n: each.get_short_help_str(200) for n, each in commands if each and not each.hidden}
        for heading, names in getattr(self.module, "SECTIONS", {}).items():
            with formatter.section(heading):
                formatter.write_dl([(name, rest.pop(name)) for name in names])
        with formatter.section("Other commands" if ctx.parent is None else "Commands"):
            formatter.write_dl(list(rest.items()))

    def resolve_command(
        self, ctx: Any, args: list[str]
    ) -> tuple[str | None, Command | None, list[str]]:
        """Find the command that the first word names, or fail with the nearest one."""
        name, *rest = args
        command = self.get_command(ctx, name)
        if command is None and not ctx.resilient_parsing:
            hint = instead_of_command(ctx, name) or suggestion(name, self.list_commands(ctx))
            if name.isdigit() and "list" in self.list_commands(ctx):
                hint = f"; did you mean '{ctx.command_path} list {name}'?"
            ctx.fail(f"No such command {name!r}{hint}")
        return name if command else None, command, rest


def root() -> Group:
    """Make the group `torc` itself."""
    group = Group("torc", import_module("torc.cli.commands"))
    group.context_settings = {"max_content_width": 100}
    _prepared(group, is_root=True)
    return group


def _name_of(info: CommandInfo) -> str:
    assert info.callback
    return info.name or info.callback.__name__.rstrip("_").replace("_", "-")


def _build(info: CommandInfo) -> Command:
    info.cls = Command
    command = get_command_from_info(info, pretty_exceptions_short=False, rich_markup_mode=None)
    assert isinstance(command, Command)
    command.name, command.help = _name_of(info), _help(command.help)
    return command


def _prepared(command: Command, *, is_root: bool = False) -> Command:
    taken = {flag for param in command.params for flag in (*param.opts, *param.secondary_opts)}
    for param in command.params:
        if isinstance(param, TyperArgument) and param.metavar:
            param.metavar = param.metavar.strip("[].")  # The usage line adds its own.
        elif isinstance(param, TyperOption) and not (param.metavar or param.is_flag):
            param.metavar = _METAVARS.get(param.type_descriptor.annotation)
    command.params += global_options(taken, hidden=not is_root)
    command.add_help_option = False
    return command


def _help(docstring: str | None) -> str:
    """Mark the examples so that their lines are not wrapped together."""
    return re.sub(r"^(?=Examples?:$)", "\b\n", cleandoc(docstring or ""), flags=re.MULTILINE)
