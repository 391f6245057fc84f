"""Offers content to other processes through the broker, and reads what they offer."""

import threading
import time
from collections import deque
from collections.abc import Generator, Iterator, Mapping, Sequence

import msgspec

from torc.files.digests import digest_of_bytes
from torc.files.transfer.contents import PIECE_BYTES, Check, Content, Slice
from torc.files.transfer.errors import Delayed
from torc.files.transfer.peers import Handler, Peer, RequestKind
from torc.store import Store

_FIRST_PIECE_BYTES = 64 << 10
_QUICK_SECONDS, _SLOW_SECONDS = 0.25, 2.0
_PARTS_PER_PIECE = 256
_PIECES_PER_READER = 3
_PIECES_PER_PROCESS = 7
"""Redis drops a subscriber for which 8 MB have been waiting for a minute."""
_OFFER_SECONDS = 120

_Part = tuple[bytes, int, int]
"""A digest, an offset and a length."""
_Read = tuple[bytes, list[_Part]]
"""The key of an offer, and the parts that make up one piece."""


class Offer(msgspec.Struct, frozen=True, array_like=True):
    """What another process needs in order to read a manifest and the contents that it names."""

    peer: str
    key: bytes
    manifest: Content
    inline: bytes | None
    """The manifest itself, if it is short."""


class Exchange:
    """Puts content on offer, and gets what others offer. Any thread may call it."""

    def __init__(self, store: Store, on_call: Handler | None = None) -> None:
        """`on_call` answers the `call` of other processes."""
        self._offers: dict[bytes, tuple[float, Mapping[bytes, Slice | bytes]]] = {}
        """By key, the least recently used first: when that was, and the contents by digest."""
        self._lock = threading.Lock()
        # Once glibc has seen so large a block freed, it keeps the memory of pieces for the next
        # ones. Otherwise it gives each back to the kernel, and page faults take most of the time.
        bytes(6 * PIECE_BYTES)
        self.room = threading.Semaphore(_PIECES_PER_PROCESS)
        handlers: dict[RequestKind, Handler] = {"read": self._read}
        self.peer = Peer(store, handlers | ({"call": on_call} if on_call else {}))

    def offer(self, manifest: bytes, files: Mapping[bytes, Slice], scope: str = "") -> Offer:
        """Let others read a manifest, and files by digest, until they are unread for two minutes.

        Offers with the same manifest and `scope` replace each other.
        """
        content = Content(digest_of_bytes(manifest), len(manifest))
        key = digest_of_bytes(content.digest + scope.encode(errors="replace"))
        self._keep(key, {**files, content.digest: manifest})
        inline = manifest if len(manifest) <= _FIRST_PIECE_BYTES else None
        return Offer(self.peer.name, key, content, inline)

    def source(self, offer: Offer, check: Check) -> "OfferedSource":
        """Return the source from which an offer is read."""
        return OfferedSource(self, offer, check)

    def call(self, to: str, request: bytes, check: Check) -> bytes:
        """Return what the `on_call` of another process makes of a request."""
        return self.peer.reply_to(to, self.peer.request(to, "call", request), check)

    def close(self) -> None:
        """Withdraw the offers, and end the transfers that are under way."""
        self.peer.close()

    def _keep(self, key: bytes, contents: Mapping[bytes, Slice | bytes]) -> None:
        now = time.monotonic()
        with self._lock:
            self._offers.pop(key, None)
            self._offers[key] = now, contents
            while self._offers[oldest := next(iter(self._offers))][0] < now - _OFFER_SECONDS:
                del self._offers[oldest]

    def _read(self, sender: str, request: bytes) -> bytes:
        key, parts = msgspec.msgpack.decode(request, type=_Read)
        with self._lock:
            _, contents = self._offers.get(key, (0, {}))
        if not contents or sum(abs(length) for _, _, length in parts) > PIECE_BYTES:
            raise Delayed("link", "the files are no longer on offer")
        self._keep(key, contents)
        return b"".join(_read_part(contents.get(digest), *span) for digest, *span in parts)


class OfferedSource:
    """Reads the contents of one offer, in pieces that are as large as the link allows."""

    def __init__(self, exchange: Exchange, offer: Offer, check: Check) -> None:
        self._peer, self._room = exchange.peer, exchange.room
        self._offer = offer
        self._check = check
        self._piece_bytes = _FIRST_PIECE_BYTES

    def manifest(self) -> bytes:
        """Read the offer's manifest."""
        return self._offer.inline or b"".join(self.read([(self._offer.manifest, 0)]))

    def read(self, wanted: Sequence[tuple[Content, int]]) -> Generator[bytes, None, None]:
        """Yield each content from its offset on. Raises Delayed."""
        peer, offer = self._peer, self._offer
        asked: deque[tuple[int, list[_Part]]] = deque()
        pieces, held = self._pieces(wanted), 0
        try:
            parts = next(pieces, None)
            while parts or asked:
                while parts and held < _PIECES_PER_READER and self._room.acquire(not held):
                    held += 1
                    request = msgspec.msgpack.encode((offer.key, parts))
                    asked.append((peer.request(offer.peer, "read", request), parts))
                    parts = next(pieces, None)
                number, awaited = asked.popleft()
                data = self._await(number)
                self._room.release()
                held -= 1
                at = 0
                for _, _, length in awaited:
                    yield data[at : (at := at + length)]
        finally:
            for number, _ in asked:
                peer.forget(number)
            if held:
                self._room.release(held)

    def _await(self, number: int) -> bytes:
        began = time.monotonic()
        data = self._peer.reply_to(self._offer.peer, number, self._check)
        seconds = time.monotonic() - began
        if seconds < _QUICK_SECONDS:
            self._piece_bytes = min(2 * self._piece_bytes, PIECE_BYTES)
        elif seconds > _SLOW_SECONDS:
            self._piece_bytes = max(self._piece_bytes // 2, _FIRST_PIECE_BYTES)
        return data

    def _pieces(self, wanted: Sequence[tuple[Content, int]]) -> Iterator[list[_Part]]:
        """Cut large contents into pieces, and join small ones."""
        parts: list[_Part] = []
        room = self._piece_bytes
        for content, offset in wanted:
            while length := min(content.size - offset, room):
                parts.append((content.digest, offset, length))
                offset, room = offset + length, room - length
                if not room or len(parts) == _PARTS_PER_PIECE:
                    yield parts
                    parts, room = [], self._piece_bytes
        if parts:
            yield parts


def _read_part(place: Slice | bytes | None, offset: int, length: int) -> bytes:
    if isinstance(place, bytes):
        return place[offset : offset + length]
    if place and 0 <= offset <= offset + length <= place.size:
        data = b"".join(Slice(place.path, length, place.start + offset).pieces())
        if len(data) == length:
            return data
    raise Delayed("link", "a file changed on its way")
