"""Lets two processes call each other through the broker, and read each other's content.

A receiver asks for each piece, and for only a few at a time. So what waits in the broker is small
however many send at once, and a piece that is lost is simply asked for again.
"""

import itertools
import logging
import socket
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from queue import Empty, SimpleQueue
from typing import Literal, get_args

import msgspec

from torc.files.transfer.contents import Check
from torc.files.transfer.errors import CannotTravel, Delayed, transfer_errors
from torc.model.errors import BrokerError, NotFound
from torc.model.transfers import Obstacle
from torc.store import Store
from torc.store.connection.broker import nonce

log = logging.getLogger(__name__)

SILENCE_SECONDS = 10.0
_PING_SECONDS = 1.0
_THREADS = {"read": 4, "call": 16}

RequestKind = Literal["read", "call"]
"""Reads have threads of their own, since a call may wait for them."""
Handler = Callable[[str, bytes], bytes]
"""Answers a request, given its sender's name. It may raise Delayed, CannotTravel or OSError."""


class _Message(msgspec.Struct, array_like=True, gc=False):
    """A request or an answer between two processes that exchange files."""

    sender: str
    number: int
    kind: str
    """A `RequestKind` or ping; or in answer reply, refusal, an `Obstacle`, busy or unknown."""
    body: bytes = b""


_decode = msgspec.msgpack.Decoder(_Message).decode


class Peer:
    """One end of transfers: a name that others can send to, and the threads that answer them."""

    def __init__(self, store: Store, handlers: dict[RequestKind, Handler]) -> None:
        self.name = nonce()
        self.host = socket.gethostname()
        self._transfers = store.transfers
        self._handlers: dict[str, tuple[Handler, ThreadPoolExecutor]] = {
            kind: (handler, ThreadPoolExecutor(_THREADS[kind], "transfer"))
            for kind, handler in handlers.items()
        }
        self._numbers = itertools.count()
        self._awaited: dict[int, SimpleQueue[_Message]] = {}
        self._working_on: set[tuple[str, int]] = set()
        self._is_closed = False
        self._subscription = store.transfers.listen(self.name)
        with suppress(BrokerError):  # Before anybody is given the name.
            self._subscription.next(0)
        threading.Thread(target=self._listen, name="transfer", daemon=True).start()

    def close(self) -> None:
        """Stop answering, and end the transfers that are under way."""
        self._is_closed = True

    def check_open(self) -> None:
        """Raise Delayed once the peer is closed."""
        if self._is_closed:
            raise Delayed("link", f"the process on {self.host} has ended")

    def request(self, to: str, kind: RequestKind, body: bytes) -> int:
        """Send a request, and return the number for `reply_to` or `forget`. Raises Delayed."""
        number = next(self._numbers)
        self._awaited[number] = SimpleQueue()
        try:
            self._send(to, number, kind, body)
        except Delayed:
            self.forget(number)
            raise
        return number

    def reply_to(self, to: str, number: int, check: Check) -> bytes:
        """Wait for a reply for as long as the other end says that it is working on it.

        Raises Delayed, or the CannotTravel that the other end met.
        """
        heard_at = time.monotonic()
        try:
            while time.monotonic() - heard_at < SILENCE_SECONDS:
                check()
                self.check_open()
                try:
                    answer = self._awaited[number].get(timeout=_PING_SECONDS)
                except Empty:
                    self._send(to, number, "ping")
                    continue
                if answer.kind != "busy":
                    return _outcome(answer)
                heard_at = time.monotonic()
        finally:
            self.forget(number)
        raise Delayed("link", "the other end does not answer")

    def forget(self, number: int) -> None:
        """Ignore the reply to a request."""
        self._awaited.pop(number, None)

    def _send(self, to: str, number: int, kind: str, body: bytes = b"") -> None:
        message = msgspec.msgpack.encode(_Message(self.name, number, kind, body))
        with transfer_errors(self.host):
            if not self._transfers.send(to, message):
                raise Delayed("link", "the other end has gone")

    def _listen(self) -> None:
        with closing(self._subscription):
            while not self._is_closed:
                try:
                    if data := self._subscription.next(_PING_SECONDS / 2):
                        # The pools refuse work once the interpreter is ending.
                        with suppress(msgspec.DecodeError, Delayed, RuntimeError):
                            self._take(_decode(data))
                except BrokerError:
                    time.sleep(_PING_SECONDS)
        for _, pool in self._handlers.values():
            pool.shutdown(wait=False, cancel_futures=True)

    def _take(self, message: _Message) -> None:
        request = message.sender, message.number
        if message.kind == "ping":
            # Messages keep their order, so "unknown" comes after a reply that was not lost.
            self._send(*request, "busy" if request in self._working_on else "unknown")
        elif message.kind in self._handlers:
            self._working_on.add(request)
            handler, pool = self._handlers[message.kind]
            pool.submit(self._answer, handler, message)
        elif answers := self._awaited.get(message.number):
            answers.put(message)

    def _answer(self, handler: Handler, message: _Message) -> None:
        try:
            with transfer_errors(self.host):
                kind, body = "reply", handler(message.sender, message.body)
        except Delayed as error:
            kind, body = error.obstacle, str(error).encode(errors="replace")
        except (CannotTravel, msgspec.DecodeError) as error:
            kind, body = "refusal", str(error).encode(errors="replace")
        except Exception as error:
            if not isinstance(error, NotFound):
                log.exception("Cannot answer a request for files")
            kind, body = "error", f"{error} on {self.host}".encode(errors="replace")
        with suppress(Delayed):
            self._send(message.sender, message.number, kind, body)
        self._working_on.discard((message.sender, message.number))


def _outcome(answer: _Message) -> bytes:
    if answer.kind == "reply":
        return answer.body
    if answer.kind == "refusal":
        raise CannotTravel(answer.body.decode())
    for obstacle in get_args(Obstacle):
        if answer.kind == obstacle:
            raise Delayed(obstacle, answer.body.decode())
    raise Delayed("link", "a message was lost")
