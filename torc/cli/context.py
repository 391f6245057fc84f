"""What a command works with: the global flags, the settings and the broker."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    from torc.client.client import Client
    from torc.settings import Settings
    from torc.store import Store

Format = Literal["table", "json", "csv"]
STANDALONE_DATA = "torc_output/torc.db"

_LEVELS = {"warn": "WARNING", "trace": "DEBUG"}
_flags: dict[str, Any] = {}
_cleanup = ExitStack()


@contextmanager
def invocation() -> Iterator[None]:
    """The life of one command."""
    try:
        with _cleanup:
            yield
    finally:
        _flags.clear()
        for cached in (settings, store, client):
            cached.cache_clear()


def set_flag(name: str, value: Any) -> None:
    _flags[name] = value
    if name == "log_level":
        logging.getLogger("torc").setLevel(_LEVELS.get(value, value.upper()))


def flag(name: str) -> Any:
    """The value of a global flag, such as `config`, or None if it was not given."""
    return _flags.get(name)


def output_format() -> Format:
    chosen: Format = flag("format") or "table"
    return chosen


@cache
def settings() -> "Settings":
    from torc.settings import load_settings

    given = {name: flag(name) for name in ("url", "access_file", "namespace") if flag(name)}
    return load_settings(config=flag("config"), **given)


@cache
def store() -> "Store":
    from torc.server import open_store

    return open_store(settings())


@cache
def client() -> "Client":
    from torc.client.client import Client

    return Client(store=store(), settings=settings())
