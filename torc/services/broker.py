"""Asks about the broker itself."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

from torc.settings import Settings
from torc.store import Store


class Ping(NamedTuple):
    """A broker's answer to one round trip."""

    address: str
    product: str
    """The server's name and version."""
    milliseconds: float


def ping(settings: Settings) -> Ping:
    """Time one round trip to the broker, and check that it lets the caller into the namespace."""
    from torc.server import find_endpoint
    from torc.server.checkup import probe
    from torc.store.connection.health import product

    endpoint = find_endpoint(settings)
    milliseconds, info, _ = probe(endpoint, settings.namespace)
    return Ping(endpoint.display, product(info), milliseconds)


def broker_time(store: Store) -> float:
    """Return the time on the broker's clock, by which all stored times are told."""
    return store.now()


def without_retries(store: Store) -> AbstractContextManager[None]:
    """Make this thread's calls raise BrokerUnavailable within the block, instead of waiting."""
    return store.without_retries()


def namespace_of(store: Store) -> str:
    """Return the name of the part of the broker that a store uses."""
    return store.namespace


def open_in_memory(url: str) -> Store:
    """Open a new, empty broker in this process's memory, under a made-up URL."""
    from torc.store.connection.in_memory import MemoryEndpoint

    return Store(MemoryEndpoint(url))


class RawAccess(NamedTuple):
    """What a library that speaks to Redis by itself needs to share a store's broker."""

    connect: Callable[[], Any]
    """Opens a blocking redis-py connection."""
    key_prefix: str
    """Keeps a key inside the namespace."""
    address: str


def raw_access(store: Store) -> RawAccess:
    """Return the means to open connections of one's own to a store's broker."""
    return RawAccess(store.broker.pool.connect, store.broker.key.prefix, store.endpoint.display)


def stop_retrying(store: Store) -> None:
    """Make the calls of every thread give up on a broker that is away, as before an exit."""
    store.broker.timeout = 0
