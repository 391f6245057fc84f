"""Sends commands and scripts to one namespace, and sends them again through an outage."""

import copy
import os
import socket
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Self, TypeVar

from redis import exceptions
from redis.connection import AbstractConnection

from torc.model.errors import BrokerUnavailable, Conflict, NotFound
from torc.store.connection.authors import Author
from torc.store.connection.endpoints import Endpoint
from torc.store.connection.errors import BrokerBusy, BrokerFull
from torc.store.connection.pool import Pool
from torc.store.connection.scripts import evaluate
from torc.store.connection.sockets import detach
from torc.store.layout.keys import Key, Keys
from torc.store.layout.rows import encode

T = TypeVar("T")
Command = Sequence[str | bytes | int | float]

TIMEOUT_SECONDS = 30.0
MOST_ARGUMENTS = 3_990
"""The most bulk arguments in one command. ElastiCache Serverless allows 3,999 in all."""


class Refused(Conflict):
    """A script checked a request, and changed nothing."""

    def __init__(self, reply: str) -> None:
        super().__init__(reply)
        self.code, _, self.detail = reply.partition(" ")


def nonce() -> str:
    """A random name, by which the broker tells a new request from a replay."""
    return os.urandom(8).hex()


def missing_workflow(workflow_id: object) -> NotFound:
    """The error for a workflow that does not exist."""
    return NotFound(f"there is no workflow {workflow_id}; `torc workflows list` shows them all")


def _old_runners(names: str) -> Conflict:
    return Conflict(
        f"runners of an older torc are still active ({names}), and would run newer workflows "
        "wrongly, so nothing was changed. Wait for them to finish, or end each with "
        "`torc compute-nodes drain ID`; if one is already dead, use `torc compute-nodes evict ID`"
    )


class Broker:
    """Calls one namespace of a broker, from any thread.

    A call whose reply is lost is sent again, so every command must be safe to send twice.
    """

    def __init__(self, endpoint: Endpoint, namespace: str) -> None:
        self.endpoint = endpoint
        self.key = Keys(namespace)
        self.timeout = TIMEOUT_SECONDS
        self.author = Author()
        self._meta = self.key(Key.META)
        self.pool = Pool(endpoint, self._meta)
        self._thread = threading.local()

    def open_socket(self) -> socket.socket:
        """Open a connection that has logged in, for another process to speak on."""
        return detach(self.endpoint.connect(self._meta))

    def for_author(self, author: Author) -> Self:
        """A view with the same connections, whose changes are that author's."""
        view = copy.copy(self)
        view.author = author
        return view

    @property
    def server_id(self) -> str:
        """The id of the Redis process that was last reached."""
        if not self.pool.was_reached:
            self.calls([("PING",)])
        return self.pool.server_id

    def call(self, *command: str | bytes | int | float) -> Any:
        """Send one command, and return its reply."""
        return self.calls([command])[0]

    def calls(self, commands: Sequence[Command]) -> list[Any]:
        """Send commands together. Others' commands may come between them."""
        return self._replaying(lambda each: _pipeline(each, commands)) if commands else []

    def run(self, name: str, args: Mapping[str, Any], bulk: Sequence[bytes | str] = ()) -> Any:
        """Run lua/`name`.lua. It finds `args` in a table, less any None, and `bulk` in ARGV.

        Each item of `bulk` is one line of text.
        """
        if self.author.user:
            args = self.author.signed(name, args)
        if len(bulk) > MOST_ARGUMENTS:
            lines = (each.encode() if isinstance(each, str) else each for each in bulk)
            args, bulk = {**args, "is_bulk_joined": True}, [b"\n".join(lines)]
        named = encode({key: value for key, value in args.items() if value is not None})
        return self._replaying(lambda connection: self._evaluate(connection, name, named, bulk))

    @contextmanager
    def without_retries(self) -> Iterator[None]:
        """Within this, the thread's calls reconnect once, and then raise BrokerUnavailable."""
        before = getattr(self._thread, "without_retries", False)
        self._thread.without_retries = True
        try:
            yield
        finally:
            self._thread.without_retries = before

    def _replaying(self, action: Callable[[AbstractConnection], T]) -> T:
        began, pause = time.monotonic(), 0.0
        while True:
            try:
                return self.pool.use(action)
            except BrokerFull:
                raise
            except BrokerUnavailable as error:
                self.pool.close()
                # A broker that has never answered is more likely mistyped than restarting.
                is_there = self.pool.was_reached or isinstance(error, BrokerBusy)
                waits = is_there and not getattr(self._thread, "without_retries", False)
                if pause and time.monotonic() - began >= (self.timeout if waits else 0):
                    raise
            time.sleep(pause)
            pause = min(2 * pause + 0.02, 0.5)

    def _evaluate(
        self, connection: AbstractConnection, name: str, named: bytes, bulk: Sequence[bytes | str]
    ) -> Any:
        try:
            return evaluate(connection, name, self._meta, named, bulk)
        except exceptions.ResponseError as error:
            word, _, reply = str(error).partition(" ")
            if word != "REFUSED":
                raise
        refusal = Refused(reply)
        if refusal.code == "old_runners":
            raise _old_runners(refusal.detail)
        raise missing_workflow(refusal.detail) if refusal.code == "no_workflow" else refusal


def _pipeline(connection: Any, commands: Sequence[Command]) -> list[Any]:
    connection.send_packed_command(connection.pack_commands(commands))
    return [connection.read_response() for _ in commands]
