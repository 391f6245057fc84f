"""Taking a spec or a workflow to a cluster."""

import signal
from functools import partial
from pathlib import Path
from typing import Any

from torc.autoscale import scheduling
from torc.autoscale.allocations.ledger import Allocation, Scope, read_ledger
from torc.autoscale.scaler import cancel_allocations
from torc.cli import context, creating
from torc.cli.render.cluster_progress import finish, follow
from torc.cli.render.output import note, show_record
from torc.schedulers.request import Kind, Site
from torc.services.clusters import submission
from torc.services.clusters.watching import WatchOptions
from torc.util.text import counted


def site_of(target: int | str | None, kind: Kind | None = None, **choices: Any) -> Site:
    """The site for a workflow's id, a SPEC|ID argument or nothing, with this command's flags."""
    is_stored = target is not None and creating.is_workflow_id(str(target))
    store, workflow_id = (context.store(), int(str(target))) if is_stored else (None, 0)
    return submission.site_of(
        context.settings(), store, workflow_id, kind, config_file=context.flag("config"), **choices
    )


def hand_over(
    target: int | str,
    site: Site,
    *,
    skip_checks: bool = False,
    pooled: bool = False,
    force: bool = False,
    refuses: bool = True,
) -> tuple[int, Scope]:
    """Create the workflow if need be, resolve its tags and start it. Nothing is submitted yet."""
    store, settings = context.store(), context.settings()
    if creating.is_workflow_id(str(target)):
        workflow_id = int(target)
        scope = submission.adopt(store, settings, workflow_id, site, pooled=pooled, refuses=refuses)
    else:
        graph = creating.load(str(target), skip_checks=skip_checks).graph
        scheduling.require_scheduler(site)
        create_held = partial(creating.create, hold=True, to_run=not force)
        workflow_id, scope = submission.create(
            store, settings, graph, site, create_held, pooled=pooled
        )
        note(f"Created workflow {workflow_id}")
    context.client().start(workflow_id, force=force)
    return workflow_id, scope


def rerun(workflow_id: int, job_ids: list[int]) -> None:
    """Forced, since jobs that did not fail may still be running."""
    context.client().reset(workflow_id, job_ids=job_ids, start=True, force=True)


def show_submitted(workflow_id: int, submitted: list[Allocation]) -> None:
    live = read_ledger(context.store(), workflow_id).live
    text = f"Workflow {workflow_id}: submitted {counted(len(submitted), 'allocation')}"
    advice = f"`torc watch {workflow_id}` follows it."
    if live and not submitted:
        text += f", as it has {len(live)} already"
    elif not submitted:
        queues = context.store().workflows.queues(workflow_id)
        is_limited = any(each.ready and each.shape.limits and not each.labels for each in queues)
        text += ", as its jobs wait for a limit" if is_limited else ", as no unlabeled job is ready"
        advice = f"`torc watch {workflow_id} --auto-schedule` asks when that changes."
    record = {
        "workflow_id": workflow_id,
        "status": "success",
        "allocation_ids": [allocation.id for allocation in submitted],
    }
    show_record(record, f"{text}\n{advice}")


def run_on_cluster(
    target: str,
    kind: Kind,
    *,
    output_dir: Path | None,
    max_parallel_jobs: int | None,
    skip_checks: bool,
) -> None:
    """Run a workflow to its end. Its allocations do not outlive this command."""
    site = site_of(target, kind, output_dir=output_dir, max_parallel_jobs=max_parallel_jobs)
    workflow_id, _ = hand_over(target, site, skip_checks=skip_checks, pooled=True)
    submission.set_scope(context.store(), workflow_id, "none")
    for stop in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(stop) is signal.SIG_DFL:
            signal.signal(stop, signal.default_int_handler)
    try:
        ending = follow(workflow_id, WatchOptions(True, auto_schedule=True, gives_up=True))
    except KeyboardInterrupt:
        count = cancel_allocations(context.store(), workflow_id)
        again = f"`torc run {workflow_id} --runner {kind}` carries on"
        note(f"Canceled {counted(count, 'allocation')}; {again}.")
        raise
    finish(ending)
