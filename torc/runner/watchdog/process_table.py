"""The memory that a runner shares with its watchdog: what is running, and until when it may.

The watchdog reads it only when it has to act, so starting a job costs no message and no wake-up.
"""

import math
import mmap
import os
import struct
import threading
from typing import NamedTuple

TOKEN_VARIABLE = "TORC_ATTEMPT_TOKEN"

_FILE = "process_table"
_DEADLINE = struct.Struct("d")
_ENTRY = struct.Struct("q?119p")
_PID = struct.Struct("q")
_VACANT = bytes(_ENTRY.size)


class Entry(NamedTuple):
    pid: int
    suspendable: bool
    token: str


class ProcessTable:
    """The runner's side."""

    def __init__(self, scratch: str) -> None:
        self._file = open(os.path.join(scratch, _FILE), "w+b", buffering=0)  # noqa: SIM115
        self._file.write(_DEADLINE.pack(math.inf))
        self._free: list[int] = []
        self._adding = threading.Lock()
        self._grow()

    def set_deadline(self, deadline: float) -> None:
        """When, on the monotonic clock, the watchdog is to suspend the jobs."""
        # Not pack_into, which clears its target first: the watchdog could read that zero.
        self._memory[: _DEADLINE.size] = _DEADLINE.pack(deadline)

    def add(self, token: str, suspendable: bool) -> int:
        """List an attempt before its process starts, and return its place."""
        with self._adding:
            if not self._free:
                self._grow()
            place = self._free.pop()
        self._memory[place : place + _ENTRY.size] = _ENTRY.pack(0, suspendable, token.encode())
        return place

    def set_pid(self, place: int, pid: int) -> None:
        _PID.pack_into(self._memory, place, pid)

    def remove(self, place: int) -> None:
        self._memory[place : place + _ENTRY.size] = _VACANT
        self._free.append(place)

    def close(self) -> None:
        self._memory.close()
        self._file.close()

    def _grow(self) -> None:
        start = self._file.tell()
        self._file.write(_VACANT * 256)
        self._memory = mmap.mmap(self._file.fileno(), 0)
        self._free += range(start, len(self._memory), _ENTRY.size)


class ProcessTableView:
    """The watchdog's side. It holds the file open, in case old temporary files are cleaned."""

    def __init__(self, scratch: str) -> None:
        self._fd = os.open(os.path.join(scratch, _FILE), os.O_RDONLY)

    def deadline(self) -> float:
        deadline: float = _DEADLINE.unpack_from(self._content())[0]
        return deadline

    def entries(self) -> list[Entry]:
        rows = _ENTRY.iter_unpack(self._content()[_DEADLINE.size :])
        return [
            Entry(pid, suspendable, token.decode()) for pid, suspendable, token in rows if token
        ]

    def close(self) -> None:
        os.close(self._fd)

    def _content(self) -> bytes:
        with mmap.mmap(self._fd, 0, access=mmap.ACCESS_READ) as memory:
            return memory[:]
