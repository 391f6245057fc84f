"""Tells the reasons for which files wait from those for which they can never travel."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager

from torc.model.errors import BrokerError, TorcError
from torc.model.transfers import Obstacle

_BAD_NAME = (errno.ENAMETOOLONG, errno.EINVAL, errno.EILSEQ, errno.ELOOP)


class CannotTravel(TorcError):
    """A file cannot travel, and trying again will not help."""


class Delayed(TorcError):
    """A file cannot travel now."""

    def __init__(self, obstacle: Obstacle, detail: str) -> None:
        super().__init__(detail)
        self.obstacle = obstacle


@contextmanager
def transfer_errors(host: str) -> Iterator[None]:
    """Turn the errors of the broker, and of the disks of `host`, into the two above."""
    try:
        yield
    except BrokerError as error:
        raise Delayed("link", str(error)) from None
    except OSError as error:
        path = error.filename2 or error.filename
        text = f"{error.strerror or error} on {host}" + (f": {path}" if path else "")
        if error.errno in _BAD_NAME:
            raise CannotTravel(text) from None
        is_full = error.errno in (errno.ENOSPC, errno.EDQUOT)
        raise Delayed("disk_full" if is_full else "error", text) from None
