"""Reruns a workflow, after applying an edited spec or further variables to it."""

import logging
import os
from collections.abc import Collection, Mapping
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING

from msgspec.structs import replace

from torc.model.errors import Conflict
from torc.model.graph import Environment, JobGraph
from torc.services.caller import Caller
from torc.services.edits.spec_files import changed_spec_file
from torc.services.reruns import resets
from torc.services.reruns.links import Links
from torc.services.reruns.resets import Reset
from torc.services.reruns.run_folders import run_folder
from torc.services.workflows.lifecycle import get_workflow
from torc.store import Raced, Store

if TYPE_CHECKING:
    from torc.services.edits.comparison import Differences
    from torc.store.workflows.revisions import Revision

_MOST_TRIES = 10

log = logging.getLogger(__name__)


def rerun(
    store: Store,
    caller: Caller,
    workflow_id: int,
    *,
    spec: JobGraph | None = None,
    env: Mapping[str, object] | None = None,
    force: bool = False,
    dry_run: bool = False,
    workdir: str | os.PathLike[str] | None = None,
) -> Reset:
    """Make a workflow match `spec`, and begin a new run of what needs it. See `Client.rerun`."""
    settings = get_workflow(store, workflow_id).settings
    if spec is None and (changed := changed_spec_file(settings)):
        advice = (
            f"`torc rerun {workflow_id} --spec {settings.spec_file and settings.spec_file.path}`"
        )
        log.warning("%s has changed since it was read; %s applies it", changed, advice)
    if spec is None and not env:
        return resets.rerun(
            store, caller, workflow_id, force=force, dry_run=dry_run, workdir=workdir
        )
    from torc.spec.fields import environment

    variables = environment({name: str(value) for name, value in (env or {}).items()})
    for _ in range(_MOST_TRIES):
        with suppress(Raced):
            return _edit_and_rerun(
                store, caller, workflow_id, spec, variables, force, dry_run, workdir
            )
    raise Conflict(f"workflow {workflow_id} keeps being changed by others, so it was not edited")


def _edit_and_rerun(
    store: Store,
    caller: Caller,
    workflow_id: int,
    spec: JobGraph | None,
    env: Environment,
    force: bool,
    dry_run: bool,
    workdir: str | os.PathLike[str] | None,
) -> Reset:
    from torc.autoscale.triggers import rearm_in
    from torc.services.edits.comparison import Differences, revise

    if not (force or dry_run):
        resets.refuse_running(workflow_id, store.jobs.states(workflow_id))
    revision = store.revise(workflow_id)
    found = revise(store, revision, spec) if spec else Differences()
    links = None
    if found.graph and revision.has_changes:
        links = Links.of_graph(found.graph, run_folder(found.graph.settings, caller, workdir))
    reasons = found.reasons
    # Finding all that runs again means looking at its files, which is mostly done only once.
    if dry_run or env or (links and links.missing()):
        preview = _preview(store, caller, workflow_id, found, links, workdir)
        if dry_run:
            return preview
        resets.refuse_missing(preview.missing_inputs, force)
        if env:
            _set_variables(revision, preview.reasons, env)
            reasons = preview.reasons
    _place_tagged(store, revision)
    actions = found.actions
    if actions is None:
        actions = {row.position: row.value for row in revision.table(store.actions)[0]}
    rearm_in(revision, actions, reasons.keys())
    revision.commit(reasons, despite_running=force)
    # A daemon may since have started a job that depends on a changed one.
    done = resets.rerun(store, caller, workflow_id, force=force or bool(reasons), workdir=workdir)
    return _combined(done, reasons, found)


def _preview(
    store: Store,
    caller: Caller,
    workflow_id: int,
    found: "Differences",
    links: Links | None,
    workdir: str | os.PathLike[str] | None,
) -> Reset:
    """The stored graph serves, since each job whose dependencies change is among those chosen."""
    ids = store.jobs.ids(workflow_id)
    changed = [ids[index] for index in found.reasons.keys() - found.added.keys()]
    status = resets.DID_NOT_SUCCEED
    stored = resets.reinitialize(
        store, caller, workflow_id, status=status, job_ids=changed, dry_run=True, workdir=workdir
    )
    preview = _combined(stored, found.reasons, found)
    return preview._replace(missing_inputs=links.missing(preview.reasons)) if links else preview


def _combined(reset: Reset, reasons: dict[int, str], found: "Differences") -> Reset:
    merged = reset.reasons | reasons
    kept = {index: merged[index] for index in sorted(merged.keys() - found.removed.keys())}
    return reset._replace(reasons=kept)


def _set_variables(revision: "Revision", indexes: Collection[int], env: Environment) -> None:
    jobs = revision.jobs
    for index in indexes:
        job = jobs.written.get(index) or jobs.stored(index)
        own = tuple(sorted(dict(job.details.env + env).items()))
        jobs.written[index] = job._replace(details=replace(job.details, env=own))


def _place_tagged(store: Store, revision: "Revision") -> None:
    """On a cluster, a job with a new resource tag needs its placement now."""
    written = revision.jobs.written
    tagged = {
        at: job for at, job in written.items() if job.profile.tag and not job.profile.placement
    }
    if tagged:
        from torc.autoscale.scheduling import place_latecomers

        profiles = {job.profile for job in tagged.values()}
        place = cache(place_latecomers(store, revision.workflow.id, profiles))
        written |= {at: job._replace(profile=place(job.profile)) for at, job in tagged.items()}
