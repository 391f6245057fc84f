"""Finds the Redis process that has a namespace: one server, Sentinel's primary, or a shard.

redis-py's Sentinel and Cluster clients pool, retry and reconnect by themselves, whereas torc has to
see each new connection to notice a failover. A namespace is on one shard, so one hop is enough.
"""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Protocol

import msgspec
from redis import exceptions
from redis.connection import AbstractConnection

from torc.model.errors import BrokerError, BrokerUnavailable
from torc.store.connection.access import Access, keep_access
from torc.store.connection.addresses import Node, format_node, parse_url
from torc.store.connection.errors import connection_error
from torc.store.connection.sockets import Dialer, call, close
from torc.util.locale_coercion import without_coerced_locale

_URL_VARIABLES = ("TORC_API_URL", "TORC_CLIENT__API_URL")
_SECRET_VARIABLES = ("TORC_PASSWORD", "TORC_DASHBOARD_TOKEN", "TORC_METRICS_TOKEN")


class Endpoint(Protocol):
    """A way to reach one broker, from this process and from its children."""

    @property
    def display(self) -> str:
        """The broker's URL, without a password."""

    @property
    def allow_eviction(self) -> bool:
        """Whether the user accepts a broker that may evict keys."""

    def connect(self, key: str) -> AbstractConnection:
        """A new connection to the primary that owns `key`. Drop it after any connection error.

        Raises BrokerUnavailable when a later call may succeed, else BrokerError.
        """

    def environment(self) -> dict[str, str]:
        """The variables with which another process reaches this broker. None holds a password."""


class UrlEndpoint:
    """Reaches a broker by its URL."""

    def __init__(
        self,
        access: Access,
        *,
        access_file: Path | None = None,
        home: Path | None = None,
        variables: Mapping[str, str] | None = None,
    ) -> None:
        self._address, passwords = parse_url(access.url)
        self.display = str(self._address)
        self.allow_eviction = self._address.options.allow_eviction
        self._access = msgspec.structs.replace(access, url=self.display, **passwords)
        self._given_file = access_file
        self._home = home
        self._variables = dict(variables or {})
        self._dialer = Dialer(self._address, self._access)
        self._nodes: list[Node | None] = [*self._address.nodes] or [None]
        """None stands for the Unix socket."""

    def connect(self, key: str) -> AbstractConnection:
        """Open a connection to the primary that has `key`, trying each node in turn."""
        reach = self._through_sentinel if self._address.sentinel else self._through_node
        failures = []
        for node in self._nodes:
            try:
                connection = reach(node, key)
            except exceptions.RedisError as error:
                failures.append(connection_error(error, self._address, bool(self._access.password)))
            except BrokerError as error:
                failures.append(error)
            else:
                self._prefer(node)
                return connection
        raise max(failures, key=lambda failure: not isinstance(failure, BrokerUnavailable))

    def environment(self) -> dict[str, str]:
        """The variables with which another process reaches this broker."""
        variables = self._variables | {"TORC_API_URL": self.display}
        if self._access_file:
            variables["TORC_ACCESS_FILE"] = str(self._access_file)
        return variables

    @cached_property
    def _access_file(self) -> Path | None:
        if self._given_file or self._access == Access(self.display):
            return self._given_file
        if self._home is None:
            raise BrokerError(
                f"no folder was named in which to keep the password of {self.display}"
            )
        return keep_access(self._access, self._home / "access")

    def _prefer(self, node: Node | None) -> None:
        """Ask this node first next time, so that a dead one costs its timeout only once."""
        self._nodes = [node, *(other for other in self._nodes if other != node)]

    def _through_node(self, node: Node | None, key: str) -> AbstractConnection:
        try:
            return self._open(node, key)
        except exceptions.ResponseError as error:
            owner = _moved_to(error)
            if owner is None or node is None:
                raise
        return self._open((owner[0] or node[0], owner[1]), key)

    def _through_sentinel(self, sentinel: Node | None, key: str) -> AbstractConnection:
        name = self._address.path
        try:
            primary = self._ask_sentinel(sentinel, self._access.sentinel_password)
        except exceptions.AuthenticationError:
            try:
                primary = self._ask_sentinel(sentinel, self._access.password)
            except exceptions.AuthenticationError:
                raise BrokerError(
                    f"a Sentinel of {self.display} needs a password of its own: "
                    "give sentinel_password in the URL or the access file"
                ) from None
        if primary is None:
            raise BrokerError(f"a Sentinel of {self.display} knows no primary named {name!r}")
        return self._open((primary[0].decode(), int(primary[1])), key)

    def _ask_sentinel(self, sentinel: Node | None, password: str) -> list[bytes] | None:
        connection = self._dialer.open(sentinel, "", password, db=0)
        try:
            primary: list[bytes] | None = call(
                connection, "SENTINEL", "GET-MASTER-ADDR-BY-NAME", self._address.path
            )
        finally:
            close(connection)
        return primary

    def _open(self, node: Node | None, key: str) -> AbstractConnection:
        address = self._address
        connection = self._dialer.open(
            node, address.username, self._access.password, address.options.db
        )
        with _closed_on_error(connection):
            # One read shows whether this node owns the key, has loaded, and lets this user in.
            call(connection, "EXISTS", key)
            may_be_replica = address.sentinel or len(address.nodes) > 1
            if node and may_be_replica and b"replica" in call(connection, "HELLO"):
                raise BrokerUnavailable(
                    f"{format_node(node)} is a replica; {self.display} has no primary yet"
                )
        return connection


def endpoint_from_url(url: str, password: str = "", home: Path | None = None) -> Endpoint:
    """The broker at a URL. A password reaches other processes through a file under `home`."""
    return UrlEndpoint(Access(url, password), home=home)


def child_environment(
    endpoint: Endpoint, inherited: Mapping[str, str] = os.environ
) -> dict[str, str]:
    """Return `inherited` without torc's secrets, plus what leads a child to this broker."""
    secrets = {inherited.get(name, "") for name in _SECRET_VARIABLES}
    for name in _URL_VARIABLES:
        with suppress(BrokerError):
            secrets.update(parse_url(inherited.get(name, ""))[1].values())
    secrets.discard("")

    def is_secret(name: str, value: str) -> bool:
        if name in _URL_VARIABLES or name in _SECRET_VARIABLES:
            return True
        # The variable that a deployment copied the password from, such as REDIS_PASSWORD.
        copied = value in secrets and re.search("PASS|AUTH|SECRET|TOKEN|KEY", name.upper())
        return bool(copied) or any(f":{secret}@" in value for secret in secrets)

    kept = {name: value for name, value in inherited.items() if not is_secret(name, value)}
    return without_coerced_locale(kept) | endpoint.environment()


def _moved_to(error: exceptions.ResponseError) -> Node | None:
    """The node that a MOVED reply names. Its host is empty when it is the one that replied."""
    if isinstance(error, exceptions.MovedError):
        return error.host, error.port
    match = re.fullmatch(r"MOVED \d+ (.*):(\d+)", str(error))
    return (match[1], int(match[2])) if match else None


@contextmanager
def _closed_on_error(connection: AbstractConnection) -> Iterator[None]:
    try:
        yield
    except BaseException:
        close(connection)
        raise
