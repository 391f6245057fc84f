"""Tells whether this process sees a workflow's folder, and not merely another at the same path.

A folder is marked with a random word: in an extended attribute or, where the file system has none,
in a hidden file. Its inode number counts too, since every client of a network file system sees the
same one, while a copy gets its own.
"""

import errno
import os
import socket
import sys
from contextlib import suppress

from torc.files.mounts import is_on_network
from torc.model.context import Folder
from torc.model.workflow import WorkflowSettings

MARKER_ATTRIBUTE = "user.torc.id"
MARKER_FOLDER = ".torc-folder"
TRANSFER_FOLDER = ".torc-files"
"""Holds the files that are arriving in a folder, and those that were replaced."""

_WORD_BYTES = 8


def sees_folder(workflow: WorkflowSettings) -> bool:
    """Whether this process finds the workflow's own folder at `workflow.folder_path`.

    The answer is looked up on each call. A workflow that was stored with only a path is taken to
    mean whatever folder is there.
    """
    path, folder = workflow.folder_path, workflow.folder
    if not (path and _is_native(path) and os.path.isdir(path)):
        return False
    if folder is None or not folder.hostname:
        return True
    try:
        return os.stat(path).st_ino == folder.inode and _has_mark_of(folder)
    except OSError:
        return False


def place_of(workflow: WorkflowSettings, workdir: str) -> tuple[bool, bool]:
    """Whether jobs that run in `workdir` are away from the workflow's folder, and if that is seen.

    Nothing is away from a folder that torc has never seen, and knows only by its path.
    """
    is_seen = sees_folder(workflow)
    with suppress(OSError):
        if workflow.folder and is_seen and os.path.samefile(workdir, workflow.folder.path):
            return False, True
    return bool(workflow.folder and (is_seen or workflow.folder.hostname)), is_seen


def identify_folder(path: str | os.PathLike[str]) -> Folder:
    """Describe a folder so that `sees_folder` knows it again, and mark it if it has no mark.

    Raises OSError if there is no such folder.
    """
    path = os.path.abspath(path)
    inode = os.stat(os.path.join(path, "")).st_ino
    attribute = _own_attribute(path)
    marker = None if attribute else _own_marker(path)
    return Folder(path, socket.gethostname(), inode, attribute, marker)


def _has_mark_of(folder: Folder) -> bool:
    if folder.attribute and sys.platform == "linux":
        try:
            return os.getxattr(folder.path, MARKER_ATTRIBUTE).hex() == folder.attribute
        except OSError as error:
            if error.errno == errno.ENODATA:
                return False
    if folder.marker and (found := _read_marker(folder.path)):
        return found == folder.marker
    # The folder is read-only, this mount hides attributes, or `git clean` has taken the marker.
    return folder.hostname == socket.gethostname() or is_on_network(folder.path)


def _own_attribute(path: str) -> str | None:
    """Read the folder's attribute, after setting it if it has none. None if neither works."""
    if sys.platform == "linux":
        with suppress(OSError):
            os.setxattr(path, MARKER_ATTRIBUTE, os.urandom(_WORD_BYTES), os.XATTR_CREATE)
        with suppress(OSError):
            return os.getxattr(path, MARKER_ATTRIBUTE).hex()
    return None


def _own_marker(path: str) -> str | None:
    """Read the folder's marker file, after writing it if it has none. None if neither works."""
    if not _read_marker(path):
        with suppress(OSError):
            _write_marker(path)
    return _read_marker(path)


def _read_marker(path: str) -> str | None:
    try:
        with open(os.path.join(path, MARKER_FOLDER, "id"), "rb") as file:
            return file.read(2 * _WORD_BYTES).hex()
    except OSError:
        return None


def _write_marker(path: str) -> None:
    """The marker appears whole, and of two processes that write at once only one succeeds."""
    import shutil

    draft = os.path.join(path, f"{MARKER_FOLDER}-{os.urandom(8).hex()}")
    os.mkdir(draft)
    try:
        for name, text in (("id", os.urandom(_WORD_BYTES).hex()), (".gitignore", "*")):
            with open(os.path.join(draft, name), "x", encoding="ascii") as file:
                file.write(text)
            # Whoever can enter the folder may run its jobs, whatever the creator's umask.
            os.chmod(file.name, 0o644)
        os.chmod(draft, os.stat(path).st_mode & 0o7777)
        os.rename(draft, os.path.join(path, MARKER_FOLDER))
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _is_native(path: str) -> bool:
    """Windows would take another system's `/tmp` for a folder on the current drive."""
    return bool(os.path.splitdrive(path)[0]) if sys.platform == "win32" else os.path.isabs(path)
