"""Taking a spec or a workflow to a cluster, and following it there."""

import signal
import time
from collections import Counter
from pathlib import Path
from typing import Any

import typer
from msgspec.structs import replace

from torc.cli import context
from torc.cli.output import note, show_record, warn
from torc.cluster import preview, scheduling, watching
from torc.cluster.ledger import Allocation, Ledger, Scope, read_ledger, update_ledger
from torc.cluster.planner import Planner
from torc.cluster.pools import Pools
from torc.cluster.request import Kind, Site
from torc.cluster.scaler import Scaler, Step, cancel_allocations
from torc.cluster.shell import SchedulerError
from torc.cluster.tags import Placer, distinct
from torc.cluster.triggers import Triggers
from torc.cluster.watching import Ending, WatchOptions
from torc.model.errors import Conflict, TorcError
from torc.model.graph import JobGraph
from torc.model.records import Workflow
from torc.model.states import UNSUCCESSFUL, JobStatus
from torc.model.text import counted
from torc.model.units import parse_walltime

_REPORT_SECONDS = 5
_FAILURES_SHOWN = 10


def is_id(target: str) -> bool:
    return target.isascii() and target.isdigit()


def site_of(
    workflow_id: int | None,
    kind: Kind | None = None,
    *,
    output_dir: Path | None = None,
    walltime: str | None = None,
    **choices: Any,
) -> Site:
    """The settings and flags of this command, laid over what a workflow was submitted with."""
    stored = None
    if workflow_id is not None:
        context.store().workflows.get(workflow_id)
        stored = read_ledger(context.store(), workflow_id).site
    return scheduling.site_for(
        context.settings(),
        stored,
        kind,
        output_dir=output_dir and str(output_dir),
        walltime_seconds=parse_walltime(walltime) if walltime else None,
        config_file=context.flag("config"),
        **choices,
    )


def load_graph(source: str, skip_checks: bool) -> JobGraph:
    from torc.spec import load_spec

    libraries = context.settings().task_libraries
    loaded = load_spec(source, skip_checks=skip_checks, task_libraries=libraries)
    for warning in loaded.warnings:
        warn(warning)
    return loaded.graph


def place_graph(graph: JobGraph, site: Site, *, pooled: bool = False) -> tuple[Planner, Placer]:
    """Resolve a graph's tags in place, and refuse it if some job could never have a node."""
    placer = Placer(site, pooled=pooled, has_schedulers=bool(graph.schedulers))
    profiles = distinct(graph.jobs.profiles)
    if placer.learn(profiles):
        placed = {id(profile): placer.place(profile) for profile in profiles}
        graph.jobs.profiles = [placed[id(profile)] for profile in graph.jobs.profiles]
    planner = Planner(Pools(site, graph.settings, graph.schedulers, placer.placements))
    shapes = [placer.place(profile).shape for profile in profiles if not profile.labels]
    scope = preview.scope_for(graph.actions, planner)
    for doubt in (*placer.warnings, *preview.check(planner, shapes, scope)):
        warn(doubt)
    return planner, placer


def hand_over(
    target: str,
    site: Site,
    *,
    skip_checks: bool = False,
    pooled: bool = False,
    force: bool = False,
    refuses: bool = True,
) -> tuple[int, Scope]:
    """Create the workflow if need be, resolve its tags and start it. Nothing is submitted yet."""
    if is_id(target):
        workflow_id = int(target)
        if context.store().workflows.get(workflow_id).is_canceled:
            raise Conflict(
                f"workflow {target} is canceled; `torc workflows reinit {target}` lifts that"
            )
        scope = adopt(workflow_id, site, pooled=pooled, refuses=refuses)
    else:
        graph = load_graph(target, skip_checks)
        scheduling.require_scheduler(site)
        planner, placer = place_graph(graph, site, pooled=pooled)
        store = context.store()
        workflow_id = _create(graph, force)
        note(f"Created workflow {workflow_id}")
        scheduling.attach(store, context.settings(), workflow_id, site)
        scheduling.resolve_tags(store, workflow_id, placer)
        scope = preview.scope_for(graph.actions, planner)
    _start(workflow_id, force)
    return workflow_id, scope


def adopt(workflow_id: int, site: Site, *, pooled: bool = False, refuses: bool = True) -> Scope:
    """Check a stored workflow as `place_graph` does, then attach it and resolve its tags.

    Unless it `refuses`, a job that can have no node only brings a warning.
    """
    store = context.store()
    scheduling.require_scheduler(site)
    ledger = read_ledger(store, workflow_id)
    schedulers = [row.value for row in store.schedulers.all(workflow_id)]
    placer = Placer(site, pooled=pooled, has_schedulers=bool(schedulers))
    shapes = [queue.shape for queue in store.workflows.queues(workflow_id) if not queue.labels]
    if not ledger.is_resolved and placer.learn(profiles := store.jobs.profiles(workflow_id)):
        shapes += [placer.place(one).shape for one in profiles if placer.resolve(one)]
    settings = store.workflows.get(workflow_id).settings
    planner = Planner(Pools(site, settings, schedulers, placer.placements | ledger.placements))
    scope = preview.scope_for([one for _, one in Triggers(store, workflow_id).pending()], planner)
    for doubt in (*placer.warnings, *preview.check(planner, shapes, scope if refuses else "none")):
        warn(doubt)
    scheduling.attach(store, context.settings(), workflow_id, site)
    scheduling.resolve_tags(store, workflow_id, placer)
    return scope


def submit_now(workflow_id: int, scope: Scope) -> list[Allocation]:
    """Fire the actions that are due, and ask for what the ready jobs need besides."""
    store = context.store()
    scaler = Scaler(store, workflow_id)
    scaler.allocations.refresh(must_ask=True)
    again = f"\nOnce that is mended, `torc submit {workflow_id}` carries on."
    try:
        submitted = scheduling.fire_due(store, scaler, Triggers(store, workflow_id))
    except SchedulerError as error:
        raise SchedulerError(f"{error}{again}") from None
    if not scaler.allocations.ledger.live:
        scope = "all"
    modest = scaler.allocations.ledger.modest
    while (step := scaler.step(scope)).submitted or step.ledger.modest != modest:
        submitted, modest = submitted + step.submitted, step.ledger.modest
    problems = [*step.problems, *(trouble.message for trouble in step.ledger.troubles.values())]
    if problems and not any(allocation.id for allocation in step.ledger.live):
        raise SchedulerError("; ".join(dict.fromkeys(problems)) + again)
    for problem in step.problems:
        warn(problem)
    return submitted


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
    workflow_id = int(target) if is_id(target) else None
    site = site_of(workflow_id, kind, output_dir=output_dir, max_parallel_jobs=max_parallel_jobs)
    workflow_id, _ = hand_over(target, site, skip_checks=skip_checks, pooled=True)
    set_scope(workflow_id, "none")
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


def set_scope(workflow_id: int, scope: Scope, *, supervised: bool = False) -> None:
    def change(ledger: Ledger) -> Ledger:
        return replace(ledger, scope=scope, is_supervised=supervised or ledger.is_supervised)

    update_ledger(context.store(), workflow_id, change)


def follow(workflow_id: int, options: WatchOptions) -> Ending:
    said, said_at = "", -float(_REPORT_SECONDS)

    def report(step: Step) -> None:
        nonlocal said, said_at
        line = _progress(step)
        if line != said and time.monotonic() - said_at >= _REPORT_SECONDS:
            said, said_at = line, time.monotonic()
            note(f"{time.strftime('%H:%M:%S')}  {line}")

    return watching.watch(context.store(), workflow_id, options, report)


def finish(ending: Ending) -> None:
    workflow, store = ending.workflow, context.store()
    failed = store.jobs.states(workflow.id).indexes(UNSUCCESSFUL - {JobStatus.CANCELED})
    shown = [index for index, _ in zip(failed, range(_FAILURES_SHOWN), strict=False)]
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


def _create(graph: JobGraph, force: bool) -> int:
    return context.store().workflows.create(graph, hold=True)


def _start(workflow_id: int, force: bool) -> None:
    if not context.store().workflows.get(workflow_id).is_started:
        context.store().workflows.start(workflow_id)
