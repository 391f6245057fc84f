"""Tells which declared paths are the same file, or lie inside the same declared folder."""

import os
from collections.abc import Mapping
from typing import TypeVar

T = TypeVar("T")


def file_identity(path: str, workdir: str | None = None, folder: str | None = None) -> str:
    """Return a file's normalised path from the workflow's folder, for a job in `workdir`.

    A file outside `folder` gets its absolute path. Links are not followed.
    """
    if workdir:
        path = os.path.join(os.path.expanduser(workdir), path)
    path = os.path.normpath(path)
    if folder and may_leave_folder(path):
        inside = os.path.join(os.path.normpath(folder), "")
        path = os.path.normpath(os.path.join(inside, path))
        return "." if os.path.join(path, "") == inside else path.removeprefix(inside)
    return path


def job_folder(folder: str, workdir: str | None) -> str:
    """Return where a job runs, given its workflow's folder and its own `workdir`."""
    return (
        os.path.normpath(os.path.join(folder, os.path.expanduser(workdir))) if workdir else folder
    )


def may_leave_folder(path: str) -> bool:
    """Tell whether the identity of a path can depend on where the workflow's folder is."""
    return ".." in path or path.startswith("~") or os.path.isabs(path)


def nearest(identity: str, by_identity: Mapping[str, T]) -> T | None:
    """Return the entry for a file, or else for the innermost folder that holds it."""
    while identity and identity not in by_identity:
        identity = identity.rpartition(os.sep)[0]
    return by_identity.get(identity)
