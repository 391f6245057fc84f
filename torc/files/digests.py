"""Computes the digests by which torc knows the contents of files and folders."""

import os
import stat
from collections.abc import Callable, Iterable, Iterator

from blake3 import blake3

DIGEST_BYTES = 16

_READ_BYTES = 1 << 20
_OPEN_FLAGS = os.O_RDONLY | getattr(os, "O_BINARY", 0)

LeftOut = Callable[[str], bool]
"""Says of a path inside a folder whether it is to be passed over, with all that is below it."""


class Hasher:
    """Computes the digest of bytes that come in pieces."""

    def __init__(self) -> None:
        self._state = blake3()

    def update(self, piece: bytes) -> None:
        """Add the next piece."""
        self._state.update(piece)

    def digest(self) -> bytes:
        """Return the digest of all the pieces so far."""
        return self._state.digest(DIGEST_BYTES)


def digest_of_bytes(content: bytes) -> bytes:
    """Return the digest that a file with this content has."""
    return blake3(content).digest(DIGEST_BYTES)


def digest_of_file(path: str) -> bytes:
    """Read a regular file whole, and return its digest. Raises OSError."""
    hasher, descriptor = Hasher(), os.open(path, _OPEN_FLAGS)
    try:
        while piece := os.read(descriptor, _READ_BYTES):
            hasher.update(piece)
    finally:
        os.close(descriptor)
    return hasher.digest()


def digest_of_folder(files: Iterable[tuple[str, bytes]]) -> bytes:
    """Return a folder's digest, given the name that `files_in` gives each file, and its digest."""
    hasher = Hasher()
    hasher.update(b"\0folder\0")
    for name, digest in sorted(files):
        hasher.update(name.encode(errors="surrogateescape") + b"\0" + digest)
    return hasher.digest()


def files_in(
    folder: str, left_out: LeftOut | None = None
) -> Iterator[tuple[str, str, os.stat_result]]:
    """List the regular files at any depth of a folder: name from it with `/`, path and status.

    Links are followed, except one that leads back to a folder above it. Raises OSError.
    """
    pending = [("", folder, frozenset([_identity(os.stat(folder))]))]
    while pending:
        prefix, current, above = pending.pop()
        for name in os.listdir(current):
            path = os.path.join(current, name)
            if left_out and left_out(path):
                continue
            try:
                status = os.stat(path)
            except OSError:
                if os.path.islink(path) or not os.path.lexists(path):
                    continue  # A link to nothing, or a file that has gone since the listing.
                raise
            if stat.S_ISREG(status.st_mode):
                yield prefix + name, path, status
            elif stat.S_ISDIR(status.st_mode) and _identity(status) not in above:
                pending.append((f"{prefix}{name}/", path, above | {_identity(status)}))


def _identity(status: os.stat_result) -> tuple[int, int]:
    return status.st_dev, status.st_ino
