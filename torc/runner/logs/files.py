"""The files that jobs write their output to."""

import os
import shutil
import tempfile
from contextlib import suppress

from torc.model.attempts import Claim
from torc.model.workflow import StdioMode
from torc.runner.logs.names import (
    STDIO_FOLDER,
    SUFFIXES,
    PackedPlace,
    log_folder,
    pack_path,
)
from torc.runner.processes.interface import HostFault
from torc.util.file_sizes import size_or_zero

SPOOL = "spool"
TAIL_BYTES = 1500
PACK_BYTES = 1 << 30

_APPEND = os.O_WRONLY | os.O_CREAT | os.O_APPEND | getattr(os, "O_BINARY", 0)

LogPaths = tuple[str | None, str | None]
"""Of stdout and stderr. None is discarded."""


class LogFiles:
    """Jobs write straight to files, so a stuck or dead runner neither blocks nor loses output."""

    def __init__(self, root: str, scratch: str) -> None:
        self.root = root
        self.spool = os.path.join(scratch, SPOOL)
        """Where the output of a packed job is while it runs."""
        self._pack, self._pack_size = "", -1

    def paths(self, claim: Claim, stem: str, mode: StdioMode, large: bool) -> LogPaths:
        if mode == "packed":
            folder = self.spool
        else:
            folder = f"{self.root}/{log_folder(claim.workflow_id, claim.job_id, large)}"
        out, err = SUFFIXES[mode]
        return out and f"{folder}/{stem}{out}", err and f"{folder}/{stem}{err}"

    def open(self, paths: LogPaths, *, fresh: bool) -> tuple[int, int]:
        """Descriptors for stdout and stderr, which the caller closes."""
        flags = _APPEND | os.O_TRUNC if fresh else _APPEND
        try:
            stdout = _open(paths[0], flags)
            try:
                return stdout, _open(paths[1], flags)
            except OSError:
                os.close(stdout)
                raise
        except OSError as error:
            raise _unwritable(os.path.dirname(error.filename or self.root), error) from error

    def pack(self, paths: LogPaths) -> str | None:
        """Move an attempt's output to the end of the current pack, and return its place."""
        sizes = [size_or_zero(path) for path in paths]
        place = None
        if any(sizes):
            try:
                with open(_open(self._pack_with_room(), _APPEND), "ab") as pack:
                    place = PackedPlace(self._pack, pack.tell(), *sizes)
                    for path, size in zip(paths, sizes, strict=True):
                        if path and size:
                            with open(path, "rb") as log:
                                shutil.copyfileobj(log, pack)
                    self._pack_size = pack.tell()
            except OSError as error:
                raise _unwritable(self.root, error) from error
        remove(paths)
        return place and str(place)

    def _pack_with_room(self) -> str:
        """One that was removed or cut is not used again: its places would name others' output."""
        size = size_or_zero(f"{self.root}/{pack_path(self._pack)}")
        if size != self._pack_size or size > PACK_BYTES:
            self._pack = os.urandom(4).hex()
        return f"{self.root}/{pack_path(self._pack)}"


def check_writable(root: str) -> None:
    folder = os.path.join(root, STDIO_FOLDER)
    try:
        os.makedirs(folder, exist_ok=True)
        with tempfile.TemporaryFile(dir=folder) as probe:
            probe.write(bytes(8192))
    except OSError as error:
        raise _unwritable(root, error) from error


def clear_scratch(scratch: str, root: str) -> None:
    """Remove the scratch folder. Output that never reached a pack becomes ordinary log files."""
    with suppress(OSError):
        for log in list(os.scandir(os.path.join(scratch, SPOOL))):
            if log.stat().st_size:
                shutil.move(log.path, os.path.join(root, STDIO_FOLDER, log.name))
    shutil.rmtree(scratch, ignore_errors=True)


def remove(paths: LogPaths) -> None:
    for path in filter(None, paths):
        with suppress(OSError):
            os.unlink(path)


def remove_empty(paths: LogPaths) -> None:
    for path in paths:
        try:
            if path and not os.stat(path).st_size:
                os.unlink(path)
        except OSError:
            continue


def add_note(paths: LogPaths, note: str) -> None:
    """Say in the job's own log why torc ended or failed it."""
    if path := paths[1] or paths[0]:
        with suppress(OSError), open(path, "a", encoding="utf-8") as log:
            log.write(f"torc: {note}\n")


def tail(paths: LogPaths) -> str:
    """The last of stdout, then the last of stderr."""
    ends = []
    for path in dict.fromkeys(path for path in paths if path and size_or_zero(path)):
        with suppress(OSError), open(path, "rb") as log:
            log.seek(max(0, size_or_zero(path) - TAIL_BYTES))
            ends.append(log.read(TAIL_BYTES).decode(errors="replace").rstrip())
    return "\n".join(filter(None, ends))


def _open(path: str | None, flags: int) -> int:
    if path is None:
        return os.open(os.devnull, os.O_WRONLY)
    try:
        return os.open(path, flags, 0o666)
    except FileNotFoundError:
        os.makedirs(os.path.dirname(path), exist_ok=True)
        return os.open(path, flags, 0o666)


def _unwritable(folder: str, error: OSError) -> HostFault:
    return HostFault(f"cannot write to the output folder {folder}: {error.strerror}")
