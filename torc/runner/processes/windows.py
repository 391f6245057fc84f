"""Starts and reaps processes on Windows. Each job lives in a Job Object of its own."""

import ctypes
import hashlib
import os
import queue
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from ctypes import wintypes
from functools import partial
from pathlib import Path

import psutil

from torc.runner.processes.interface import Exit, HostFault, Launch

assert sys.platform == "win32"

_CREATE_SUSPENDED = 0x4
_KILL_ON_JOB_CLOSE = 0x2000
_ACCOUNTING_CLASS, _PROCESS_IDS_CLASS, _LIMITS_CLASS = 1, 3, 9
_ASSIGN_RIGHTS = 0x0101  # PROCESS_SET_QUOTA and PROCESS_TERMINATE
_SHORTAGES = {4, 8, 14, 1450, 1455}  # Handles, memory, system resources, paging file.
_TICKS_PER_SECOND = 10_000_000
_STOP_ON_FAILURE = ("if errorlevel 1 goto torc_end", "if not errorlevel 0 goto torc_end")


class _Accounting(ctypes.Structure):
    """JOBOBJECT_BASIC_ACCOUNTING_INFORMATION"""

    _fields_ = (
        ("user_time", ctypes.c_int64),
        ("kernel_time", ctypes.c_int64),
        ("period_times", ctypes.c_int64 * 2),
        ("counts", wintypes.DWORD * 4),
    )


class _Limits(ctypes.Structure):
    """JOBOBJECT_EXTENDED_LIMIT_INFORMATION"""

    _fields_ = (
        ("time_limits", ctypes.c_int64 * 2),
        ("flags", wintypes.DWORD),
        ("working_set_limits", ctypes.c_size_t * 2),
        ("process_limit", wintypes.DWORD),
        ("affinity", ctypes.c_size_t),
        ("classes", wintypes.DWORD * 2),
        ("io_counters", ctypes.c_uint64 * 6),
        ("memory_limits", ctypes.c_size_t * 2),
        ("peak_process_memory", ctypes.c_size_t),
        ("peak_job_memory", ctypes.c_size_t),
    )


class _ProcessIds(ctypes.Structure):
    """JOBOBJECT_BASIC_PROCESS_ID_LIST"""

    _fields_ = (
        ("assigned", wintypes.DWORD),
        ("listed", wintypes.DWORD),
        ("ids", ctypes.c_size_t * 1024),
    )


_kernel = ctypes.WinDLL("kernel32", use_last_error=True)
_kernel.CreateJobObjectW.restype = _kernel.OpenProcess.restype = wintypes.HANDLE


def _checked(result: int) -> wintypes.HANDLE:
    if not result:
        raise ctypes.WinError(ctypes.get_last_error())
    return wintypes.HANDLE(result)


class _JobObject:
    """Holds a process and all that it starts. They die when it is closed, or the runner dies."""

    def __init__(self, pid: int) -> None:
        self._handle = _checked(_kernel.CreateJobObjectW(None, None))
        self._set_flags(_KILL_ON_JOB_CLOSE)
        process = _checked(_kernel.OpenProcess(_ASSIGN_RIGHTS, False, pid))
        try:
            _checked(_kernel.AssignProcessToJobObject(self._handle, process))
        finally:
            _kernel.CloseHandle(process)

    def usage(self) -> tuple[float, int | None]:
        """CPU seconds and peak committed memory."""
        times, limits = _Accounting(), _Limits()
        self._query(_ACCOUNTING_CLASS, times)
        self._query(_LIMITS_CLASS, limits)
        seconds = (times.user_time + times.kernel_time) / _TICKS_PER_SECOND
        return seconds, limits.peak_job_memory or None

    def process_ids(self) -> list[int]:
        """The ids of the processes that are still in it."""
        self._query(_PROCESS_IDS_CLASS, found := _ProcessIds())
        return list(found.ids[: found.listed])

    def close(self) -> None:
        """Close the handle of the job object."""
        _kernel.TerminateJobObject(self._handle, 1)
        _kernel.CloseHandle(self._handle)

    def disown(self) -> None:
        """Let the job's processes outlive the handle."""
        self._set_flags(0)
        _kernel.CloseHandle(self._handle)

    def _query(self, kind: int, record: ctypes.Structure) -> None:
        _kernel.QueryInformationJobObject(
            self._handle, kind, ctypes.byref(record), ctypes.sizeof(record), None
        )

    def _set_flags(self, flags: int) -> None:
        limits = _Limits(flags=flags)
        _checked(
            _kernel.SetInformationJobObject(
                self._handle, _LIMITS_CLASS, ctypes.byref(limits), ctypes.sizeof(limits)
            )
        )


class WindowsProcesses:
    """Implements `Processes` with Job Objects, and a thread that waits for each job."""

    def __init__(self, temp_folder: Callable[[], str]) -> None:
        self._temp_folder = temp_folder
        self._cmd = os.environ.get("COMSPEC", "cmd.exe")
        # Holding the Popen keeps its process id from being reused before `release`.
        self._jobs: dict[int, tuple[subprocess.Popen[bytes], _JobObject]] = {}
        self._exits: queue.SimpleQueue[Exit | Callable[[], None] | None] = queue.SimpleQueue()

    def start(self, launch: Launch) -> int:
        line = self._command_line(launch)
        try:
            # Suspended, so that it starts nothing before it is inside the Job Object.
            child = subprocess.Popen(
                line,
                env=launch.env,
                cwd=launch.cwd,
                stdin=subprocess.DEVNULL if launch.stdin is None else launch.stdin,
                stdout=launch.stdout,
                stderr=launch.stderr,
                creationflags=_CREATE_SUSPENDED | subprocess.CREATE_NEW_PROCESS_GROUP,
            )
        except OSError as error:
            if error.winerror in _SHORTAGES:
                raise HostFault(f"cannot start processes: {error}") from error
            raise
        try:
            job = _JobObject(child.pid)
            psutil.Process(child.pid).resume()
        except (OSError, psutil.Error) as error:
            child.kill()
            raise HostFault(f"cannot put a process in a Job Object: {error}") from error
        self._jobs[child.pid] = child, job
        threading.Thread(target=self._reap, args=(child, job), daemon=True).start()
        return child.pid

    def wait(self, timeout: float) -> list[Exit]:
        try:
            news = [self._exits.get(timeout=timeout)]
        except queue.Empty:
            return []
        news += [self._exits.get() for _ in range(self._exits.qsize())]
        for deliver in news:
            if callable(deliver):
                deliver()
        return [exit for exit in news if isinstance(exit, Exit)]

    def read(self, pipe: int, receive: Callable[[bytes], None]) -> None:
        def pass_on() -> None:
            with suppress(OSError), open(pipe, "rb", buffering=0) as stream:
                while data := stream.read(8192):
                    self._exits.put(partial(receive, data))

        threading.Thread(target=pass_on, daemon=True).start()

    def wake(self) -> None:
        self._exits.put(None)

    def leftovers(self, pid: int, seconds: float) -> list[int]:
        return [other for other in self._jobs[pid][1].process_ids() if other != pid]

    def maybe_detached(self, pid: int, seconds: float) -> list[int]:
        return []  # Nothing can leave a Job Object.

    def release(self, pid: int) -> None:
        self._jobs.pop(pid)[1].close()

    def disown(self, pid: int) -> None:
        self._jobs.pop(pid)[1].disown()

    def close(self) -> None:
        for pid in list(self._jobs):
            self.release(pid)

    def _command_line(self, launch: Launch) -> str | list[str]:
        if launch.shell:
            return [launch.shell, "-c", launch.command]
        command = launch.command.strip()
        if "\n" in command:
            command = f'"{self._batch_file(command, launch.strict)}"'
        # With /S, cmd strips exactly the outer quotes and leaves the user's alone.
        return f'"{self._cmd}" /D /S /C "{command}"'

    def _batch_file(self, script: str, strict: bool) -> Path:
        """Save several lines as a batch file, since `cmd /C` would drop all but the first."""
        lines = ["@echo off", "chcp 65001 >nul"]
        for line in script.splitlines():
            lines += [line, *_STOP_ON_FAILURE] if strict and not line.endswith("^") else [line]
        lines += [":torc_end", "exit /b %ERRORLEVEL%", ""]
        text = "\r\n".join(lines).encode()
        path = Path(self._temp_folder(), f"{hashlib.sha256(text).hexdigest()[:24]}.cmd")
        try:
            if not path.exists():
                path.write_bytes(text)
        except OSError as error:
            raise HostFault(f"cannot write a batch file: {error}") from error
        return path

    def _reap(self, child: subprocess.Popen[bytes], job: _JobObject) -> None:
        code = ctypes.c_int32(child.wait()).value  # Signed, as %ERRORLEVEL% shows it.
        self._exits.put(Exit(child.pid, code, *job.usage()))
