"""Reruns a workflow, after applying an edited spec or further variables to it."""

import logging
import os
import shlex
from collections.abc import Iterable, Mapping
from contextlib import suppress

from torc.model.errors import Conflict, InvalidInput
from torc.model.graph import JobGraph
from torc.services.caller import Caller
from torc.services.edits.spec_files import changed_spec_file
from torc.services.reruns import resets
from torc.services.reruns.checks import refuse_held
from torc.services.workflows.lifecycle import get_workflow
from torc.store import Raced, Store

_MOST_TRIES = 10

log = logging.getLogger(__name__)


def rerun(
    store: Store,
    caller: Caller,
    workflow_id: int,
    *,
    spec: JobGraph | None = None,
    job_ids: Iterable[int] | None = None,
    env: Mapping[str, object] | None = None,
    include_canceled: bool = False,
    force: bool = False,
    dry_run: bool = False,
    workdir: str | os.PathLike[str] | None = None,
) -> resets.Reset:
    """Make a workflow match `spec`, and begin a new run of what needs it. See `Client.rerun`."""
    workflow = get_workflow(store, workflow_id)
    settings = workflow.settings
    if spec is None and not force:
        refuse_held(workflow)
    if spec is None and settings.spec_file and (changed := changed_spec_file(settings)):
        command = f"torc rerun {workflow_id} --spec {shlex.quote(settings.spec_file.path)}"
        log.warning("%s has changed since it was read; `%s` applies it", changed, command)
    if job_ids is not None and spec is not None:
        raise InvalidInput("an edited spec decides by itself what runs again, so name no jobs")
    chosen = None if job_ids is None else list(job_ids)
    if chosen == []:
        raise InvalidInput("name at least one job to run again")
    if spec is None and not (env or chosen):
        return resets.rerun(
            store,
            caller,
            workflow_id,
            include_canceled=include_canceled,
            force=force,
            dry_run=dry_run,
            workdir=workdir,
        )

    # A plain rerun starts faster without these.
    from torc.services.edits.edit import WorkflowEdit
    from torc.spec.fields import environment

    variables = environment({name: str(value) for name, value in (env or {}).items()})
    for _ in range(_MOST_TRIES):
        if not (force or dry_run):
            resets.refuse_running(workflow_id, store.jobs.states(workflow_id))
        with suppress(Raced):
            edit = WorkflowEdit(
                store, caller, workflow_id, spec, variables, workdir, include_canceled, chosen
            )
            return edit.preview() if dry_run else edit.apply(force=force)
    raise Conflict(f"workflow {workflow_id} keeps being changed by others, so it was not edited")
