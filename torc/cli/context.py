"""Holds what a command works with: the global flags, the settings and the client."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import TYPE_CHECKING, Any, Literal

import typer

from torc.model.errors import NotFound

if TYPE_CHECKING:
    from torc.client.client import Client
    from torc.services.caller import Caller
    from torc.settings import Settings
    from torc.store import Store

Format = Literal["table", "json", "csv"]
STANDALONE_DATA = "torc_output/torc.db"

_LEVELS = {"warn": "WARNING", "trace": "DEBUG"}
_flags: dict[str, Any] = {}
_cleanup = ExitStack()


@contextmanager
def invocation() -> Iterator[None]:
    """Hold the flags, settings and client for the life of one command."""
    try:
        with _cleanup:
            try:
                yield
            except NotFound as error:
                raise _with_place(error) from None
    finally:
        _flags.clear()
        for cached in (_configured, settings, client):
            cached.cache_clear()


def _with_place(error: NotFound) -> NotFound:
    """Name the broker and namespace: on another machine, they are the usual cause."""
    if client.cache_info().currsize and str(error).startswith("there is no workflow"):
        place = f"namespace {settings().namespace!r} of {client().address}"
        return NotFound(f"{error}\nThis is {place}.")
    return error


def set_flag(name: str, value: Any) -> None:
    """Record the value of a global flag."""
    _flags[name] = value


def flag(name: str) -> Any:
    """Return the value of a global flag, such as `config`, or None if it was not given."""
    return _flags.get(name)


def output_format() -> Format:
    """Return the format that --format or the settings ask for."""
    chosen: Format = flag("format") or _configured().format
    return chosen


@cache
def _configured() -> "Settings":
    from torc.settings import load_settings

    names = ("url", "access_file", "namespace", "format", "log_level")
    loaded = load_settings(config=flag("config"), **{name: flag(name) or None for name in names})
    logging.getLogger("torc").setLevel(_LEVELS.get(loaded.log_level, loaded.log_level.upper()))
    return loaded


@cache
def settings() -> "Settings":
    """Return the settings. With --standalone, this starts the command's own broker."""
    if not flag("standalone"):
        if flag("db"):
            raise typer.BadParameter("--db goes with --standalone")
        return _configured()
    if flag("url") or flag("access_file"):
        raise typer.BadParameter("--standalone has its own broker; drop --url and --access-file")
    from torc.server.standalone import standalone_server

    return _cleanup.enter_context(standalone_server(_configured(), flag("db") or STANDALONE_DATA))


def store() -> "Store":
    """Return the store, which a command only hands to services."""
    return client().store


def caller() -> "Caller":
    """Return who runs the command, and where."""
    return client().caller


@cache
def client() -> "Client":
    """Return the client of the command's broker."""
    from torc.cli.owners import ask_about_foreign
    from torc.client.client import Client
    from torc.client.owners import owner_check

    opened = Client(settings=settings(), force=True)
    # Some commands have a --force of their own, which counts for this too.
    if not (flag("force") or "--force" in (flag("arguments") or ())):
        opened.before_change = owner_check(opened.store, ask_about_foreign)
    return opened
