"""Runs jobs in this process, and reports on what went wrong."""

import threading
from collections import Counter
from contextlib import suppress
from itertools import islice

from torc.model.errors import BrokerError, NotFound
from torc.model.labels import Labels, covers
from torc.model.records import Workflow
from torc.model.states import FAILURES
from torc.runner.options import FAILURES_KEPT, Failure, RunnerOptions, RunSummary
from torc.services.caller import Caller
from torc.services.reruns.resets import start
from torc.store import Store


def run(
    store: Store,
    caller: Caller,
    options: RunnerOptions,
    *,
    stop: threading.Event | None = None,
    summary: RunSummary | None = None,
    is_started: bool = False,
) -> RunSummary:
    """Start the workflow of `options`, if it has one, and run jobs until there is cause to leave.

    A `summary` that is passed in is kept up to date. `is_started` spares a second start.
    """
    from torc.runner.run import run_jobs

    if not (options.pilot and options.workflow_id):
        if options.workflow_id is not None and not is_started:
            start(store, caller, options.workflow_id, workdir=options.workdir)
        return run_jobs(store, options, stop=stop, summary=summary)
    from torc.autoscale.relay import relay

    # A pilot may arrive in the middle of someone's reset, which is not for it to finish.
    with relay(store, options.workflow_id) as relayed:
        summary = run_jobs(store, options, stop=stop, summary=summary)
        relayed.leave(summary.reason or "", worked=bool(summary.attempts))
    return summary


def peek_workflow(store: Store, workflow_id: int) -> Workflow | None:
    """Return a workflow, or None if it is gone or the broker does not answer at once."""
    with suppress(NotFound, BrokerError), store.without_retries():
        return store.workflows.get(workflow_id)
    return None


def first_failures(store: Store, workflow_id: int, own_runner: int | None = None) -> list[Failure]:
    """List a workflow's first few failures, on any runner; none if the broker is away."""
    with suppress(NotFound, BrokerError), store.without_retries():
        first = islice(store.jobs.states(workflow_id).indexes(FAILURES), FAILURES_KEPT)
        newest = {result.index: result for result in store.results.read(workflow_id, first)}
        others = sorted({result.runner_id for result in newest.values()} - {own_runner})
        places = {r.id: f"runner {r.id} ({r.offer.hostname})" for r in store.runners.read(others)}
        jobs = store.jobs.read(workflow_id, newest)
        return [
            Failure(j.id, j.name, j.command, j.status, end.measures, places.get(end.runner_id))
            for j, end in zip(jobs, newest.values(), strict=True)
        ]
    return []


def jobs_without_runner(store: Store, workflow_id: int, own: Labels) -> Counter[Labels]:
    """Count, by label set, the jobs that neither a daemon nor a runner with `own` labels takes."""
    daemons = (runner.offer for runner in store.runners.active() if not runner.offer.workflow_id)
    offered = {own, *(offer.labels for offer in daemons)}
    unserved: Counter[Labels] = Counter()
    for queue in store.workflows.queues(workflow_id):
        if not any(covers(labels, queue.labels) for labels in offered):
            unserved[queue.labels] += queue.unfinished
    return +unserved
