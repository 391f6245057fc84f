"""Reads a request's token, finds who holds it, and gives them a client to act through.

A token is never taken from a cookie, and a browser is never asked for a password. So a browser
holds nothing that another site could make it send, whatever name it reaches this server by.
"""

import base64
import hmac
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import lru_cache

from starlette.exceptions import HTTPException
from starlette.requests import Request

from torc.client.client import Client
from torc.files.hiding import hiding_files
from torc.services.access.identity import Identity, identify
from torc.services.broker import without_retries
from torc.services.caller import Caller


class Gate:
    """Admits the users of a namespace and its running jobs, or else the holder of `own_token`.

    That holder started the server, and so is an admin who may have it look at files.
    """

    def __init__(self, client: Client, own_token: str | None = None) -> None:
        self.client = client
        self._own_token = own_token
        self._own, self._store = client.caller, client.store
        self._client_of = lru_cache(256)(self._new_client)

    def identify(self, request: Request) -> Identity:
        """Return who sent a request, or refuse it. This calls the broker, so use a thread."""
        token, identity = token_of(request), None
        if self._own_token:
            identity = (
                Identity(self._own.user, "admin") if is_same(token, self._own_token) else None
            )
        elif token:
            with without_retries(self._store):
                identity = identify(self._store, token)
        if identity is None:
            raise HTTPException(
                401, "the token is missing or wrong", {"WWW-Authenticate": "Bearer"}
            )
        return identity

    @contextmanager
    def acting_for(self, identity: Identity) -> Iterator[Client]:
        """Yield a client for the caller, whose calls fail at once while the broker is away."""
        with without_retries(self._store), nullcontext() if self._own_token else hiding_files():
            yield self._client_of(identity)

    def _new_client(self, identity: Identity) -> Client:
        caller = Caller(identity.name, self._own.folder, identity.attempt)
        return Client(store=self._store, settings=self.client.settings, caller=caller)


def token_of(request: Request) -> str:
    """Return the token in a request's path, or else its bearer token or Basic password."""
    if token := request.scope.get("path_token"):
        return str(token)
    scheme, _, credentials = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "basic":
        try:
            return base64.b64decode(credentials).decode().rpartition(":")[2]
        except ValueError:
            return ""
    return credentials.strip() if scheme.lower() == "bearer" else ""


def is_same(token: str, expected: str | None) -> bool:
    """Compare tokens in a time that tells nothing of them."""
    return bool(expected and hmac.compare_digest(token.encode(), expected.encode()))
