"""Runs jobs in this process, and reports on what went wrong."""

import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from torc.model.errors import BrokerError, NotFound, TorcError
from torc.model.labels import Labels, covers
from torc.model.records import Workflow
from torc.runner.options import RunnerOptions, RunSummary
from torc.services.caller import Caller
from torc.services.reruns.resets import start
from torc.services.workflows.context import remember_host_setup, restarting
from torc.services.workflows.events import require_origin, wait_without_serving
from torc.services.workflows.files import serving_files
from torc.services.workflows.notifying import sending_notices
from torc.store import Store

if TYPE_CHECKING:
    from torc.services.explain import Reason

_LOOK_SECONDS = 5


def run(
    store: Store,
    caller: Caller,
    options: RunnerOptions,
    *,
    stop: threading.Event | None = None,
    summary: RunSummary | None = None,
    is_started: bool = False,
    share: bool | None = None,
) -> RunSummary:
    """Start the workflow of `options`, if it has one, and run jobs until there is cause to leave.

    A `summary` that is passed in is kept up to date. `share` lets unlabeled daemons in or keeps
    them out; without it, they are kept out of a workflow that is started here. With `is_started`,
    the caller has started it and wants its outcome, so the runner stays while it can go on.
    """
    workflow_id = options.workflow_id
    if workflow_id is None:
        return _serve(store, options, stop, summary)
    if is_started:
        stays = "idle_timeout_seconds" not in options.given
        goes_on = partial(can_go_on, store, workflow_id) if stays else None
        return _serve(store, options, stop, summary, goes_on)
    if not options.pilot:
        workflow = store.workflows.get(workflow_id)
        if share is None:
            share = workflow.is_shared and (workflow.is_started or bool(options.labels))
        with restarting(store, caller, workflow_id, share=share):
            start(store, caller, workflow_id, workdir=options.workdir)
        remember_host_setup(store, caller, options)
        return _serve(store, options, stop, summary)
    from torc.autoscale.allocations.ledger import read_ledger
    from torc.autoscale.background import BackgroundScaler

    # The submitter's settings may have come from places that this node does not see.
    if (site := read_ledger(store, workflow_id).site) and site.runner.setup:
        options = replace(options, setup=site.runner.setup)
    # A pilot may arrive in the middle of someone's reset, which is not for it to finish.
    with BackgroundScaler(store, workflow_id) as scaler:
        try:
            summary = _serve(store, options, stop, summary)
        except TorcError as error:
            scaler.fail(error)
            raise
        scaler.leave(summary.reason or "", worked=bool(summary.attempts))
    return summary


def _serve(
    store: Store,
    options: RunnerOptions,
    stop: threading.Event | None,
    summary: RunSummary | None,
    goes_on: Callable[[], bool] | None = None,
) -> RunSummary:
    """Run jobs, and meanwhile send the notices that the settings ask for."""
    from torc.runner.run import run_jobs

    with sending_notices(store, options.settings, options.workflow_id) as sender:
        # A pilot that leaves may yet ask for a larger allocation.
        is_final = options.workflow_id is not None and not options.pilot
        giving_up = sender.note_giving_up if sender and is_final else None
        return run_jobs(
            store, options, stop=stop, summary=summary, can_go_on=goes_on, on_giving_up=giving_up
        )


def can_go_on(store: Store, workflow_id: int) -> bool:
    """Whether some unfinished job will get on without anybody's help."""
    from torc.services.explain import Situation

    with suppress(NotFound):
        workflow = store.workflows.get(workflow_id)
        reasons = () if workflow.is_complete else Situation(store, workflow).reasons()
        return any(not reason.is_stuck and reason.kind != "more" for reason in reasons)
    return False


def wait_for_end(
    store: Store, workflow_id: int, timeout: float, on_stuck: Callable[["Reason"], None]
) -> Workflow:
    """Return a workflow once it has ended, or as it is after `timeout` seconds.

    `on_stuck` hears of each new reason for which the workflow cannot go on.
    """
    from torc.services.explain import Situation

    deadline, said = time.monotonic() + timeout, None
    origin = store.workflows.get(workflow_id).origin
    with serving_files(store, workflow_id):
        while True:
            with suppress(TimeoutError):
                return wait_without_serving(
                    store, workflow_id, min(deadline - time.monotonic(), _LOOK_SECONDS)
                )
            require_origin(workflow := store.workflows.get(workflow_id), origin)
            reason = Situation(store, workflow).leading_reason()
            if reason.is_stuck and reason.kind != said:
                on_stuck(reason)
                said = reason.kind
            if time.monotonic() >= deadline:
                return workflow


def peek_workflow(store: Store, workflow_id: int) -> Workflow | None:
    """Return a workflow, or None if it is gone or the broker does not answer at once."""
    with suppress(NotFound, BrokerError), store.without_retries():
        return store.workflows.get(workflow_id)
    return None


def jobs_without_runner(store: Store, workflow_id: int, own: Labels) -> Counter[Labels]:
    """Count, by label set, the jobs that neither a daemon nor a runner with `own` labels takes."""
    daemons = (
        runner.offer for runner in store.runners.active(workflow_id) if not runner.offer.workflow_id
    )
    offered = {own, *(offer.labels for offer in daemons)}
    unserved: Counter[Labels] = Counter()
    for queue in store.workflows.queues(workflow_id):
        if not any(covers(labels, queue.labels) for labels in offered):
            unserved[queue.labels] += queue.unfinished
    return +unserved
