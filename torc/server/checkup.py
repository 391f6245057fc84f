"""Runs the checks of `torc doctor`. Each finding that is not ok says how to mend it."""

import os
import platform
import shutil
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from importlib.metadata import version
from typing import Literal, NamedTuple

from redis import exceptions
from redis.utils import HIREDIS_AVAILABLE

from torc.model.errors import BrokerError, BrokerUnavailable, TorcError
from torc.server import embedded_home, find_endpoint
from torc.settings import Settings
from torc.store.connection import health
from torc.store.connection.endpoints import Endpoint
from torc.store.connection.sockets import call, close
from torc.store.layout.keys import Key, Keys

_MIB = 1024 * 1024
_LITTLE_DISK = 500 * _MIB
_NEARLY_FULL = 0.9


class Finding(NamedTuple):
    """The outcome of one check."""

    check: str
    status: Literal["ok", "warning", "error"]
    detail: str


class Probe(NamedTuple):
    """What one round trip shows of a broker."""

    milliseconds: float
    info: dict[str, str]
    stored_format: bytes | None


def probe(endpoint: Endpoint, namespace: str) -> Probe:
    """Time one round trip to the server that holds a namespace, and read its INFO."""
    meta = Keys(namespace)(Key.META)
    connection = endpoint.connect(meta)
    try:
        start = time.perf_counter()
        call(connection, "PING")
        milliseconds = (time.perf_counter() - start) * 1000
        stored_format = call(connection, "HGET", meta, "format")
        return Probe(milliseconds, health.read_info(connection), stored_format)
    except exceptions.ResponseError as error:
        # PING fails when writes would, as on a full disk.
        raise BrokerError(f"the broker at {endpoint.display} refuses work: {error}") from None
    except exceptions.RedisError as error:
        raise BrokerUnavailable(f"lost the broker at {endpoint.display}: {error}") from None
    finally:
        close(connection)


def examine(
    load_settings: Callable[[], Settings], check_schedulers: Callable[[Settings], Iterator[Finding]]
) -> Iterator[Finding]:
    """Check this machine and its broker, with one finding for each check."""
    yield _versions()
    yield _shell()
    try:
        settings = load_settings()
    except TorcError as error:
        yield Finding("settings", "error", str(error))
        return
    yield Finding("settings", "ok", "valid; `torc config show --changed` lists them")
    yield from check_schedulers(settings)
    try:
        yield from _broker(settings)
    except BrokerUnavailable as error:
        advice = "check that the broker runs, and its address with `torc config show url`"
        yield Finding("broker", "error", f"{error}; {advice}")
    except TorcError as error:
        yield Finding("broker", "error", str(error))
    yield from _access_file(settings)
    yield from _disk(settings)


def _versions() -> Finding:
    found = (
        f"torc {version('torc-dispatch')}, Python {platform.python_version()}, "
        f"redis-py {version('redis')}"
    )
    if HIREDIS_AVAILABLE:
        return Finding("client", "ok", f"{found}, hiredis {version('hiredis')}")
    return Finding("client", "warning", f"{found}; replies are slow until you install hiredis")


def _shell() -> Finding:
    if shell := shutil.which("cmd" if sys.platform == "win32" else "bash"):
        return Finding("shell", "ok", shell)
    if shell := shutil.which("sh"):
        return Finding("shell", "warning", f"jobs will run in {shell}; install bash for its syntax")
    return Finding("shell", "error", "no shell is on PATH; install bash, or mend PATH")


def _broker(settings: Settings) -> Iterator[Finding]:
    endpoint = find_endpoint(settings)
    milliseconds, info, stored = probe(endpoint, settings.namespace)
    yield Finding("broker", "ok", f"{endpoint.display} answers in {milliseconds:.1f} ms")
    yield _judged("version", lambda: health.check_version(info), health.product(info))
    written = f"version {int(stored)}" if stored else "nothing is stored in this namespace yet"
    yield _judged("format", lambda: health.check_format(stored, endpoint.display), written)
    policy = f"maxmemory-policy is {info.get('maxmemory_policy', 'hidden')}"
    if endpoint.allow_eviction:
        yield Finding("eviction", "warning", f"{policy}, and the URL's allow_eviction accepts any")
    else:
        yield _judged("eviction", lambda: health.check_eviction(info), policy)
    if not info:
        yield Finding("persistence", "warning", "unknown; let this user call INFO")
        return
    yield _judged("persistence", lambda: health.check_persistence(info), "appendonly is on")
    yield _memory(info)


def _judged(check: str, judge: Callable[[], list[str] | None], if_well: str) -> Finding:
    try:
        warnings = judge()
    except TorcError as error:
        return Finding(check, "error", str(error))
    return Finding(check, "warning" if warnings else "ok", "; ".join(warnings or [if_well]))


def _memory(info: Mapping[str, str]) -> Finding:
    used, limit = int(info.get("used_memory", 0)), int(info.get("maxmemory", 0))
    found = f"{used / _MIB:,.0f} MiB used" + (f" of {limit / _MIB:,.0f} MiB" if limit else "")
    if limit and used > limit * _NEARLY_FULL:
        return Finding("memory", "warning", f"{found}; delete old workflows, or raise maxmemory")
    return Finding("memory", "ok", found)


def _access_file(settings: Settings) -> Iterator[Finding]:
    path = settings.access_file
    if path is None or sys.platform == "win32" or not os.path.isfile(path):
        return
    if path.stat().st_mode & 0o077:
        yield Finding("access file", "warning", f"others can read it; run `chmod 600 {path}`")
    else:
        yield Finding("access file", "ok", str(path))


def _disk(settings: Settings) -> Iterator[Finding]:
    home = embedded_home(settings)
    if home is None or not os.path.isdir(home):
        return
    free = shutil.disk_usage(home).free
    found = f"{free / _MIB:,.0f} MiB free in {home}"
    if free < _LITTLE_DISK:
        yield Finding("disk", "warning", f"{found}; make room, or move TORC_HOME")
    else:
        yield Finding("disk", "ok", found)
