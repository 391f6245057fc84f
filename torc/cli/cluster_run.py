"""Taking a spec or a workflow to a cluster, and following it there."""

import signal
import time
from collections import Counter
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import typer

from torc.cli import context, creating
from torc.cli.output import note, show_record, warn
from torc.cluster import scheduling, submission, watching
from torc.cluster.ledger import Allocation, Scope, read_ledger
from torc.cluster.request import Kind, Site
from torc.cluster.scaler import Step, cancel_allocations
from torc.cluster.watching import Ending, WatchOptions
from torc.model.errors import TorcError
from torc.model.records import Workflow
from torc.model.states import UNSUCCESSFUL, JobStatus
from torc.model.text import counted

_REPORT_SECONDS = 5
_FAILURES_SHOWN = 10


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
    if not submitted:
        text += f", as it has {len(live)} already" if live else ", as no unlabeled job is ready"
    record = {
        "workflow_id": workflow_id,
        "status": "success",
        "allocation_ids": [allocation.id for allocation in submitted],
    }
    show_record(record, f"{text}\n`torc watch {workflow_id}` follows it.")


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


def follow(workflow_id: int, options: WatchOptions) -> Ending:
    said, said_at = "", -float(_REPORT_SECONDS)

    def report(step: Step) -> None:
        nonlocal said, said_at
        line = _progress(step)
        if line != said and time.monotonic() - said_at >= _REPORT_SECONDS:
            said, said_at = line, time.monotonic()
            note(f"{time.strftime('%H:%M:%S')}  {line}")
            for labels, ready in context.client().status(workflow_id).unserved_ready_labels.items():
                warn(
                    f"{counted(ready, 'ready job')} with labels '{labels}', which no runner covers"
                )

    return watching.watch(context.store(), workflow_id, options, report)


def finish(ending: Ending) -> None:
    workflow, store = ending.workflow, context.store()
    failed = store.jobs.states(workflow.id).indexes(UNSUCCESSFUL - {JobStatus.CANCELED})
    shown = islice(failed, _FAILURES_SHOWN)
    results = {result.index: result for result in store.results.read(workflow.id, shown)}
    for job in store.jobs.read(workflow.id, results):
        measures = results[job.index].measures
        note(f"Job {job.id} ({job.name}) {job.status}, code {measures.return_code}", color="red")
        for line in (measures.tail or "").splitlines()[-_FAILURES_SHOWN:]:
            note(f"    {line}")
    status = "completed" if ending.succeeded else "failed" if workflow.is_complete else "unfinished"
    record = {"workflow_id": workflow.id, "status": status, "jobs_by_status": workflow.counts}
    show_record(record, f"Workflow {workflow.id}: {_counts(workflow)}")
    if ending.obstacle:
        raise TorcError(f"gave up on workflow {workflow.id}: {ending.obstacle}")
    if not ending.succeeded:
        raise typer.Exit(1)


def _counts(workflow: Workflow) -> str:
    return ", ".join(f"{n:,} {status}" for status, n in workflow.counts.items() if n) or "no jobs"


def _progress(step: Step) -> str:
    states = Counter(
        f"{one.state} ({one.reason})" if one.reason else one.state for one in step.ledger.live
    )
    allocations = ", ".join(f"{count} {state}" for state, count in states.items()) or "none"
    return f"jobs: {_counts(step.workflow)}; allocations: {allocations}"
