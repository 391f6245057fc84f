"""Connects to a broker in this process's memory, which runs torc's own scripts on fakeredis."""

from typing import Any

from redis.connection import AbstractConnection

try:
    from fakeredis import FakeRedisConnection, FakeServer
except ImportError as error:
    raise ImportError("torc.testing needs `pip install '.[testing]'` in torc's clone") from error

_HEALTHY = b"redis_version:7.4.0\r\nmaxmemory_policy:noeviction\r\n"


class MemoryEndpoint:
    """The endpoint of a new, empty broker in memory."""

    allow_eviction = False

    def __init__(self, url: str) -> None:
        self.display = url
        self._server = FakeServer()

    def connect(self, key: str) -> AbstractConnection:
        """Open a connection to it."""
        connection = _Connection(server=self._server, protocol=2)
        connection.connect()
        return connection

    def environment(self) -> dict[str, str]:
        """Return the variables that name it."""
        return {"TORC_API_URL": self.display}


class _Connection(FakeRedisConnection):
    """Makes up for what fakeredis lacks: the flags on a script's first line, and INFO."""

    def send_command(self, *words: Any, **options: Any) -> None:
        if words[0] == b"EVAL":
            words = (b"EVAL", f"--{words[1]}", *words[2:])
        elif words[0] == "INFO":
            words = ("ECHO", _HEALTHY)
        super().send_command(*words, **options)  # type: ignore[no-untyped-call]
