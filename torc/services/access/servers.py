"""Tells runners where an HTTP server is, so that they can give its URL to jobs."""

import secrets
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from msgspec.structs import replace

from torc.model.errors import BrokerError
from torc.model.http_servers import DOCUMENT, HttpServer, HttpServers
from torc.store import NAMESPACE, Store

_RENEW_SECONDS = 20
_LIFE_SECONDS = 3 * _RENEW_SECONDS


@contextmanager
def announcing(store: Store, server: HttpServer) -> Iterator[None]:
    """List a server among the namespace's until the block ends, through any outage."""
    has_ended = threading.Event()

    def renew() -> None:
        while not has_ended.wait(_RENEW_SECONDS):
            _announce(store, server, _LIFE_SECONDS)

    _announce(store, server, _LIFE_SECONDS)
    threading.Thread(target=renew, daemon=True).start()
    try:
        yield
    finally:
        has_ended.set()
        _announce(store, server, 0)


def _announce(store: Store, server: HttpServer, seconds: float) -> None:
    def changed(old: HttpServers | None) -> HttpServers:
        old = old or HttpServers(secrets.token_hex(32))
        servers = {(each.url, each.only_on): each for each in old.servers}
        servers[server.url, server.only_on] = replace(server, expires_at=now + seconds)
        return replace(old, servers=tuple(s for s in servers.values() if s.expires_at > now))

    with suppress(BrokerError), store.without_retries():
        now = store.now()
        store.documents.update(NAMESPACE, DOCUMENT, HttpServers, changed)
