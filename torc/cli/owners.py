"""Asks before a command changes another user's workflow."""

import sys

import typer

from torc.model.errors import Conflict
from torc.util.text import printable


def ask_about_foreign(whose: str) -> None:
    """Ask whether to change a workflow all the same, or refuse if there is no terminal."""
    if not sys.stdin.isatty():
        raise Conflict(f"{whose}; pass --force to change it anyway")
    typer.confirm(printable(f"{whose}. Change it anyway?"), abort=True, err=True)
