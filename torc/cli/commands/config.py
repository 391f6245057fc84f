"""Inspect the settings.

Example:
    torc config show runner.lsf
"""

from typing import Annotated

import typer

from torc.cli import context
from torc.cli.render.output import show_list
from torc.model.errors import NotFound, suggestion
from torc.server import show_url
from torc.settings.listing import list_settings

app = typer.Typer()


@app.command()
def show(
    key: Annotated[str, typer.Argument(help="Show only this setting or section.")] = "",
    changed: Annotated[bool, typer.Option("--changed", help="Leave out the defaults.")] = False,
) -> None:
    """Show each setting, its value and where that came from. Passwords are hidden.

    Examples:
        torc config show --changed
        torc config show runner.lsf
    """
    entries = list(list_settings(context.settings(), show_url))
    chosen = [entry for entry in entries if not key or f"{entry.key}.".startswith(f"{key}.")]
    if not chosen:
        hint = suggestion(key, [entry.key for entry in entries])
        raise NotFound(f"no setting is named {key!r}{hint}")
    show_list(
        (entry._asdict() for entry in chosen if not changed or entry.origin != "default"),
        ["key", "value", "origin"],
        empty="Every setting has its default.",
    )
