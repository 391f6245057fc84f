"""Gives each attempt a URL of the HTTP API, while a `torc serve` is up."""

import socket
import time
from contextlib import suppress

from torc.model.attempts import Claim
from torc.model.errors import BrokerError
from torc.model.http_servers import API_PATH, DOCUMENT, HttpServers
from torc.store import NAMESPACE, Store

VARIABLE = "TORC_HTTP_URL"

_LOOK_SECONDS = 10


class HttpUrls:
    """Knows whether a server is up, without a call to the broker for each job."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._found: tuple[str, HttpServers] | None = None
        self._look_at = 0.0

    def look(self) -> None:
        """Ask the broker for a server, if that is due. In an outage, the last answer stands."""
        if (now := time.monotonic()) < self._look_at:
            return
        self._look_at = now + _LOOK_SECONDS
        with suppress(BrokerError), self._store.without_retries():
            known = self._store.documents.get(NAMESPACE, DOCUMENT, HttpServers)
            url = known and known.servers and known.url_on(socket.gethostname(), self._store.now())
            self._found = (url, known) if known and url else None

    def add_to(self, env: dict[str, str], claim: Claim) -> None:
        """Put an attempt's URL into its environment, if there is a server."""
        if self._found:
            url, known = self._found
            env[VARIABLE] = f"{url}/t/{known.job_token(claim.job_id, claim.token)}{API_PATH}"
