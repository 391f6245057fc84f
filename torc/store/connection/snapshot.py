"""Downloads a snapshot of a Redis server as a replica would, so it works from any machine."""

from collections.abc import Iterator
from io import BufferedReader
from typing import Any

from torc.model.errors import BrokerError, BrokerUnavailable
from torc.store.connection.endpoints import Endpoint
from torc.store.connection.sockets import close, open_beside

_PIECE_BYTES = 1 << 20


def read_snapshot(endpoint: Endpoint, key: str) -> Iterator[bytes]:
    """Yield the pieces of an RDB file with all the data of the server that has `key`."""
    connection: Any = endpoint.connect(key)
    close(connection)
    login = [connection.username or "default", connection.password]
    requests = [("AUTH", *login)] if any([connection.username, connection.password]) else []
    requests += [("REPLCONF", "capa", "eof", "rdb-only", 1), ("SYNC",)]
    try:
        with open_beside(connection) as channel, channel.makefile("rb") as replies:
            for request in requests:
                channel.sendall(b"".join(connection.pack_command(*request)))
                # The server sends empty lines while it prepares the snapshot.
                while (reply := replies.readline()) == b"\n":
                    pass
                if reply.startswith(b"-"):
                    raise BrokerError(
                        f"the broker at {endpoint.display} gives no snapshot, for which the user "
                        f"needs REPLCONF and SYNC: {reply[1:].decode(errors='replace').strip()}"
                    )
            yield from _payload(replies, reply.strip())
    except OSError as error:
        raise BrokerUnavailable(
            f"the snapshot from the broker at {endpoint.display} broke off: {error}"
        ) from None


def _payload(replies: BufferedReader, header: bytes) -> Iterator[bytes]:
    """The header gives either the length, or a random mark that follows the last byte."""
    if header.startswith(b"$EOF:"):
        mark, unsent = header.removeprefix(b"$EOF:"), b""
        while unsent != mark:
            received = unsent + _piece(replies, _PIECE_BYTES)
            yield received[: -len(mark)]
            unsent = received[-len(mark) :]
    elif header.startswith(b"$"):
        left = int(header[1:])
        while left:
            yield (piece := _piece(replies, min(left, _PIECE_BYTES)))
            left -= len(piece)
    else:
        raise ConnectionError("the server closed the connection")


def _piece(replies: BufferedReader, most: int) -> bytes:
    if piece := replies.read1(most):
        return piece
    raise ConnectionError("the server closed the connection")
