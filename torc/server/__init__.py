"""Finds the broker that the settings name, and runs the embedded one when they name none."""

import logging
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from torc.server.endpoint import EmbeddedEndpoint, home_in, require_posix
from torc.settings import Settings
from torc.store.connection.access import Access, read_access
from torc.store.connection.addresses import parse_url
from torc.store.connection.endpoints import Endpoint, UrlEndpoint

if TYPE_CHECKING:
    from torc.server.embedded import EmbeddedServer
    from torc.server.listener import Listening
    from torc.store import Store

log = logging.getLogger(__name__)


def open_store(settings: Settings) -> "Store":
    """Open the namespace and broker that the settings name. It connects when first used."""
    from torc.store import Store

    return Store(find_endpoint(settings), settings.namespace)


def find_endpoint(settings: Settings) -> Endpoint:
    """Find the broker of these settings. Nothing is started or connected until it is used."""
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
    return home_in(settings.url) if settings.url or settings.access_file else settings.home


def embedded_server(settings: Settings) -> "EmbeddedServer":
    """The embedded server that these settings use, or would use if they named no broker."""
    require_posix()
    from torc.server.embedded import EmbeddedServer

    return EmbeddedServer(embedded_home(settings) or settings.home, settings.server_program)


def ensure_listener(settings: Settings) -> "Listening | None":
    """Let other hosts reach the embedded server, and log that. None for any other broker."""
    if embedded_home(settings) is None:
        return None
    return embedded_server(settings).ensure_listener(settings.listen)


def show_url(url: str) -> str:
    """A broker's URL without its passwords."""
    return url if home_in(url) else str(parse_url(url)[0])


def _find_access(settings: Settings) -> tuple[Access, Path | None]:
    """What is needed to connect, and the file that holds all of it, if one does."""
    given = Access(settings.url, settings.password)
    if settings.url and settings.url in " ".join(sys.argv) and parse_url(settings.url)[1]:
        log.warning(
            "other users can see a password in --url; use TORC_PASSWORD or --access-file instead"
        )
    if not settings.access_file:
        return given, None
    held = read_access(settings.access_file)
    described, held_passwords = parse_url(held.url)
    address, passwords = parse_url(settings.url or held.url)
    # The file's password is for the file's broker, and is never sent to another.
    if replace(address, options=described.options) != described:
        return given, None
    held = replace(held, url=str(address), **held_passwords)
    full = replace(held, **{"password": held.password or settings.password} | passwords)
    return full, settings.access_file if full == held else None
