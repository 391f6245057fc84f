"""Carries messages and connections to the broker over the input and output of one `ssh`.

Unlike ssh's own forwarding, this needs no permission from the server, opens no port, and leaves
nothing behind in a shared master connection.
"""

import itertools
import queue
import selectors
import socket
import ssl
import struct
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from enum import IntEnum
from typing import IO

import msgspec

from torc.model.errors import TorcError
from torc.schedulers.ssh.messages import Message

_HEADER = struct.Struct("!BII")
"""A frame's kind, the number of its stream, and the size of what follows."""
_PIECE_BYTES = 2**16
_PINGS_PER_SILENCE = 6
_NOT_READY = (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError)


class _Kind(IntEnum):
    """The kinds of frame that pass over a link."""

    PING, MESSAGE, OPEN, DATA, CLOSE = range(5)


class LinkLost(TorcError):
    """The other end has closed the link, or has been silent for too long."""


class Link:
    """One end of a link. No method waits for the other end, except `receive` up to its timeout."""

    def __init__(
        self,
        reader: IO[bytes],
        writer: IO[bytes],
        silence_seconds: float,
        connect: Callable[[], socket.socket] | None = None,
    ) -> None:
        """Take over both pipes. `connect` answers each socket that the other end forwards."""
        self._silence_seconds = silence_seconds
        self._connect = connect
        self._is_closed = False
        self._heard_at = time.monotonic()
        self._numbers = itertools.count(1)
        self._streams: dict[int, _Stream] = {}
        self._messages: queue.SimpleQueue[Message | None] = queue.SimpleQueue()
        self._frames: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        threading.Thread(target=self._read, args=(reader,), daemon=True).start()
        threading.Thread(target=self._write, args=(writer,), daemon=True).start()

    def send(self, message: Message) -> None:
        """Send a message to the other end's `receive`."""
        self._post(_Kind.MESSAGE, 0, msgspec.json.encode(message))

    def receive(self, timeout: float) -> Message | None:
        """Return the next message, or None if none came in time. Raises LinkLost."""
        try:
            if message := self._messages.get(timeout=timeout):
                return message
        except queue.Empty:
            if time.monotonic() - self._heard_at < self._silence_seconds:
                return None
            raise LinkLost(f"it has been silent for {self._silence_seconds:g} s") from None
        raise LinkLost("the connection was closed")

    def forward(self, client: socket.socket) -> None:
        """Join a socket to a new one from the other end's `connect`."""
        number = next(self._numbers)
        self._start_stream(number, lambda: client, announce=True)

    def close(self) -> None:
        """End the link, and every connection that it carries."""
        self._frames.put(None)
        self._is_closed = True
        for stream in list(self._streams.values()):
            stream.deliver(b"")

    def _post(self, kind: _Kind, number: int, content: bytes = b"") -> None:
        self._frames.put(_HEADER.pack(kind, number, len(content)) + content)

    def _write(self, writer: IO[bytes]) -> None:
        with suppress(OSError), writer:
            while (frame := self._next_frame()) is not None:
                writer.write(frame)
                writer.flush()

    def _next_frame(self) -> bytes | None:
        try:
            return self._frames.get(timeout=self._silence_seconds / _PINGS_PER_SILENCE)
        except queue.Empty:
            return _HEADER.pack(_Kind.PING, 0, 0)

    def _read(self, reader: IO[bytes]) -> None:
        with suppress(OSError, struct.error, msgspec.DecodeError), reader:
            while True:
                kind, number, size = _HEADER.unpack(reader.read(_HEADER.size))
                if size > _PIECE_BYTES or len(content := reader.read(size)) < size:
                    break
                self._heard_at = time.monotonic()
                if kind == _Kind.MESSAGE:
                    self._messages.put(msgspec.json.decode(content, type=Message))
                elif kind == _Kind.OPEN and self._connect:
                    self._start_stream(number, self._connect)
                elif stream := self._streams.get(number):
                    stream.deliver(content)
        self._messages.put(None)

    def _start_stream(
        self, number: int, connect: Callable[[], socket.socket], *, announce: bool = False
    ) -> None:
        stream = self._streams[number] = _Stream()
        if self._is_closed:
            stream.deliver(b"")
        elif announce:
            self._post(_Kind.OPEN, number)

        def carry() -> None:
            # Whoever connected sees a closed socket, as if the broker had gone, and tries again.
            with suppress(OSError, TorcError), connect() as peer:
                stream.copy(peer, lambda piece: self._post(_Kind.DATA, number, piece))
            del self._streams[number]
            stream.close()
            self._post(_Kind.CLOSE, number)

        threading.Thread(target=carry, daemon=True).start()


class _Stream:
    """One connection within a link. It buffers, so that a peer that stalls holds up no other."""

    def __init__(self) -> None:
        self._pieces: deque[bytes] = deque()
        self._woken, self._waker = socket.socketpair()
        self._waker.setblocking(False)

    def deliver(self, piece: bytes) -> None:
        """Queue bytes for the peer. Empty ones end the stream."""
        self._pieces.append(piece)
        with suppress(OSError):
            self._waker.send(b"\0")

    def copy(self, peer: socket.socket, on_piece: Callable[[bytes], None]) -> None:
        """Copy both ways until either side ends. One thread does both, as TLS requires."""
        peer.setblocking(False)
        with selectors.DefaultSelector() as selector:
            selector.register(self._woken, selectors.EVENT_READ)
            selector.register(peer, selectors.EVENT_READ)
            while self._flush(peer):
                selector.modify(
                    peer, selectors.EVENT_READ | selectors.EVENT_WRITE * bool(self._pieces)
                )
                for key, _ in selector.select():
                    if key.fileobj is self._woken:
                        self._woken.recv(_PIECE_BYTES)
                        continue
                    with suppress(*_NOT_READY):
                        if not (piece := peer.recv(_PIECE_BYTES)):
                            return
                        on_piece(piece)

    def close(self) -> None:
        """Free the sockets that wake `copy`."""
        self._woken.close()
        self._waker.close()

    def _flush(self, peer: socket.socket) -> bool:
        """Write what the peer will take now. Returns False at the end of the stream."""
        with suppress(*_NOT_READY):
            while self._pieces:
                if not (piece := self._pieces[0]):
                    return False
                sent = peer.send(piece)
                self._pieces.popleft()
                if sent < len(piece):
                    self._pieces.appendleft(piece[sent:])
        return True
