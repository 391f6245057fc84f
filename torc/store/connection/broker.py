"""Calls to one namespace of one broker: connections, replays, and what each error means."""

import logging
import os
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

from redis import exceptions
from redis.connection import AbstractConnection

from torc.model.errors import BrokerError, BrokerUnavailable, Conflict, NotFound
from torc.store.connection.endpoints import Endpoint
from torc.store.connection.health import check_broker, check_format, read_info
from torc.store.connection.scripts import script
from torc.store.connection.sockets import BrokerBusy, call, close, is_passing
from torc.store.layout.keys import Key, Keys
from torc.store.layout.rows import encode

T = TypeVar("T")
Command = Sequence[str | bytes | int | float]

TIMEOUT_SECONDS = 30.0

log = logging.getLogger("torc")


class Refused(Conflict):
    """A script checked a request, and changed nothing."""

    def __init__(self, reply: str) -> None:
        super().__init__(reply)
        self.code, _, self.detail = reply.partition(" ")


class BrokerFull(BrokerUnavailable):
    """Out of memory or disk, which seldom passes in the time that a command would wait."""


def nonce() -> str:
    return os.urandom(8).hex()


def missing_workflow(workflow_id: object) -> NotFound:
    return NotFound(f"there is no workflow {workflow_id}; `torc workflows list` shows them all")


class Broker:
    """Thread-safe. Every command that it is given must be safe to send twice."""

    def __init__(self, endpoint: Endpoint, namespace: str) -> None:
        self.endpoint = endpoint
        self.key = Keys(namespace)
        self._server_id = ""
        self.timeout = TIMEOUT_SECONDS
        self._meta = self.key(Key.META)
        self._idle: list[AbstractConnection] = []
        self._pid = os.getpid()
        self._was_reached = False
        self._thread = threading.local()

    @property
    def server_id(self) -> str:
        """Of the Redis process that was last reached."""
        if not self._was_reached:
            self.calls([("PING",)])
        return self._server_id

    def call(self, *command: str | bytes | int | float) -> Any:
        return self.calls([command])[0]

    def calls(self, commands: Sequence[Command]) -> list[Any]:
        """Send commands together. Others' commands may come between them."""
        return self._insist(lambda connection: _pipeline(connection, commands)) if commands else []

    def run(self, name: str, args: Mapping[str, Any], bulk: Sequence[bytes | str] = ()) -> Any:
        """Run lua/`name`.lua. It finds `args` in a table, less any None, and `bulk` in ARGV."""
        named = encode({key: value for key, value in args.items() if value is not None})
        return self._insist(lambda connection: self._evaluate(connection, name, named, bulk))

    @contextmanager
    def without_retries(self) -> Iterator[None]:
        """Within this, the thread's calls reconnect once, and then raise BrokerUnavailable."""
        before = getattr(self._thread, "without_retries", False)
        self._thread.without_retries = True
        try:
            yield
        finally:
            self._thread.without_retries = before

    def connect(self) -> AbstractConnection:
        """A connection of the caller's own."""
        connection = self.endpoint.connect(self._meta)
        with self.guarding(connection):
            self._greet(connection)
        self._was_reached = True
        return connection

    def close(self) -> None:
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
                raise self._explain(error) from None
            raise

    def _insist(self, action: Callable[[AbstractConnection], T]) -> T:
        began, pause = time.monotonic(), 0.0
        while True:
            try:
                return self._attempt(action)
            except BrokerFull:
                raise
            except BrokerUnavailable as error:
                self.close()
                # A broker that has never answered is more likely mistyped than restarting.
                is_there = self._was_reached or isinstance(error, BrokerBusy)
                waits = is_there and not getattr(self._thread, "without_retries", False)
                if pause and time.monotonic() - began >= (self.timeout if waits else 0):
                    raise
            time.sleep(pause)
            pause = min(2 * pause + 0.02, 0.5)

    def _attempt(self, action: Callable[[AbstractConnection], T]) -> T:
        if self._pid != os.getpid():  # A forked child must not share its parent's sockets.
            self._pid, self._idle = os.getpid(), []
        try:
            connection = self._idle.pop()
        except IndexError:
            connection = self.connect()
        try:
            reply = action(connection)
        except (Refused, NotFound):
            self._idle.append(connection)
            raise
        except BaseException:
            with self.guarding(connection):
                raise
        self._idle.append(connection)
        return reply

    def _evaluate(
        self, connection: Any, name: str, named: bytes, bulk: Sequence[bytes | str]
    ) -> Any:
        source, sha = script(name)
        try:
            try:
                connection.send_command(b"EVALSHA", sha, 1, self._meta, named, *bulk)
                return connection.read_response()
            except exceptions.NoScriptError:
                connection.send_command(b"EVAL", source, 1, self._meta, named, *bulk)
                return connection.read_response()
        except exceptions.ResponseError as error:
            word, _, reply = str(error).partition(" ")
            if word != "REFUSED":
                raise
        refusal = Refused(reply)
        raise missing_workflow(refusal.detail) if refusal.code == "no_workflow" else refusal

    def _greet(self, connection: AbstractConnection) -> None:
        info = read_info(connection, "server", "memory", "persistence")
        for warning in check_broker(info, self.endpoint.allow_eviction):
            if not self._was_reached:
                log.warning(warning)
        self._server_id = server = info.get("run_id", "")
        version, known_server = call(connection, "HMGET", self._meta, "format", "server")
        check_format(version, self.endpoint.display)
        if version and server and known_server != server.encode():
            self._evaluate(connection, "restarted", encode({"server": server}), ())

    def _explain(self, error: exceptions.RedisError) -> BrokerError:
        broker, text = f"the broker at {self.endpoint.display}", str(error)
        if isinstance(error, exceptions.OutOfMemoryError) or text.startswith("OOM"):
            return BrokerFull(
                f"{broker} is out of memory; delete old workflows, or raise its maxmemory"
            )
        if text.startswith("MISCONF"):
            return BrokerFull(f"{broker} cannot write to its disk: {text}")
        if is_passing(error):
            return BrokerUnavailable(f"{broker} is not answering: {text}")
        return BrokerError(f"{broker} refused a command: {text}")


def _pipeline(connection: Any, commands: Sequence[Command]) -> list[Any]:
    connection.send_packed_command(connection.pack_commands(commands))
    return [connection.read_response() for _ in commands]
