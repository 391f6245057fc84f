"""Opens and closes the files that jobs write their output to."""

import errno
import itertools
import os
import shutil
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from torc.model.attempts import Claim
from torc.model.workflow import StdioMode
from torc.runner.logs.names import (
    STDIO_FOLDER,
    SUFFIXES,
    PackedPlace,
    log_folder,
    pack_path,
)
from torc.runner.processes.interface import DiskFull, HostFault
from torc.runner.temp_folder import TempFolder
from torc.util.file_sizes import size_or_zero

SPOOL = "spool"
TAIL_BYTES = 1500
PACK_BYTES = 1 << 30

_KEPT_BYTES = 8192
"""How much of each end of a log is kept when it is cut."""
_MOST_OPEN_SPOOL_FILES = 0 if sys.platform == "win32" else 256
"""Descriptors are limited. On Windows, nobody can remove a file that a job has open."""
_APPEND = os.O_WRONLY | os.O_CREAT | os.O_APPEND | getattr(os, "O_BINARY", 0)

LogPaths = tuple[str | None, str | None]
"""The files that take stdout and stderr. None discards a stream."""
LogSizes = tuple[int, int]


class LogFiles:
    """Opens and packs the log files in one output folder.

    Jobs write straight to files, so a stuck or dead runner neither blocks nor loses output.
    """

    def __init__(self, root: str, temp_folder: TempFolder) -> None:
        self.root = root
        self.spool = os.path.join(temp_folder.path, SPOOL)
        """Where the output of a packed job is while it runs."""
        self.spare_folder = spare_folder(temp_folder.path, root)
        self._temp_folder = temp_folder
        self._spool_readers: dict[str, int] = {}
        self._pack, self._pack_size = "", -1

    def paths(self, claim: Claim, stem: str, mode: StdioMode, large: bool) -> LogPaths:
        """Where an attempt writes. `large` says whether its workflow has very many jobs."""
        if mode == "packed":
            folder = self.spool
        else:
            folder = f"{self.root}/{log_folder(claim.workflow_id, claim.job_id, large)}"
        out, err = SUFFIXES[mode]
        stdout, stderr = out and f"{folder}/{stem}{out}", err and f"{folder}/{stem}{err}"
        if claim.profile.has_patterns:  # What is not to be kept must still be searched.
            return stdout or f"{self.spool}/{stem}.o", stderr or f"{self.spool}/{stem}.e"
        return stdout, stderr

    def drop_unwanted(self, paths: LogPaths, mode: StdioMode) -> LogPaths:
        """Remove the output that was kept only to be searched, and return the paths that stay."""
        out, err = SUFFIXES[mode]
        unwanted = None if out else paths[0], None if err else paths[1]
        self.restore(unwanted)
        remove(unwanted)
        return out and paths[0], err and paths[1]

    def open(self, paths: LogPaths, *, fresh: bool) -> tuple[int, int]:
        """Open descriptors for stdout and stderr, which the caller closes.

        With `fresh` the files start empty, and any that were there are set aside.
        """
        flags = _APPEND | os.O_EXCL if fresh else _APPEND
        try:
            stdout = self._open(paths[0], flags)
            try:
                return stdout, self._open(paths[1], _APPEND if paths[1] == paths[0] else flags)
            except OSError:
                os.close(stdout)
                raise
        except OSError as error:
            raise _unwritable(os.path.dirname(error.filename or self.root), error) from error

    def restore(self, paths: LogPaths) -> None:
        """Bring back the spooled output of an attempt that has ended, if a cleaner removed it."""
        for path in filter(None, paths):
            if (fd := self._spool_readers.pop(path, None)) is None:
                continue
            if os.fstat(fd).st_nlink:
                os.close(fd)
                continue
            with suppress(OSError, HostFault), open(fd, "rb") as removed:
                self._temp_folder.ensure()
                with open(_open(path, _APPEND), "ab") as log:
                    shutil.copyfileobj(removed, log)

    def pack(self, paths: LogPaths) -> str | None:
        """Move an attempt's output to the end of the current pack, and return its place."""
        sizes = sizes_of(paths)
        place = None
        if any(sizes):
            target = self._pack_with_room()
            try:
                with open(_open(target, _APPEND), "ab") as pack:
                    place = PackedPlace(self._pack, pack.tell(), *sizes)
                    for path, size in zip(paths, sizes, strict=True):
                        if path and size:
                            with open(path, "rb") as log:
                                shutil.copyfileobj(log, pack)
                    self._pack_size = pack.tell()
            except OSError as error:
                if place:
                    with suppress(OSError):
                        os.truncate(target, place.offset)
                raise _unwritable(self.root, error) from error
        remove(paths)
        return place and str(place)

    def _open(self, path: str | None, flags: int) -> int:
        if not (path and path.startswith(self.spool)):
            return _open(path, flags)
        try:
            fd = os.open(path, flags, 0o666)
        except (FileNotFoundError, FileExistsError):
            self._temp_folder.ensure()
            fd = _open(path, flags)
        if len(self._spool_readers) < _MOST_OPEN_SPOOL_FILES:
            with suppress(OSError):
                self._spool_readers[path] = os.open(path, os.O_RDONLY)
        return fd

    def _pack_with_room(self) -> str:
        """The path of the pack to add to.

        One that was removed or cut is not used again, or old results would point into new output.
        """
        size = size_or_zero(f"{self.root}/{pack_path(self._pack)}")
        if size != self._pack_size or size > PACK_BYTES:
            self._pack = os.urandom(4).hex()
        return f"{self.root}/{pack_path(self._pack)}"


def spare_folder(temp_folder: str, root: str) -> str:
    """The folder of the files that a runner's workers print to, while no attempt owns them."""
    return os.path.join(root, STDIO_FOLDER, f".{os.path.basename(temp_folder)}")


def check_writable(root: str) -> None:
    """Raise HostFault unless jobs can write their logs in this output folder."""
    check_room(os.path.join(root, STDIO_FOLDER), named=root)


def check_room(folder: str, named: str | None = None) -> None:
    """Raise HostFault unless a small file can be written in a folder, which is made if need be."""
    try:
        os.makedirs(folder, exist_ok=True)
        with tempfile.TemporaryFile(dir=folder) as probe:
            probe.write(bytes(8192))
    except OSError as error:
        raise _unwritable(named or folder, error) from error


def save_spooled(temp_folder: str, root: str) -> None:
    """Turn the output that never reached a pack into ordinary log files."""
    shutil.rmtree(spare_folder(temp_folder, root), ignore_errors=True)
    with suppress(OSError):
        for log in list(os.scandir(os.path.join(temp_folder, SPOOL))):
            if log.stat().st_size:
                set_aside(target := os.path.join(root, STDIO_FOLDER, log.name))
                shutil.move(log.path, target)


def set_aside(path: str) -> None:
    """Rename a log that has content from `x.o` to `x.earlier1.o`, so that its name is free.

    A broker that is restored from a backup, or loses writes, gives out the same ids again.
    """
    stem, suffix = os.path.splitext(path)
    names = (f"{stem}.earlier{number}{suffix}" for number in itertools.count(1))
    with suppress(FileNotFoundError):
        if os.stat(path).st_size and os.path.isfile(path):
            os.rename(path, next(name for name in names if not os.path.lexists(name)))


def remove(paths: LogPaths) -> None:
    """Delete an attempt's logs."""
    for path in filter(None, paths):
        with suppress(OSError):
            os.unlink(path)


def sizes_of(paths: LogPaths) -> LogSizes:
    """The bytes in each of an attempt's logs."""
    return size_or_zero(paths[0]), size_or_zero(paths[1])


def total_size(paths: LogPaths) -> int:
    """The bytes in an attempt's logs."""
    return sum(map(size_or_zero, set(paths)))


def remove_empty(paths: LogPaths) -> LogSizes:
    """Delete those of an attempt's logs that are empty, and return the sizes of all."""
    return _remove_if_empty(paths[0]), _remove_if_empty(paths[1])


def _remove_if_empty(path: str | None) -> int:
    try:
        if path and not (size := os.stat(path).st_size):
            os.unlink(path)
    except OSError:
        return 0
    return size if path else 0


def cut_out_middle(paths: LogPaths) -> bool:
    """Keep only the start and the end of each long log, and return whether there was one."""
    long = [path for path in set(paths) if path and size_or_zero(path) > 4 * _KEPT_BYTES]
    for path in long:
        with suppress(OSError), open(path, "r+b") as log:
            dropped = log.seek(-_KEPT_BYTES, os.SEEK_END) - _KEPT_BYTES
            end = log.read()
            log.seek(log.truncate(_KEPT_BYTES))
            log.write(f"\ntorc: {dropped:,} bytes were cut here to free a full disk\n".encode())
            log.write(end)
    return bool(long)


def add_note(paths: LogPaths, note: str) -> None:
    """Say in the job's own log why torc ended or failed it."""
    if path := paths[1] or paths[0]:
        with suppress(OSError), open(path, "a", encoding="utf-8", errors="replace") as log:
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
    except FileExistsError:
        if Path(path).is_fifo():  # It holds no earlier output to lose.
            return os.open(path, _APPEND)
        set_aside(path)
    return os.open(path, _APPEND, 0o666)


def _unwritable(folder: str, error: OSError) -> HostFault:
    fault = DiskFull if error.errno in (errno.ENOSPC, errno.EDQUOT) else HostFault
    return fault(f"cannot write to the output folder {folder}: {error.strerror}")
