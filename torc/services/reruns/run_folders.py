"""Finds the folder in which a caller's runner would run a workflow's jobs."""

import os
from typing import NamedTuple

from msgspec.structs import replace

from torc.files.folders import sees_folder
from torc.model.workflow import WorkflowSettings
from torc.services.caller import Caller


class RunFolder(NamedTuple):
    """Where a workflow's files are looked for."""

    path: str
    is_seen: bool = True
    """Whether it is the workflow's folder. If not, a file that is absent here may yet exist."""


def run_folder(
    settings: WorkflowSettings, caller: Caller, workdir: str | os.PathLike[str] | None = None
) -> RunFolder:
    """Return `workdir`, or else the workflow's folder if it is seen here, or else the caller's."""
    if workdir:
        return RunFolder(os.path.normpath(caller.path(workdir)))
    if settings.folder_path and sees_folder(settings):
        return RunFolder(os.path.normpath(settings.folder_path))
    moved = settings.folder and replace(settings.folder, path=caller.folder)
    has_moved_here = moved and moved.hostname and sees_folder(replace(settings, folder=moved))
    is_seen = bool(has_moved_here) or not settings.folder_path
    return RunFolder(os.path.normpath(caller.folder), is_seen)
