"""Connections that behave alike on every redis-py version, and what their failures mean."""

import socket
import ssl
from functools import cached_property
from typing import Any

from redis import exceptions
from redis.connection import AbstractConnection, Connection, UnixDomainSocketConnection

from torc.model.errors import BrokerError, BrokerUnavailable
from torc.store.connection.access import Access
from torc.store.connection.addresses import Address, Node

_CONNECT_SECONDS = 5.0
# A peer that vanished is noticed within a minute, and firewalls keep an idle connection open.
_KEEPALIVE = {
    getattr(socket, name): value
    for name, value in {"TCP_KEEPIDLE": 30, "TCP_KEEPINTVL": 10, "TCP_KEEPCNT": 3}.items()
    if hasattr(socket, name)
}
_PASSING_REPLIES = (
    *("BUSY", "UNBLOCKED", "MISCONF", "NOREPLICAS"),
    *("CLUSTERDOWN", "TRYAGAIN", "MASTERDOWN", "MOVED", "ASK"),
)
# Newer redis-py versions raise these in place of a reply that starts with such a word.
_PASSING_ERRORS = (
    exceptions.ClusterDownError,
    exceptions.TryAgainError,
    exceptions.AskError,
    exceptions.ReadOnlyError,
    exceptions.ConnectionError,
    exceptions.TimeoutError,
)


class BrokerBusy(BrokerUnavailable):
    """It is there, and will answer when it has finished."""


def call(connection: AbstractConnection, *command: str | int) -> Any:
    """Send one command and return its reply."""
    untyped: Any = connection
    untyped.send_command(*command)
    return untyped.read_response()


def close(connection: AbstractConnection) -> None:
    untyped: Any = connection
    untyped.disconnect()


class Dialer:
    """Opens connections to the nodes of one broker."""

    def __init__(self, address: Address, access: Access) -> None:
        self._address = address
        self._access = access

    def open(self, node: Node | None, username: str, password: str, db: int) -> AbstractConnection:
        """Connect to a node, or to the Unix socket. Raises redis-py's errors."""
        timeout = self._address.options.socket_timeout
        options: dict[str, Any] = {
            "protocol": 2,
            "socket_timeout": timeout,
            "socket_connect_timeout": min(timeout, _CONNECT_SECONDS),
            "redis_connect_func": lambda opened: _greet(opened, username, password, db),
        }
        kind: Any = UnixDomainSocketConnection
        if node is None:
            options["path"] = self._address.path
        else:
            kind = Connection
            options |= {"host": node[0], "port": node[1], "socket_keepalive": True}
            options["socket_keepalive_options"] = _KEEPALIVE
            if self._address.tls:
                kind = _TlsConnection
                options |= {"context": self._tls, "name": self._access.server_name or node[0]}
        connection = kind(**options)
        connection.connect()
        opened: AbstractConnection = connection
        return opened

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        options = self._address.options
        try:
            context = ssl.create_default_context(
                cafile=options.ssl_ca_certs or None, cadata=self._access.ca_certificate or None
            )
            if options.ssl_certfile:
                context.load_cert_chain(options.ssl_certfile, options.ssl_keyfile or None)
        except (OSError, TypeError) as error:
            raise BrokerError(
                f"cannot load the certificates for {self._address}: {error}"
            ) from None
        return context


class _TlsConnection(Connection):
    """redis-py's own class trusts the system's authorities beside the one that it is given."""

    def __init__(self, context: ssl.SSLContext, name: str, **options: Any) -> None:
        super().__init__(**options)  # type: ignore[no-untyped-call]
        self._context = context
        self._name = name

    def _connect(self) -> ssl.SSLSocket:
        with super()._connect() as plain:  # type: ignore[no-untyped-call]
            return self._context.wrap_socket(plain, server_hostname=self._name)


def _greet(connection: Any, username: str, password: str, db: int) -> None:
    """The handshake, without redis-py's two round trips that announce its version."""
    connection._parser.on_connect(connection)
    if password:
        call(connection, "AUTH", *filter(None, [username]), password)
    elif username:
        call(connection, "AUTH", username, "")
    if db:
        call(connection, "SELECT", db)


def is_passing(error: exceptions.RedisError) -> bool:
    """Whether the same command may succeed later, perhaps on a new connection."""
    return isinstance(error, _PASSING_ERRORS) or str(error).startswith(_PASSING_REPLIES)


def explain(error: exceptions.RedisError, address: Address, has_password: bool) -> BrokerError:
    """One line for a failure to connect, typed by whether trying again may help."""
    broker = f"the broker at {address}"
    cause = error.__cause__ or error.__context__
    if isinstance(cause, ssl.SSLCertVerificationError):
        return BrokerError(
            f"the certificate of {broker} is not trusted ({cause.verify_message}); copy its "
            "access file again, or name its authority with ?ssl_ca_certs=FILE"
        )
    if isinstance(cause, ssl.SSLError) and "CERTIFICATE" in str(cause):
        return BrokerError(
            f"{broker} wants a client certificate that it trusts; add "
            "?ssl_certfile=FILE&ssl_keyfile=FILE to the URL"
        )
    if isinstance(error, exceptions.AuthenticationError):
        if "without any password" in str(error):
            return BrokerError(f"{broker} has no password, but one was given")
        if has_password:
            return BrokerError(f"{broker} refused the user name or password")
        return BrokerError(f"{broker} needs a password: set TORC_PASSWORD or TORC_ACCESS_FILE")
    if isinstance(error, exceptions.NoPermissionError):
        return BrokerError(f"{broker} does not let this user into this namespace; see --namespace")
    if isinstance(error, exceptions.BusyLoadingError):
        return BrokerBusy(f"{broker} is loading its data")
    if str(error).startswith("BUSY"):
        return BrokerBusy(f"{broker} is busy with a long script")
    if isinstance(error, exceptions.InvalidResponse):
        return BrokerError(f"{address} answers, but not as a Redis server")
    if is_passing(error):
        reason = cause.strerror if isinstance(cause, OSError) and cause.strerror else error
        return BrokerUnavailable(f"cannot reach {broker}: {reason}{_tls_hint(cause, address)}")
    return BrokerError(f"{broker} refused the connection: {error}")


def _tls_hint(cause: BaseException | None, address: Address) -> str:
    """Neither side of a mismatch gets an answer that says so."""
    if address.tls and "handshake" in str(cause):
        return "; if it has no TLS, use redis://"
    if address.nodes and not address.tls and isinstance(cause, ConnectionResetError):
        return "; if it expects TLS, use rediss://"
    return ""
