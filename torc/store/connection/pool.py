"""Keeps the open connections to one namespace, and checks the broker behind each new one."""

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from redis import exceptions
from redis.connection import AbstractConnection

from torc.model.errors import Conflict, NotFound
from torc.store.connection.endpoints import Endpoint
from torc.store.connection.errors import command_error
from torc.store.connection.health import check_broker, check_format, read_info, read_version
from torc.store.connection.restarts import notice_restart
from torc.store.connection.sockets import call, close

T = TypeVar("T")

log = logging.getLogger("torc")


class Pool:
    """Lends connections to threads.

    redis-py's pool polls the socket at every loan and reconnects unseen. The first slows the job
    path, and the second would hide a restart.
    """

    def __init__(self, endpoint: Endpoint, meta_key: str) -> None:
        self._endpoint = endpoint
        self._meta = meta_key
        self._idle: list[AbstractConnection] = []
        self._pid = os.getpid()
        self.was_reached = False
        self.server_id = ""
        """The id of the Redis process that was last reached. Empty where INFO is denied."""

    def use(self, action: Callable[[AbstractConnection], T]) -> T:
        """Call `action` once with a connection, and return its result."""
        if self._pid != os.getpid():  # A forked child must not share its parent's sockets.
            self._pid, self._idle = os.getpid(), []
        try:
            connection = self._idle.pop()
        except IndexError:
            connection = self.connect()
        try:
            reply = action(connection)
        except (Conflict, NotFound):  # A script's refusal leaves the connection in step.
            self._idle.append(connection)
            raise
        except BaseException:
            with self.guarding(connection):
                raise
        self._idle.append(connection)
        return reply

    def connect(self) -> AbstractConnection:
        """Open a connection that the caller keeps, to a broker that is fit to use."""
        connection = self._endpoint.connect(self._meta)
        with self.guarding(connection):
            self._check(connection)
        self.was_reached = True
        return connection

    def close(self) -> None:
        """Close the idle connections. The pool opens new ones if it is used again."""
        idle, self._idle = self._idle, []
        for connection in idle:
            close(connection)

    @contextmanager
    def guarding(self, connection: AbstractConnection) -> Iterator[None]:
        """Turn redis-py's errors into ours, and drop a connection that may be out of step."""
        try:
            yield
        except BaseException as error:
            close(connection)
            if isinstance(error, exceptions.RedisError):
                raise command_error(error, self._endpoint.display) from None
            raise

    def _check(self, connection: AbstractConnection) -> None:
        info = read_info(connection) or read_version(connection)
        for warning in check_broker(info, self._endpoint.allow_eviction):
            if not self.was_reached:
                log.warning(warning)
        self.server_id = info.get("run_id", "")
        version, *last_seen = call(connection, "HMGET", self._meta, "format", "server", "restarts")
        check_format(version, self._endpoint.display)
        notice_restart(connection, self._meta, self.server_id, last_seen if version else None)
