"""Tells the watchdog, through shared memory, what is running and until when it may.

The watchdog reads it only when it has to act, so starting a job costs no message and no wake-up.
"""

import math
import mmap
import os
import struct
import threading
from typing import NamedTuple

TOKEN_VARIABLE = "TORC_ATTEMPT_TOKEN"

FILE = "process_table"
_DEADLINE = struct.Struct("d")
_ENTRY = struct.Struct("q?119p")
_PID = struct.Struct("q")
_VACANT = bytes(_ENTRY.size)


class Entry(NamedTuple):
    """One attempt in the table. Its `pid` is 0 until its process has started."""

    pid: int
    suspendable: bool
    token: str


class ProcessTable:
    """Writes the table, in the runner."""

    def __init__(self, temp_folder: str) -> None:
        self._file = open(os.path.join(temp_folder, FILE), "w+b", buffering=0)  # noqa: SIM115
        self._file.write(_DEADLINE.pack(math.inf))
        self._free: list[int] = []
        self._adding = threading.Lock()
        self._grow()

    def set_deadline(self, deadline: float) -> None:
        """Set when, on the monotonic clock, the watchdog is to suspend the jobs."""
        # Not pack_into, which clears its target first: the watchdog could read that zero.
        self._memory[: _DEADLINE.size] = _DEADLINE.pack(deadline)

    def add(self, token: str, suspendable: bool) -> int:
        """List an attempt before its process starts, and return its offset."""
        with self._adding:
            if not self._free:
                self._grow()
            offset = self._free.pop()
        self._memory[offset : offset + _ENTRY.size] = _ENTRY.pack(0, suspendable, token.encode())
        return offset

    def set_pid(self, offset: int, pid: int) -> None:
        """Record the first process of the attempt at this offset."""
        _PID.pack_into(self._memory, offset, pid)

    def remove(self, offset: int) -> None:
        """Take the attempt at this offset off the table."""
        self._memory[offset : offset + _ENTRY.size] = _VACANT
        self._free.append(offset)

    def close(self) -> None:
        """Unmap and close the table's file."""
        self._memory.close()
        self._file.close()

    def _grow(self) -> None:
        start = self._file.tell()
        self._file.write(_VACANT * 256)
        self._memory = mmap.mmap(self._file.fileno(), 0)
        self._free += range(start, len(self._memory), _ENTRY.size)


class ProcessTableView:
    """Reads the table, in the watchdog."""

    def __init__(self, path: str) -> None:
        self._fd = os.open(path, os.O_RDONLY)

    def deadline(self) -> float:
        """When, on the monotonic clock, the jobs are to be suspended."""
        deadline: float = _DEADLINE.unpack_from(self._content())[0]
        return deadline

    def entries(self) -> list[Entry]:
        """The attempts that the runner has now."""
        rows = _ENTRY.iter_unpack(self._content()[_DEADLINE.size :])
        return [
            Entry(pid, suspendable, token.decode()) for pid, suspendable, token in rows if token
        ]

    def close(self) -> None:
        """Close the table's file."""
        os.close(self._fd)

    def _content(self) -> bytes:
        with mmap.mmap(self._fd, 0, access=mmap.ACCESS_READ) as memory:
            return memory[:]
