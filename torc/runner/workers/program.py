"""Runs a worker, the program that makes the calls which its runner sends, one at a time.

It reads requests on its standard input and replies on its standard output, and gives the calls
others in their place. It ends, with all that it has started, when its input does.
"""

import atexit
import os
import pickle
import signal
import sys
import threading
import time
from collections.abc import Callable
from functools import lru_cache
from typing import Any, BinaryIO

import msgspec

from torc.model.calls import Pickled, python_version
from torc.runner.workers import values
from torc.runner.workers.imports import import_from
from torc.runner.workers.messages import GREETING, LENGTH, Opening, Reply, Request, framed

ONCE_FLAG = "--once"

_LEAVING_SECONDS = 2
_APPEND = os.O_WRONLY | os.O_APPEND | getattr(os, "O_BINARY", 0)

_Paths = tuple[str | None, str | None]

_shared_function: Callable[[bytes], Any] = lru_cache(256)(pickle.loads)


def main(*flags: str) -> None:
    """Serve until the input ends. With `--once`, the runner looks after what a call left."""
    requests, replies = open(os.dup(0), "rb"), open(os.dup(1), "wb")  # noqa: SIM115
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    if ONCE_FLAG not in flags:
        atexit.register(_end_all, os.getpid())  # The first to be registered runs last.
    replies.write(GREETING)
    replies.flush()
    if not (opening := _read(requests)):
        return
    worker = _Worker(msgspec.msgpack.decode(opening, type=Opening))
    decode = msgspec.msgpack.Decoder(Request).decode
    try:
        while request := _read(requests):
            replies.write(framed(worker.serve(decode(request))))
            replies.flush()
    finally:
        if ONCE_FLAG not in flags:  # Python would wait for ever for a thread that a call left.
            timer = threading.Timer(_LEAVING_SECONDS, _end_all, [os.getpid()])
            timer.daemon = True
            timer.start()


def _read(requests: BinaryIO) -> bytes:
    """Return the next message, or nothing if the input ends before it is whole."""
    if len(head := requests.read(LENGTH.size)) < LENGTH.size:
        return b""
    [length] = LENGTH.unpack(head)
    content = requests.read(length)
    return content[:-1] if len(content) == length else b""


def _end_all(pid: int) -> None:
    if os.getpid() == pid:
        if sys.platform != "win32":
            os.killpg(0, signal.SIGKILL)
        os._exit(0)  # On Windows, the runner then closes the Job Object.


class _Worker:
    def __init__(self, opening: Opening) -> None:
        self._python, self._workdir = opening.python, opening.workdir
        self._folder = values.References.folder = opening.folder
        self._pid = os.getpid()
        self._function = b""
        self._refusal = ""
        if self._python.version not in ("", python_version()):
            self._refusal = (
                f"torc: this call was submitted from {self._python.version}, but its runner has "
                f"{python_version()} at {sys.executable}; start the runner with the same version"
            )
        import_from([os.path.normpath(os.path.join(self._folder, f)) for f in self._python.path])

    def serve(self, request: Request) -> Reply:
        """Make one call."""
        if request.logs:
            _print_to(request.logs, request.renamed_logs)
        if request.function is not None:
            self._function = request.function
        if self._refusal:
            print(self._refusal, file=sys.stderr)
            code, value = 1, None
        else:
            code, value = self._call(request)
        if os.getpid() != self._pid:  # The call forked, and its child has returned.
            os._exit(code)
        if request.closes_logs:
            _print_to((None, None))
        has_printed = bool(os.lseek(1, 0, os.SEEK_END) or os.lseek(2, 0, os.SEEK_END))
        return Reply(code, value, time.process_time(), has_printed)

    def _call(self, request: Request) -> tuple[int, Pickled | None]:
        environment = os.environ
        for name, text in request.variables.items():
            environment[name] = text
        file = f"{self._python.values}/{request.variables['TORC_ATTEMPT_TOKEN']}"
        values.References.inputs = request.inputs
        try:
            os.chdir(self._workdir)  # The call before may have left it.
            args, keywords, *own = pickle.loads(request.data) if request.data else ((), {})
            function = own[0] if own else _shared_function(self._function)
            result = function(*args, **keywords)
            return 0, values.dump(result, self._folder, file) if self._python.values else None
        except BaseException as error:
            if isinstance(error, SystemExit) and not self._python.values:
                return _exit_code(error), None
            raised, code = values.Raised(error), 1
            if isinstance(error, values.ReportedFailure):
                code = error.code
            else:
                os.write(2, raised.text.encode(errors="backslashreplace"))
            return code, values.dump(raised, self._folder, file) if self._python.values else None


def _exit_code(request: SystemExit) -> int:
    """End a call that nobody takes an exception from as Python would end a program."""
    if isinstance(request.code, int | None):
        return (request.code or 0) % 256
    print(request.code, file=sys.stderr)
    return 1


def _print_to(paths: _Paths, renamed: _Paths | None = None) -> None:
    for stream, path in enumerate(paths, 1):
        try:
            descriptor = os.open(path or os.devnull, _APPEND)
        except FileNotFoundError:
            path = renamed[stream - 1] if renamed else path
            descriptor = os.open(path or os.devnull, _APPEND | os.O_CREAT, 0o666)
        os.dup2(descriptor, stream)
        os.close(descriptor)


if __name__ == "__main__":
    main(*sys.argv[1:])
