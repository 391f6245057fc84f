"""Opens redis-py connections with torc's timeouts and TLS settings."""

import socket
import ssl
from functools import cached_property
from typing import Any

import redis
from redis.connection import AbstractConnection, Connection, UnixDomainSocketConnection

from torc.model.errors import BrokerError
from torc.store.connection.access import Access
from torc.store.connection.addresses import Address, Node

_CONNECT_SECONDS = 5.0
# A peer that vanished is noticed within a minute, and firewalls keep an idle connection open.
_KEEPALIVE = {
    getattr(socket, name): value
    for name, value in {"TCP_KEEPIDLE": 30, "TCP_KEEPINTVL": 10, "TCP_KEEPCNT": 3}.items()
    if hasattr(socket, name)
}
# Announcing redis-py's version would cost each connection two round trips.
_UNANNOUNCED = (
    {"driver_info": None}
    if hasattr(redis, "DriverInfo")
    else {"lib_name": None, "lib_version": None}
)


def call(connection: AbstractConnection, *command: str | bytes | int) -> Any:
    """Send one command and return its reply."""
    untyped: Any = connection
    untyped.send_command(*command)
    return untyped.read_response()


def close(connection: AbstractConnection) -> None:
    """Close a connection. Like `call`, this wraps a method that redis-py leaves untyped."""
    untyped: Any = connection
    untyped.disconnect()


def detach(connection: Any) -> socket.socket:
    """Take the socket away from an idle connection, which redis-py would otherwise close."""
    taken: socket.socket = connection._sock
    connection._sock = None
    return taken


def open_beside(connection: Any) -> socket.socket:
    """Open a bare socket to the same server as a connection, for what redis-py cannot read."""
    if isinstance(connection, UnixDomainSocketConnection):
        local = socket.socket(socket.AF_UNIX)
        local.settimeout(connection.socket_timeout)
        local.connect(connection.path)
        return local
    plain = socket.create_connection((connection.host, connection.port), connection.socket_timeout)
    return connection.secure(plain) if isinstance(connection, _TlsConnection) else plain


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
            "username": username,
            "password": password,
            "db": db,
            **_UNANNOUNCED,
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
    """A TLS connection that trusts only its context's authorities, and expects a given name.

    redis-py's SSLConnection takes no context: it always trusts the system's authorities too, and
    expects the host's name. `_connect` is the abstract method that every connection class defines.
    """

    def __init__(self, context: ssl.SSLContext, name: str, **options: Any) -> None:
        super().__init__(**options)  # type: ignore[no-untyped-call]
        self._context = context
        self._name = name

    def secure(self, plain: socket.socket) -> ssl.SSLSocket:
        """Take over a connected socket, and shake hands on it."""
        with plain:
            return self._context.wrap_socket(plain, server_hostname=self._name)

    def _connect(self) -> ssl.SSLSocket:
        return self.secure(super()._connect())  # type: ignore[no-untyped-call]
