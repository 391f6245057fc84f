"""Tells those who only look at a workflow, or wait for it, how its allocations are doing."""

from contextlib import suppress

from torc.autoscale.allocations.ledger import Ledger, read_ledger
from torc.autoscale.allocations.tracker import Allocations
from torc.model.errors import BrokerError, InvalidInput
from torc.model.records import Workflow
from torc.schedulers.errors import SchedulerError
from torc.schedulers.registry import backend_for
from torc.store import Store

RETRY_GRACE_SECONDS = 5
"""How long after a failure a watcher, if there is one, has asked for another allocation."""


def recent_ledger(store: Store, workflow: Workflow) -> Ledger:
    """Return a workflow's ledger, and ask the scheduler first if nobody else has for a while."""
    ledger = read_ledger(store, workflow.id)
    if not (ledger.site and ledger.live) or workflow.is_complete:
        return ledger
    known_at = max(ledger.queried_at, *(one.submitted_at for one in ledger.live))
    if workflow.read_at - known_at > 2 * ledger.site.runner.query_interval:
        # The broker may refuse writes, and the back end may not be installed here.
        with suppress(BrokerError, InvalidInput), store.without_retries():
            if backend_for(ledger.site).is_installed:
                return Allocations(store, workflow.id).refresh(in_passing=True)
    return ledger


def require_progress(store: Store, workflow: Workflow) -> None:
    """Raise if ready jobs have no runner because allocations failed, and nobody asks for more."""
    ledger = recent_ledger(store, workflow)
    if not ledger.failures or not all(one.can_never_start for one in ledger.live):
        return
    for failure in ledger.failures.values():
        retried_by = max(failure.retry_at, failure.failed_at) + RETRY_GRACE_SECONDS
        if not failure.is_paused and (ledger.is_supervised or workflow.read_at < retried_by):
            return
    is_ready = any(one.ready and not one.labels for one in store.workflows.queues(workflow.id))
    runners = (runner.offer for runner in store.runners.active(workflow.id))
    if is_ready and not any(
        not offer.labels and (offer.workflow_id or workflow.is_shared) for offer in runners
    ):
        causes = "; ".join(dict.fromkeys(one.message for one in ledger.failures.values()))
        raise SchedulerError(
            f"workflow {workflow.id} cannot go on: {causes}\n"
            f"Once that is mended, `torc submit {workflow.id}` carries on."
        )
