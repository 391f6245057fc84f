"""Reaps lost runners, manages allocations and deletes old workflows, one round at a time."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from torc.autoscale.allocations.ledger import read_ledger
from torc.autoscale.allocations.tracker import Listings
from torc.autoscale.manager import AllocationManager
from torc.autoscale.scaler import cancel_allocations
from torc.model.errors import BrokerError, NotFound, TorcError
from torc.model.records import Workflow
from torc.schedulers.registry import backend_for
from torc.services.logs.removal import remove_logs
from torc.services.workflows.retention import ended_before, is_as_it_ended
from torc.settings.supervisor import SupervisorSettings
from torc.store import Store

DAY = 86_400

log = logging.getLogger("torc.supervisor")


class Rounds:
    """The supervisor's periodic work. Any round may run in two replicas at once."""

    def __init__(self, store: Store, settings: SupervisorSettings) -> None:
        self._store = store
        self._settings = settings
        self._listings: Listings = {}
        self._managers: dict[int, AllocationManager] = {}
        self._settled: set[tuple[int, float | None]] = set()
        """Finished workflows whose allocations have all ended, each with when it finished."""

    def reap(self) -> None:
        """Return the jobs of runners whose lease has run out."""
        self._store.maintain(timeout=self._settings.interval)

    def schedule(self) -> None:
        """Track every workflow's allocations, and add to those of the workflows that asked."""
        workflows = self._store.workflows.all()
        self._settled &= {(workflow.id, workflow.finished_at) for workflow in workflows}
        managers, self._managers = self._managers, {}
        for workflow in workflows:
            if (workflow.id, workflow.finished_at) not in self._settled:
                with logging_errors(workflow):
                    self._manage(workflow, managers.get(workflow.id))

    def expire(self) -> None:
        """Delete the workflows that finished longer ago than the retention, but no archived one."""
        if self._settings.retention_days is None:
            return
        for workflow in ended_before(self._store, self._settings.retention_days * DAY):
            with logging_errors(workflow):
                self._delete(workflow)

    def _manage(self, workflow: Workflow, manager: AllocationManager | None) -> None:
        ledger = read_ledger(self._store, workflow.id)
        if workflow.is_complete and all(one.ended_at for one in ledger.allocations):
            self._settled.add((workflow.id, workflow.finished_at))
        elif ledger.site and backend_for(ledger.site).is_installed:
            manager = manager or AllocationManager(self._store, workflow.id, self._listings)
            self._managers[workflow.id] = manager
            if ledger.is_supervised:
                manager.step("all")
            else:
                manager.scaler.step("none")

    def _delete(self, workflow: Workflow) -> None:
        cancel_allocations(self._store, workflow.id)
        # It may have been rerun since the round began.
        if is_as_it_ended(self._store, workflow):
            if self._settings.retention_logs:
                for place in remove_logs(self._store, workflow.id).elsewhere:
                    log.warning("The logs of workflow %d stay in %s", workflow.id, place)
            self._store.workflows.delete(workflow.id)
            log.info("Deleted workflow %d (%s)", workflow.id, workflow.settings.name)


@contextmanager
def logging_errors(workflow: Workflow) -> Iterator[None]:
    """Log an error about one workflow, so that it does not end the round for the others."""
    try:
        yield
    except NotFound:
        log.debug("Workflow %d is gone", workflow.id)
    except BrokerError:
        raise
    except TorcError as error:
        log.warning("Workflow %d: %s", workflow.id, error)
