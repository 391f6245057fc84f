"""Whole workflows."""

import logging
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from torc.model.errors import BrokerError, InvalidInput, TorcError
from torc.model.records import Workflow
from torc.services.checks import as_stored
from torc.services.connected import Connected
from torc.services.plain_json import plain_json
from torc.services.workflows.status import Status

log = logging.getLogger(__name__)

_TIDY_SECONDS = 0.25
_LEDGER = "allocations"


class Workflows(Connected):
    def workflows(self, *, user: str | None = None, archived: bool | None = None) -> list[Workflow]:
        """All of the namespace, oldest first, or those of one user, or (not) archived."""
        return [
            workflow
            for workflow in self.store.workflows.all()
            if user in (None, workflow.settings.user)
            and archived in (None, workflow.settings.is_archived)
        ]

    def status(self, workflow_id: int) -> Status:
        """Costs the same for any number of jobs. Lost runners are reaped first."""
        store, ledger = self.store, None
        workflow = self.workflow(workflow_id)
        # A broker that refuses writes can still be read.
        with suppress(BrokerError), store.without_retries():
            store.tidy(_TIDY_SECONDS)
            workflow = self.workflow(workflow_id)
        if self._has_allocations(workflow_id):
            from torc.autoscale.allocations.ledger import read_ledger

            ledger = read_ledger(store, workflow_id)
        queues, runners = store.workflows.queues(workflow_id), store.runners.active(workflow_id)
        return Status(workflow, queues, runners, ledger)

    def update_workflow(
        self,
        workflow_id: int,
        *,
        name: str | None = None,
        description: str | None = None,
        project: str | None = None,
        metadata: Mapping[str, Any] | None = None,
        user: str | None = None,
        is_archived: bool | None = None,
    ) -> Workflow:
        """Change the fields that are given."""
        if name is not None and not name.strip():
            raise InvalidInput("a workflow's name cannot be empty")
        given = {
            "name": name,
            "description": description,
            "project": project,
            "metadata": None if metadata is None else plain_json(dict(metadata), "metadata"),
            "user": user,
            "is_archived": is_archived,
        }
        changes = {key: value for key, value in given.items() if value is not None}
        self.store.workflows.update(
            workflow_id, lambda settings: as_stored(replace(settings, **changes), "workflow")
        )
        return self.workflow(workflow_id)

    def cancel(self, workflow_id: int) -> int:
        """Cancel its unfinished jobs and its allocations, and return the number of those."""
        workflow = self.workflow(workflow_id)
        if not self._is_history(workflow):
            self.store.workflows.cancel(workflow.id)
        return self._cancel_allocations(workflow_id)

    def delete(self, workflow_id: int) -> None:
        """Stop its jobs and allocations, and remove all that is stored. Log files stay."""
        if self._has_allocations(workflow_id):
            # Once it is canceled, nobody asks for more.
            self.cancel(workflow_id)
        self.store.workflows.delete(workflow_id)

    def _is_history(self, workflow: Workflow) -> bool:
        """Whether it has run to its end, so that a cancel would only falsify its outcome."""
        served = (runner.offer.workflow_id for runner in self.store.runners.active())
        return bool(workflow.is_complete and workflow.total_jobs) and workflow.id not in served

    def _has_allocations(self, workflow_id: int) -> bool:
        """Spares most calls the import of the cluster code."""
        return self.store.documents.raw(workflow_id, _LEDGER) is not None

    def _cancel_allocations(self, workflow_id: int) -> int:
        if not self._has_allocations(workflow_id):
            return 0
        from torc.autoscale.scaler import cancel_allocations

        try:
            return cancel_allocations(self.store, workflow_id)
        except BrokerError:
            raise
        except TorcError as error:
            log.warning("could not cancel the allocations of workflow %d: %s", workflow_id, error)
            return 0
