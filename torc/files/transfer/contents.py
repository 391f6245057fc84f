"""Names content by its digest, and receives it into a folder, checked and resumable."""

import errno
import os
import shutil
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from typing import NamedTuple, Protocol

from torc.files.digests import Hasher
from torc.files.transfer.errors import Delayed

PIECE_BYTES = 1 << 20

Check = Callable[[], None]
"""Is called now and then during a transfer, and raises an error to end it."""


class Content(NamedTuple):
    """The bytes of a file, wherever they are."""

    digest: bytes
    size: int


class Slice(NamedTuple):
    """Where some content lies on this machine."""

    path: str
    size: int
    start: int = 0

    def pieces(self) -> Iterator[bytes]:
        """Yield its bytes. There are fewer if the file has shrunk."""
        with open(self.path, "rb", buffering=0) as file:
            left = self.size
            file.seek(self.start)
            while left and (piece := file.read(min(left, PIECE_BYTES))):
                left -= len(piece)
                yield piece

    def content(self) -> Content:
        """Read it, and return the name of its content."""
        hasher = Hasher()
        for piece in self.pieces():
            hasher.update(piece)
        return Content(hasher.digest(), self.size)


class Source(Protocol):
    """Somewhere that content can be read from."""

    def read(self, wanted: Sequence[tuple[Content, int]]) -> Generator[bytes, None, None]:
        """Yield each content from its offset to its end, in pieces that never span two."""


def path_in(folder: str, content: Content) -> str:
    """Return where `receive` puts a content."""
    return os.path.join(folder, content.digest.hex())


def receive(source: Source, contents: Iterable[Content], folder: str, check: Check) -> None:
    """Put contents into a folder, each under its digest. Raises Delayed or OSError.

    What an earlier call left in the folder is not read from the source again.
    """
    wanted = [(content, _size_so_far(folder, content)) for content in contents]
    needed = sum(content.size - offset for content, offset in wanted)
    if needed > PIECE_BYTES and needed > shutil.disk_usage(folder).free:
        raise OSError(errno.ENOSPC, f"No room for {needed:,} bytes")
    with closing(source.read(wanted)) as pieces:
        for content, offset in wanted:
            path, hasher = path_in(folder, content), Hasher()
            for piece in Slice(path, offset).pieces() if offset else ():
                hasher.update(piece)
            with open(path, "ab" if offset else "wb") as file:
                while offset < content.size and (piece := next(pieces, b"")):
                    check()
                    hasher.update(piece)
                    offset += file.write(piece)
            if hasher.digest() != content.digest:
                os.unlink(path)
                raise Delayed("link", "a file changed or was damaged on its way")


def _size_so_far(folder: str, content: Content) -> int:
    try:
        size = os.stat(path_in(folder, content)).st_size
    except FileNotFoundError:
        return 0
    return size if size <= content.size else 0
