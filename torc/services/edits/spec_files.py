"""Finds the workflow that was made from a spec file, and notices when that file has changed."""

import os
from pathlib import Path

from torc.files.folders import sees_folder
from torc.model.errors import NotFound
from torc.model.workflow import WorkflowSettings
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


def changed_spec_file(settings: WorkflowSettings) -> str | None:
    """Return the path of a workflow's spec, or of a file that it reads, if that has changed."""
    if settings.spec_file and sees_folder(settings):
        for path, digest in settings.spec_file.digests.items():
            if file_digest(Path(path)) not in (None, digest):
                return path
    return None
