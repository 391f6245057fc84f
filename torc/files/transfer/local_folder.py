"""Lists and replaces the files of one folder for another machine, and never leaves that folder."""

import errno
import logging
import os
import shutil
import socket
import stat
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache

import msgspec
import psutil

from torc.files.digests import digest_of_file
from torc.files.fingerprints import LARGEST_READ_BYTES, Fingerprints, stamp_of, status_of
from torc.files.folders import MARKER_FOLDER, TRANSFER_FOLDER
from torc.files.transfer.contents import Content, Slice, path_in
from torc.files.transfer.errors import CannotTravel
from torc.files.transfer.names import WHOLE_FOLDER, check_for_windows
from torc.util.replacing import replacement

log = logging.getLogger(__name__)

IS_WINDOWS = sys.platform == "win32"
_ABANDONED_SECONDS = 24 * 3600


class Entry(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """A file or a folder that travels."""

    name: str
    content: Content | None = None
    """None for a folder."""
    mode: int | None = None
    """Its permissions. Windows has none."""
    mtime_ns: int | None = None
    """Only of a file so large that reruns know it by its size and time."""


class LocalFolder:
    """A workflow's folder, or the one in which a runner stands in for it. Any thread may call it.

    Its methods raise OSError, and CannotTravel for a name that leads outside.
    """

    def __init__(self, root: str, hidden: Iterable[str] = ()) -> None:
        """The folders at the paths in `hidden` do not travel as part of another."""
        self.root = os.path.realpath(root)
        self.own = os.path.join(self.root, TRANSFER_FOLDER)
        """Holds what is arriving and what was replaced."""
        self.lock = threading.Lock()
        """For whoever looks at what is there and then replaces it."""
        marker = os.path.join(self.root, MARKER_FOLDER)
        self._hidden = {self.own, marker, *map(os.path.realpath, hidden)}
        self._fingerprints = Fingerprints()
        self._large_digest = lru_cache(1024)(lambda path, stamp: digest_of_file(path))
        self._stagings: set[str] = set()
        self._replaced = ""

    def resolve(self, name: str) -> str:
        """Return the real path of a name."""
        parts = name.split("/")
        if name != WHOLE_FOLDER and ({"", ".", ".."} & set(parts) or "\0" in name):
            raise CannotTravel(f"{name!r} is not a path inside the workflow's folder")
        if IS_WINDOWS:
            check_for_windows([name])
        return self._inside(os.path.realpath(os.path.join(self.root, *parts)), name)

    def entries(self, names: Iterable[str]) -> tuple[list[Entry], dict[bytes, Slice]]:
        """List what exists at and below these names, and say where each content lies."""
        found: dict[str, Entry] = {}
        places = {}
        for top in names:
            for name, path, status in self.walk(top):
                mode = None if IS_WINDOWS else status.st_mode & 0o777
                if stat.S_ISDIR(status.st_mode):
                    found[name] = Entry(name, None, mode)
                    continue
                content = self.content_at(path, status)
                mtime = status.st_mtime_ns if content.size > LARGEST_READ_BYTES else None
                found[name] = Entry(name, content, mode, mtime)
                places[content.digest] = Slice(path, content.size)
        return [found[name] for name in sorted(found)], places

    def walk(self, top: str) -> Iterator[tuple[str, str, os.stat_result]]:
        """Yield the name, real path and status of the files and folders at and below a name."""
        pending = [(top, self.resolve(top), frozenset[str]())]
        while pending:
            name, path, above = pending.pop()
            if (status := status_of(path)) is None or path in above:
                continue
            if stat.S_ISREG(status.st_mode):
                yield name, path, status
            elif stat.S_ISDIR(status.st_mode):
                yield name, path, status
                above |= {path}
                pending += ((*inner, above) for inner in self._children(name, path))
            elif name == top:
                raise CannotTravel(f"{name!r} is neither a file nor a folder")

    def content_at(self, path: str, status: os.stat_result) -> Content:
        """Return the content of a regular file that has just had this status."""
        if status.st_size > LARGEST_READ_BYTES:
            return Content(self._large_digest(path, stamp_of(status)), status.st_size)
        return Content(self._fingerprints.file_digest(path, status), status.st_size)

    def lacking(self, entries: Iterable[Entry]) -> list[Content]:
        """Return, once each, the contents of the files that are absent here or differ."""
        needed = (
            entry.content
            for entry in entries
            if entry.content and not self._has(self.resolve(entry.name), entry.content)
        )
        return list(dict.fromkeys(needed))

    def staging(self, key: str) -> str:
        """Return a folder on the same disk to receive content in. It lasts until `unstage`."""
        incoming = os.path.join(self.own, "incoming")
        path = os.path.join(incoming, f"{socket.gethostname()}-{os.getpid()}-{key}")
        self._inside(os.path.realpath(incoming), TRANSFER_FOLDER, own=True)
        if path not in self._stagings:
            _remove_abandoned(incoming)
            self._stagings.add(path)
        os.makedirs(path, exist_ok=True)
        return path

    def unstage(self, key: str | None = None) -> None:
        """Remove one staging folder, or all that this object made."""
        for path in list(self._stagings):
            if key is None or path.endswith(f"-{os.getpid()}-{key}"):
                shutil.rmtree(path, ignore_errors=True)
                self._stagings.discard(path)
        if key is None:
            with suppress(OSError):
                os.rmdir(os.path.join(self.own, "incoming"))
                os.rmdir(self.own)

    def place(
        self, entries: Sequence[Entry], staging: str, may_drop: Callable[[Entry], bool]
    ) -> None:
        """Make the entries true, each file in one step, from the contents in a staging folder.

        A file that is in the way is set aside, unless `may_drop` says so of it.
        """
        uses = Counter(entry.content for entry in entries)
        for entry in entries:
            path, content = self.resolve(entry.name), entry.content
            uses[content] -= 1
            status = status_of(path)
            if status and stat.S_ISDIR(status.st_mode) != (content is None):
                self.set_aside(entry.name)
                path, status = self.resolve(entry.name), None
            if content is None:
                os.makedirs(path, exist_ok=True)
            elif not (status and self._has(path, content)):
                if status is None:
                    os.makedirs(os.path.dirname(path), exist_ok=True)
                mode = entry.mode if entry.mode is not None or not status else status.st_mode
                draft = _draft(path_in(staging, content), mode, is_last=not uses[content])
                if status and not may_drop(Entry(entry.name, self._content_or_none(path, status))):
                    self.set_aside(entry.name)
                    path = self.resolve(entry.name)
                _move(draft, path)
                status = None if entry.mtime_ns is None else os.stat(path)
            if status or content is None:
                _set_attributes(path, entry)

    def set_aside(self, name: str) -> None:
        """Move a file or folder to where it is out of the way, since torc deletes none."""
        if not self._replaced:
            self._replaced = os.path.join(self.own, "replaced")
            log.warning("Files that others replace, such as %s, go to %s", name, self._replaced)
        folder, _, last = name.rpartition("/")
        target = os.path.join(self._replaced, time.strftime("%Y%m%d-%H%M%S"), name)
        self._inside(os.path.realpath(target), TRANSFER_FOLDER, own=True)
        os.makedirs(os.path.dirname(target), exist_ok=True)
        while os.path.lexists(target):
            target += "~"
        shutil.move(os.path.join(self.resolve(folder or WHOLE_FOLDER), last), target)

    def _inside(self, path: str, name: str, *, own: bool = False) -> str:
        def is_under(folder: str) -> bool:
            return os.path.join(path, "").startswith(os.path.join(folder, ""))

        if not is_under(self.root) or (is_under(self.own) and not own):
            host = socket.gethostname()
            raise CannotTravel(f"{name!r} leads outside the workflow's folder on {host}")
        return path

    def _children(self, name: str, path: str) -> Iterator[tuple[str, str]]:
        prefix = "" if name == WHOLE_FOLDER else f"{name}/"
        with os.scandir(path) as children:
            for child in children:
                inner, real = prefix + child.name, child.path
                if inner.encode(errors="replace").decode() != inner:
                    raise CannotTravel(f"the name {inner!a} is not UTF-8; rename it")
                if child.is_symlink() or IS_WINDOWS:  # A junction is not called a link.
                    real = os.path.realpath(real)
                if real not in self._hidden and (real == child.path or os.path.exists(real)):
                    yield inner, self._inside(real, inner)

    def _has(self, path: str, content: Content) -> bool:
        status = status_of(path)
        is_alike = status and status.st_size == content.size
        return bool(status and is_alike and self._content_or_none(path, status) == content)

    def _content_or_none(self, path: str, status: os.stat_result) -> Content | None:
        return self.content_at(path, status) if stat.S_ISREG(status.st_mode) else None


def _draft(staged: str, mode: int | None, *, is_last: bool) -> str:
    """Return the file to move into place: the staged one, or a copy if that is still needed."""
    draft = staged if is_last else shutil.copyfile(staged, f"{staged}.copy")
    if mode is not None and not IS_WINDOWS:
        os.chmod(draft, mode & 0o777)
    return draft


def _move(draft: str, path: str) -> None:
    try:
        os.replace(draft, path)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        with open(draft, "rb") as old, replacement(path, durable=False) as new:
            shutil.copyfileobj(old, new)
            shutil.copymode(draft, new.name)
        os.unlink(draft)


def _set_attributes(path: str, entry: Entry) -> None:
    status = os.stat(path)
    if entry.mtime_ns not in (None, status.st_mtime_ns):
        os.utime(path, ns=(status.st_atime_ns, entry.mtime_ns or 0))
    if entry.mode is not None and not IS_WINDOWS and entry.name != WHOLE_FOLDER:
        # A folder keeps its setgid bit, and stays open to the files that follow.
        extra = 0 if entry.content else 0o700 | status.st_mode & 0o7000
        if stat.S_IMODE(status.st_mode) != (mode := entry.mode & 0o777 | extra):
            with suppress(PermissionError):  # It is someone else's, and has the right content.
                os.chmod(path, mode)


def _remove_abandoned(incoming: str) -> None:
    """Remove what receivers left that were killed."""
    here = f"{socket.gethostname()}-"
    with suppress(OSError):
        for folder in list(os.scandir(incoming)):
            pid = folder.name.removeprefix(here).partition("-")[0]
            is_dead = folder.name.startswith(here) and pid.isdigit() and not _lives(int(pid))
            if is_dead or time.time() - folder.stat().st_mtime > _ABANDONED_SECONDS:
                shutil.rmtree(folder.path, ignore_errors=True)


def _lives(pid: int) -> bool:
    return pid == os.getpid() or psutil.pid_exists(pid)
