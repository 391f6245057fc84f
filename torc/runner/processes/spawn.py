"""Starts a program in a session of its own, in any folder, on any build of Python.

`os.posix_spawn` cannot change the folder, and conda's builds cannot start a session with it. So the
C library's function is called directly where it can do both, and the slower `Popen` elsewhere.
"""

import ctypes
import os
import signal
import subprocess
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial

from torc.runner.processes.interface import Launch

Spawn = Callable[[str, list[str], Launch], int]
"""Takes a program, its arguments and the rest of the launch. Returns the process id."""

_SET_SIGNAL_DEFAULTS, _SET_SIGNAL_MASK, _SET_SESSION = 0x04, 0x08, 0x80
_OpaqueStruct = ctypes.c_uint64 * 64
"""More room than glibc or musl needs for any of posix_spawn's structures."""


def best_spawn(stdin: int) -> Spawn:
    """The fastest way to start programs here. They read `stdin`, and ignore no signal."""
    if sys.platform == "linux":
        libc = ctypes.CDLL(None)
        if hasattr(libc, "posix_spawn_file_actions_addchdir_np"):  # Since glibc 2.29.
            return _LibcSpawn(libc, stdin)
    return _PopenSpawn(stdin)


class _LibcSpawn:
    def __init__(self, libc: ctypes.CDLL, stdin: int) -> None:
        self._libc = libc
        self._stdin = stdin
        self._inherited = _inheritable_descriptors()
        self._attributes = attributes = _OpaqueStruct()
        libc.posix_spawnattr_init(attributes)
        libc.posix_spawnattr_setsigdefault(attributes, _OpaqueStruct(*[2**64 - 1] * 64))
        libc.posix_spawnattr_setsigmask(attributes, _OpaqueStruct())
        flags = _SET_SIGNAL_DEFAULTS | _SET_SIGNAL_MASK | _SET_SESSION
        libc.posix_spawnattr_setflags(attributes, flags)

    def __call__(self, program: str, words: list[str], launch: Launch) -> int:
        libc, actions, pid = self._libc, _OpaqueStruct(), ctypes.c_int()
        argv, envp = _c_strings(words), _c_strings(list(map("=".join, launch.env.items())))
        path, folder = _c_strings([program, launch.cwd or ""])[:2]
        libc.posix_spawn_file_actions_init(actions)
        error = 0
        stdin = self._stdin if launch.stdin is None else launch.stdin
        for source, target in ((launch.stdout, 1), (launch.stderr, 2), (stdin, 0)):
            error = error or libc.posix_spawn_file_actions_adddup2(actions, source, target)
        for fd in self._inherited:
            libc.posix_spawn_file_actions_addclose(actions, fd)
        if folder:
            error = error or libc.posix_spawn_file_actions_addchdir_np(actions, folder)
        error = error or libc.posix_spawn(
            ctypes.byref(pid), path, actions, self._attributes, argv, envp
        )
        libc.posix_spawn_file_actions_destroy(actions)
        if error:
            is_folders_fault = folder and not os.access(folder + b"/.", os.X_OK)
            raise OSError(error, os.strerror(error), launch.cwd if is_folders_fault else program)
        return pid.value


class _PopenSpawn:
    def __init__(self, stdin: int) -> None:
        self._stdin = stdin
        # Popen restores the two signals that Python ignores, but not the SIGHUP that nohup does.
        others = signal.valid_signals() - {signal.SIGPIPE, signal.SIGXFSZ}
        ignored = [number for number in others if signal.getsignal(number) == signal.SIG_IGN]
        self._before_exec = partial(_restore_defaults, ignored) if ignored else None

    def __call__(self, program: str, words: list[str], launch: Launch) -> int:
        child = subprocess.Popen(
            words,
            executable=program,
            env=launch.env,
            cwd=launch.cwd,
            stdin=self._stdin if launch.stdin is None else launch.stdin,
            stdout=launch.stdout,
            stderr=launch.stderr,
            start_new_session=True,
            preexec_fn=self._before_exec,
        )
        child.returncode = 0  # Or Popen would reap it, and its resource usage would be lost.
        return child.pid


def _restore_defaults(signals: Iterable[int]) -> None:
    for number in signals:
        signal.signal(number, signal.SIG_DFL)


def _c_strings(texts: list[str]) -> "ctypes.Array[ctypes.c_char_p]":
    """An array that ends with NULL. Encoding all the texts in one call is much the fastest way."""
    encoded = os.fsencode("\0".join(texts)).split(b"\0")
    if len(encoded) != len(texts):
        raise ValueError("embedded null byte")
    array = (ctypes.c_char_p * (len(encoded) + 1))()
    array[:-1] = encoded  # type: ignore[assignment]
    return array


def _inheritable_descriptors() -> list[int]:
    """What the runner was itself given beyond the standard three. Jobs must not hold them open."""
    found = []
    for fd in map(int, os.listdir("/dev/fd")):
        with suppress(OSError):
            if fd > 2 and os.get_inheritable(fd):
                found.append(fd)
    return found
