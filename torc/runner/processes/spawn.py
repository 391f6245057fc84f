"""Starts a program in a session of its own, in any folder, on any build of Python.

`os.posix_spawn` cannot change the folder, and conda's builds cannot start a session with it. So the
C library's function is called directly where it can do both, and the slower `Popen` elsewhere.
"""

import ctypes
import os
import signal
import subprocess
import sys
import threading
import weakref
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import lru_cache, partial
from itertools import compress
from operator import is_not

from torc.runner.processes.interface import Launch, NoPermit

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
    """Starts processes by calling the C library's `posix_spawn` directly."""

    def __init__(self, libc: ctypes.CDLL, stdin: int) -> None:
        self._libc = libc
        self._stdin = stdin
        # Jobs that follow each other get the same few descriptors for their logs.
        self._actions = lru_cache(16)(partial(_FileActions, libc, _inheritable_descriptors()))
        self._environment = _Environment()
        self._attributes = attributes = _OpaqueStruct()
        libc.posix_spawnattr_init(attributes)
        libc.posix_spawnattr_setsigdefault(attributes, _OpaqueStruct(*[2**64 - 1] * 64))
        libc.posix_spawnattr_setsigmask(attributes, _OpaqueStruct())
        flags = _SET_SIGNAL_DEFAULTS | _SET_SIGNAL_MASK | _SET_SESSION
        libc.posix_spawnattr_setflags(attributes, flags)

    def __call__(self, program: str, words: list[str], launch: Launch) -> int:
        stdin = self._stdin if launch.stdin is None else launch.stdin
        actions = self._actions(launch.stdout, launch.stderr, stdin, launch.cwd, launch.permit)
        path, *arguments = _encoded([program, *words])
        argv, envp, pid = _c_strings(arguments), self._environment.of(launch.env), ctypes.c_int()
        error = self._libc.posix_spawn(
            ctypes.byref(pid), path, actions.struct, self._attributes, argv, envp
        )
        if error and launch.permit and not os.path.exists(launch.permit):
            raise NoPermit
        if error:
            is_folders_fault = launch.cwd and not os.access(launch.cwd + "/.", os.X_OK)
            raise OSError(error, os.strerror(error), launch.cwd if is_folders_fault else program)
        return pid.value


class _FileActions:
    """What a child does before its program starts: take its streams, and change its folder."""

    def __init__(
        self,
        libc: ctypes.CDLL,
        closed: list[int],
        stdout: int,
        stderr: int,
        stdin: int,
        folder: str | None,
        permit: str | None,
    ) -> None:
        self.struct = actions = _OpaqueStruct()
        libc.posix_spawn_file_actions_init(actions)
        weakref.finalize(self, libc.posix_spawn_file_actions_destroy, actions)
        error = 0
        for source, target in ((stdout, 1), (stderr, 2)):
            error = error or libc.posix_spawn_file_actions_adddup2(actions, source, target)
        if permit and stdin:  # As descriptor 0, which `stdin` then replaces.
            [path] = _encoded([permit])
            error = error or libc.posix_spawn_file_actions_addopen(actions, 0, path, os.O_RDONLY, 0)
        error = error or libc.posix_spawn_file_actions_adddup2(actions, stdin, 0)
        for fd in closed:
            libc.posix_spawn_file_actions_addclose(actions, fd)
        if folder:
            error = error or libc.posix_spawn_file_actions_addchdir_np(actions, *_encoded([folder]))
        if error:
            raise OSError(error, os.strerror(error))


class _Environment(threading.local):
    """Converts environments to C. Only the values that differ from the last one's are encoded."""

    def __init__(self) -> None:
        self._names: list[str] = []
        self._values: list[str] = []
        self._array = _c_strings([])

    def of(self, env: dict[str, str]) -> "ctypes.Array[ctypes.c_char_p]":
        """The array for an environment, which holds until this thread's next call."""
        names, values = list(env), list(env.values())
        if names != self._names:
            self._array = _c_strings(_encoded(list(map("=".join, env.items()))))
        elif changed := list(compress(range(len(names)), map(is_not, values, self._values))):
            array, entries = self._array, _encoded([f"{names[at]}={values[at]}" for at in changed])
            for at, entry in zip(changed, entries, strict=True):
                array[at] = entry
        self._names, self._values = names, values
        return self._array


class _PopenSpawn:
    """Starts processes with `subprocess`, where the C library cannot be used."""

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


def _encoded(texts: list[str]) -> list[bytes]:
    """Encode texts for C. Doing so for all in one call is much the fastest way."""
    encoded = os.fsencode("\0".join(texts)).split(b"\0") if texts else []
    if len(encoded) != len(texts):
        raise ValueError("embedded null byte")
    return encoded


def _c_strings(encoded: list[bytes]) -> "ctypes.Array[ctypes.c_char_p]":
    """An array that ends with NULL."""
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
