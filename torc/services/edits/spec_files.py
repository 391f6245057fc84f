"""Finds the workflow that was made from a spec file, and notices when that file has changed."""

import os
from pathlib import Path

from msgspec.structs import replace

from torc.files.folders import sees_folder
from torc.model.errors import NotFound
from torc.model.file_paths import file_identity
from torc.model.workflow import SpecFile, WorkflowSettings
from torc.parsing.files import file_digest
from torc.services.caller import Caller
from torc.store import Store


def workflow_made_from(store: Store, caller: Caller, spec: str | os.PathLike[str]) -> int:
    """Return the id of the caller's newest workflow that was made from a file."""
    path = os.path.realpath(caller.path(spec))
    for workflow in reversed(store.workflows.all()):
        settings = workflow.settings
        is_from_it = settings.spec_file and settings.spec_file.path == path
        # The same path on another machine is another file.
        if is_from_it and settings.user == caller.user and sees_folder(settings):
            return workflow.id
    if not os.path.exists(path):
        raise NotFound(f"{spec} is neither a workflow's id nor a file")
    raise NotFound(
        f"none of your workflows was made from {spec}; `torc run {spec}` makes one, "
        f"and `torc rerun ID --spec {spec}` applies it to another"
    )


def moved_spec_file(settings: WorkflowSettings, folder: str) -> SpecFile | None:
    """Return the spec file of an imported workflow, as it would lie in a copy of its folder."""
    file, old = settings.spec_file, settings.folder_path
    if not (file and old):
        return None

    def moved(path: str) -> str:
        return os.path.realpath(os.path.join(folder, file_identity(path, folder=old)))

    digests = {moved(path): digest for path, digest in file.digests.items()}
    return replace(file, path=moved(file.path), digests=digests)


def changed_spec_file(settings: WorkflowSettings) -> str | None:
    """Return the path of a workflow's spec, or of a file that it reads, if that has changed."""
    if settings.spec_file and sees_folder(settings):
        for path, digest in settings.spec_file.digests.items():
            if file_digest(Path(path)) not in (None, digest):
                return path
    return None
