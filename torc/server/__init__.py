"""Finds the broker that the settings name, and runs the embedded one when they name none."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from torc.model.errors import BrokerError
from torc.server.endpoint import EmbeddedEndpoint, home_in
from torc.settings import Settings
from torc.store.access import Access, read_access
from torc.store.addresses import parse_url
from torc.store.endpoints import Endpoint, UrlEndpoint

if TYPE_CHECKING:
    from torc.server.listener import Listening
    from torc.store import Store

__all__ = ["embedded_home", "ensure_listener", "find_endpoint", "open_store"]


def open_store(settings: Settings) -> "Store":
    from torc.store import Store

    return Store(find_endpoint(settings), settings.namespace)


def find_endpoint(settings: Settings) -> Endpoint:
    """The broker of these settings. Nothing is started or connected until it is used."""
    variables = {"TORC_NAMESPACE": settings.namespace}
    if home := embedded_home(settings):
        return EmbeddedEndpoint(
            home, settings.server_program, may_start=not settings.url, variables=variables
        )
    if settings.origin("home") != "default":
        variables["TORC_HOME"] = str(settings.home)
    access, file = _find_access(settings)
    return UrlEndpoint(access, access_file=file, home=settings.home, variables=variables)


def embedded_home(settings: Settings) -> Path | None:
    """The home of the embedded server, if that is the broker of these settings."""
    home = home_in(settings.url)
    if not settings.url and not settings.access_file:
        home = settings.home
    if home and sys.platform == "win32":
        raise BrokerError(
            "torc has no embedded server on Windows: run `torc server start --listen HOST:PORT` "
            "on another machine and pass its access file with --access-file, or give --url"
        )
    return home


def ensure_listener(settings: Settings) -> "Listening | None":
    """Let other hosts reach the embedded server, and log that. None for any other broker."""
    home = embedded_home(settings)
    if home is None:
        return None
    from torc.server.embedded import EmbeddedServer

    return EmbeddedServer(home, settings.server_program).ensure_listener(settings.listen)


def _find_access(settings: Settings) -> tuple[Access, Path | None]:
    """What is needed to connect, and the file that holds it, if one does."""
    if settings.access_file:
        access = read_access(settings.access_file)
        address, passwords = parse_url(settings.url or access.url)
        described, own_passwords = parse_url(access.url)
        # The file's password is for the file's broker, and is never sent to another.
        same = (address.scheme, address.nodes, address.path, address.username) == (
            described.scheme,
            described.nodes,
            described.path,
            described.username,
        )
        if same:
            held = msgspec.structs.replace(access, url=str(address), **own_passwords)
            password = held.password or settings.password
            full = msgspec.structs.replace(held, **{"password": password} | passwords)
            return full, settings.access_file if full == held else None
    return Access(settings.url, settings.password), None
