"""Tells whether this process sees a workflow's folder, and not merely another at the same path.

A folder is known by a marker file in it, which holds a random word. The file's inode number is
part of its identity: every client of a network file system sees the same one, and a copy gets its
own. A folder without a marker is known by its own inode number.
"""

import os
import socket
import sys
from contextlib import suppress

from torc.files.mounts import is_on_network
from torc.model.context import Folder
from torc.model.workflow import WorkflowSettings

MARKER_FOLDER = ".torc-folder"

_LONGEST_MARKER_BYTES = 64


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
    if folder.marker and (found := _read_marker(path)):
        return found == folder.marker
    # The folder is read-only, or something like `git clean` has removed its marker.
    with suppress(OSError):
        is_same_disk = folder.hostname == socket.gethostname() or is_on_network(path)
        return is_same_disk and os.stat(path).st_ino == folder.inode
    return False


def identify_folder(path: str | os.PathLike[str]) -> Folder:
    """Describe a folder so that `sees_folder` knows it again, and mark it if it has no marker.

    Raises OSError if there is no such folder.
    """
    path = os.path.abspath(path)
    inode = os.stat(os.path.join(path, "")).st_ino
    if not _read_marker(path):
        with suppress(OSError):
            _write_marker(path)
    return Folder(path, socket.gethostname(), inode, _read_marker(path))


def _marker_path(path: str) -> str:
    return os.path.join(path, MARKER_FOLDER, "id")


def _read_marker(path: str) -> str | None:
    try:
        with open(_marker_path(path), "rb") as file:
            return f"{file.read(_LONGEST_MARKER_BYTES).hex()}:{os.fstat(file.fileno()).st_ino}"
    except OSError:
        return None


def _write_marker(path: str) -> None:
    """The marker appears whole, and of two processes that write at once only one succeeds."""
    import shutil

    draft = os.path.join(path, f"{MARKER_FOLDER}-{os.urandom(8).hex()}")
    os.mkdir(draft)
    try:
        for name, text in (("id", os.urandom(6).hex()), (".gitignore", "*")):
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
