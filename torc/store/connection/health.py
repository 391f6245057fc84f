"""Checks that a Redis server is fit to keep torc's data, from its INFO reply."""

from collections.abc import Mapping
from contextlib import suppress

from redis import exceptions
from redis.connection import AbstractConnection

from torc.model.errors import BrokerError
from torc.store.connection.sockets import call
from torc.store.layout.keys import FORMAT_VERSION

OLDEST_REDIS = (7, 0)


def read_info(connection: AbstractConnection) -> dict[str, str]:
    """The fields of INFO, or none where it is denied. Raises redis-py's connection errors."""
    with suppress(exceptions.ResponseError):
        return parse_info(call(connection, "INFO"))
    return {}


def read_version(connection: AbstractConnection) -> dict[str, str]:
    """The one field of INFO that a server also tells to those who may not call INFO."""
    with suppress(exceptions.ResponseError):
        hello = call(connection, "HELLO")
        return {"redis_version": hello[hello.index(b"version") + 1].decode()}
    return {}


def parse_info(reply: bytes) -> dict[str, str]:
    """The fields of an INFO reply, by name."""
    lines = reply.decode(errors="replace").splitlines()
    return dict(line.split(":", 1) for line in lines if ":" in line and not line.startswith("#"))


def product(info: Mapping[str, str]) -> str:
    """The server's name and version, such as `Valkey 8.1.3`."""
    if "valkey_version" in info:
        return f"Valkey {info['valkey_version']}"
    return f"Redis {info.get('redis_version', 'of unknown version')}"


def check_broker(info: Mapping[str, str], allow_eviction: bool = False) -> list[str]:
    """Raise BrokerError for a server that torc must not use; return warnings about the rest.

    Hosted services hide some fields, or all of INFO: pass an empty mapping then.
    """
    check_version(info)
    eviction = [] if allow_eviction else check_eviction(info)
    return eviction + check_persistence(info)


def check_version(info: Mapping[str, str]) -> None:
    """Raise BrokerError if the server is too old for torc's scripts."""
    numbers = tuple(
        int(part) for part in info.get("redis_version", "").split(".") if part.isdigit()
    )
    if numbers and numbers < OLDEST_REDIS:
        raise BrokerError(
            f"the broker is {product(info)}; torc needs Redis 7.0 or later, or Valkey"
        )


def check_format(stored: bytes | None, broker: str) -> None:
    """Raise BrokerError if a newer torc wrote the data."""
    if stored and int(stored) > FORMAT_VERSION:
        raise BrokerError(
            f"the data at {broker} has format version {int(stored)}, and this torc reads up to "
            f"{FORMAT_VERSION}; upgrade torc"
        )


def check_eviction(info: Mapping[str, str]) -> list[str]:
    """Raise BrokerError if the server may evict jobs now, and warn if it might later."""
    policy = info.get("maxmemory_policy")
    if policy is None:
        return ["the broker hides its maxmemory-policy; make sure that it is noeviction"]
    # The volatile policies take only keys that expire, and no job state does.
    if policy == "noeviction" or policy.startswith("volatile-"):
        return []
    if info.get("maxmemory") == "0":
        return [
            f"the broker's maxmemory-policy is {policy}, so it will drop jobs if it is ever given "
            "a memory limit; set it to noeviction"
        ]
    raise BrokerError(
        f"the broker's maxmemory-policy is {policy}, so it drops jobs when memory runs short; set "
        "it to noeviction, or accept the risk by adding ?allow_eviction=true to the URL"
    )


def check_persistence(info: Mapping[str, str]) -> list[str]:
    """Warn if a restart would lose more than the last moments."""
    if info.get("aof_enabled") == "0":
        return [
            "the broker has appendonly off, so a restart loses everything since its last "
            "snapshot, if it takes any; set appendonly yes"
        ]
    return []
