"""Keeps the files of large arguments for as long as calls need them."""

import os
from collections.abc import Iterable
from contextlib import suppress

from torc.runner.workers.values import Pieces
from torc.util.used_files import UsedFiles


class ValueFiles:
    """The large values of one executor. Files are named by their paths from `folder`."""

    def __init__(self, folder: str, values: str) -> None:
        """`folder` is the workflow's, and `values` the executor's own place in it."""
        self.folder = folder
        self.values = values
        self._used = UsedFiles()

    def add(self, pickle: Pieces) -> str:
        """Save a pickle unless the same is there already, and return its file. Release it later."""
        from torc.files.digests import Hasher

        hasher = Hasher()
        for piece in pickle.pieces:
            hasher.update(piece)
        file = f"{self.values}/{hasher.digest().hex()}"
        self._used.use([path := os.path.join(self.folder, file)])
        try:
            if not os.path.exists(path):
                pickle.save(path)
        except BaseException:
            self._used.release([path])
            raise
        return file

    def release(self, files: Iterable[str]) -> None:
        """Say that a call no longer needs these files."""
        self._used.release(os.path.join(self.folder, file) for file in files)

    def tidy(self, *, at_once: bool = False) -> None:
        """Remove the files that no call has needed for a while or, `at_once`, needs now."""
        self._used.tidy(at_once=at_once)
        if at_once:
            with suppress(OSError):
                os.rmdir(os.path.join(self.folder, self.values))

    def remove(self, file: str) -> None:
        """Remove the file of a result, if it is one of this executor's."""
        if os.path.dirname(file) == self.values:
            with suppress(OSError):
                os.unlink(os.path.join(self.folder, file))
