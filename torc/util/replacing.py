"""Replaces files whole, so that no reader sees half of one and a full disk costs no old one."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

_PRIVATE = 0o600


def write_private(path: str | os.PathLike[str], content: bytes) -> None:
    """Replace a file with one that only its owner can read."""
    with replacement(path) as file:
        file.write(content)


@contextmanager
def replacement(
    path: str | os.PathLike[str], mode: int = _PRIVATE, *, durable: bool = True
) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once it is whole and, if `durable`, on the disk.

    The umask applies to `mode`.
    """
    draft = os.path.join(os.path.dirname(path), f".{os.urandom(8).hex()}")
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            yield file
            if durable:
                file.flush()
                os.fsync(file.fileno())
        os.replace(draft, path)
    except BaseException as error:
        with suppress(OSError):
            os.unlink(draft)
        if isinstance(error, OSError) and error.filename == draft:
            error.filename = os.fspath(path)
        raise
