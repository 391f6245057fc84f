"""Finds the events of which the webhooks have not been notified yet."""

from collections.abc import Iterator
from hashlib import sha256
from typing import Any, NamedTuple

from torc.model.records import Workflow
from torc.model.states import JobStatus
from torc.services.supervision.rounds import logging_errors
from torc.services.workflows.status import Status
from torc.settings.cluster import SupervisorSettings, WebhookEvent
from torc.store import NAMESPACE, Store

_SENT = "notified"
_BEGAN = "notifying_since"
_REMEMBERED = 200


class Notice(NamedTuple):
    """A message for the webhooks: a workflow has ended, or has jobs that no runner covers."""

    id: str
    """The same in every replica."""
    workflow_id: int
    event: WebhookEvent
    body: dict[str, Any]


class Notices:
    """Finds the notices that are due, and records in the broker which have been sent."""

    def __init__(self, store: Store, settings: SupervisorSettings) -> None:
        self._store = store
        self._settings = settings
        self._sent: set[str] = set()
        self._stranded_at: dict[tuple[int, str], float] = {}

    def unsent(self) -> list[Notice]:
        """List the notices that are due and that no replica has sent."""
        if not self._settings.webhooks:
            return []
        # Workflows that finished before any supervisor had a webhook are not reported.
        now = self._store.now()
        began = self._store.documents.update(NAMESPACE, _BEGAN, float, lambda old: old or now)
        earlier, self._stranded_at = self._stranded_at, {}
        notices: list[Notice] = []
        for workflow in self._store.workflows.all():
            with logging_errors(workflow):
                if not workflow.is_complete:
                    notices += self._stranded_notices(workflow, earlier)
                elif (workflow.finished_at or 0) >= (began or now):
                    notices.append(self._end_notice(workflow))
        self._sent &= {notice.id for notice in notices}
        return [notice for notice in notices if not self._is_sent(notice)]

    def mark_sent(self, notice: Notice) -> None:
        """Record that a notice has been queued for delivery."""

        def sent(ids: list[str] | None) -> list[str]:
            return list(dict.fromkeys([*(ids or ()), notice.id]))[-_REMEMBERED:]

        self._store.documents.update(notice.workflow_id, _SENT, list[str], sent)

    def _is_sent(self, notice: Notice) -> bool:
        if notice.id not in self._sent:
            self._sent.update(self._store.documents.get(notice.workflow_id, _SENT, list[str]) or ())
        return notice.id in self._sent

    def _end_notice(self, workflow: Workflow) -> Notice:
        event: WebhookEvent = "completed" if workflow.has_succeeded else "failed"
        words = "was canceled" if workflow.is_canceled else f"has {event}"
        return self._notice(workflow, event, workflow.finished_at, words)

    def _stranded_notices(
        self, workflow: Workflow, earlier: dict[tuple[int, str], float]
    ) -> Iterator[Notice]:
        if not workflow.counts[JobStatus.READY]:
            return
        queues = self._store.workflows.queues(workflow.id)
        status = Status(workflow, queues, self._store.runners.active(workflow.id), None)
        for text, ready in status.unserved_ready_labels.items():
            key, labels = (workflow.id, text), tuple(text.split(","))
            since = self._stranded_at[key] = earlier.get(key, workflow.read_at)
            if workflow.read_at - since >= self._settings.stranded_after:
                ready_since = min(
                    q.ready_since or 0 for q in queues if q.ready and q.labels == labels
                )
                words = f"has {ready} ready job(s) with labels '{text}' that no runner covers"
                yield self._notice(
                    workflow, "stranded", (labels, ready_since), words, labels=labels, ready=ready
                )

    def _notice(
        self, workflow: Workflow, event: WebhookEvent, occasion: object, words: str, **more: Any
    ) -> Notice:
        identity = (self._store.namespace, workflow.id, workflow.created_at, event, occasion)
        id = sha256(repr(identity).encode()).hexdigest()[:24]
        body = {
            "id": id,
            "event": event,
            "text": f"torc workflow {workflow.id} {words}",
            "namespace": self._store.namespace,
            "workflow_id": workflow.id,
            "workflow_name": workflow.settings.name,
            "user": workflow.settings.user,
            "run_id": workflow.run_id,
            "is_canceled": workflow.is_canceled,
            "jobs_by_status": workflow.counts,
        }
        return Notice(id, workflow.id, event, body | more)
