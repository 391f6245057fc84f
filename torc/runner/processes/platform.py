"""Chooses the implementation of `Processes` for this operating system."""

import sys
from collections.abc import Callable

from torc.runner.processes.interface import Processes


def platform_processes(temp_folder: Callable[[], str]) -> Processes:
    """Return the implementation for this system. `temp_folder` returns a folder for its files."""
    if sys.platform == "win32":
        from torc.runner.processes.windows import WindowsProcesses

        return WindowsProcesses(temp_folder)
    from torc.runner.processes.posix import PosixProcesses

    return PosixProcesses(temp_folder)
