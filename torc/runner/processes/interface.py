"""What the runner needs from the operating system's processes."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Protocol

from torc.model.errors import TorcError
from torc.runner.processes.direct_start import DirectStart


@dataclass(slots=True)
class Launch:
    command: str
    env: dict[str, str]
    cwd: str | None
    """None is the runner's own."""
    stdout: int
    stderr: int
    shell: str | None = None
    """None is the platform's."""
    prefix: Sequence[str] = ()
    """A program that starts the shell, such as srun."""
    direct: DirectStart | None = None


class Exit(NamedTuple):
    pid: int
    code: int
    cpu_seconds: float
    peak_memory_bytes: int | None


class HostFault(TorcError):
    """This machine cannot run jobs for now. It is not the job's fault."""


class Processes(Protocol):
    def start(self, launch: Launch) -> int:
        """Start a process and return its id. Raises HostFault, or OSError for a bad launch."""

    def wait(self, timeout: float) -> list[Exit]:
        """Block until a process exits, `wake` is called or the time is up."""

    def wake(self) -> None:
        """Safe from any thread and from a signal handler."""

    def release(self, pid: int) -> None:
        """Kill what a process that has exited left behind."""

    def disown(self, pid: int) -> None:
        """Leave running what a process that has exited left behind."""

    def close(self) -> None: ...


def platform_processes(scratch: str) -> Processes:
    if sys.platform == "win32":
        from torc.runner.processes.windows import WindowsProcesses

        return WindowsProcesses(Path(scratch))
    from torc.runner.processes.posix import PosixProcesses

    return PosixProcesses(scratch)
