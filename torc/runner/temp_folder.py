"""Keeps the runner's private temporary folder, which a cleaner may remove at any time."""

import os
import sys
import tempfile

from torc.runner.processes.interface import HostFault


class TempFolder:
    """Holds the process table, the journal, long commands, change counts and packed output.

    The runner and its watchdog keep open the files that they cannot do without, and whoever writes
    a new one calls `ensure` first.
    """

    def __init__(self) -> None:
        self.path = tempfile.mkdtemp(prefix="torc-runner-")

    def ensure(self) -> str:
        """Make the folder again if it is gone, and return its path. Raises HostFault."""
        try:
            os.makedirs(self.path, mode=0o700, exist_ok=True)
            found = os.lstat(self.path)
        except OSError as error:
            raise HostFault(f"cannot make the folder {self.path}: {error.strerror}") from error
        if sys.platform != "win32" and found.st_uid != os.geteuid():
            raise HostFault(f"another user has taken the temporary folder {self.path}")
        return self.path
