"""Finds the events of which webhooks are to be told, and words their notices."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from hashlib import sha256
from typing import Any, NamedTuple

from torc.model.errors import InvalidInput
from torc.model.labels import Labels
from torc.model.records import Queue, Workflow
from torc.model.states import FAILURES, JobStatus
from torc.services.calls.workflow import open_for_calls
from torc.services.explain import Situation
from torc.services.supervision.rounds import logging_errors
from torc.services.triage.failures import failure_groups
from torc.settings.supervisor import SupervisorSettings, WebhookEvent
from torc.store import NAMESPACE, Store
from torc.util.text import counted, printable

REMEMBERED = 200
"""How many of a workflow's notices and deliveries the broker remembers."""

_SENT = "notified"
_BEGAN = "notifying_since"
_MOST_GROUPS = 5
_MOST_REASONS = 3
_NOT_BEING_RUN = ("no_runner", "only_labeled_runners", "not_shared")
"""For jobs without labels, these only mean that nobody runs the workflow at present."""


class Notice(NamedTuple):
    """A message for the webhooks: a workflow has ended, or has jobs that no runner can take."""

    id: str
    """The same in every process."""
    workflow_id: int
    event: WebhookEvent
    body: dict[str, Any]


class Notices:
    """Finds the notices that are due, and records in the broker which the supervisor has sent."""

    def __init__(self, store: Store, settings: SupervisorSettings) -> None:
        self._store = store
        self._settings = settings
        self._sent: set[str] = set()
        self._stranded_at: dict[tuple[int, Labels], float] = {}

    def unsent(self) -> list[Notice]:
        """List the notices that are due and that no replica of the supervisor has sent."""
        if not self._settings.webhooks:
            return []
        # Workflows that finished before any supervisor had a webhook are not reported.
        now = self._store.now()
        began = self._store.documents.update(NAMESPACE, _BEGAN, float, lambda old: old or now)
        notices = self.due(self._store.workflows.all(), began or now)
        self._sent &= {notice.id for notice in notices}
        return [self.with_failures(notice) for notice in notices if not self._is_sent(notice)]

    def due(
        self, workflows: Iterable[Workflow], ended_since: float, *, at_once: bool = False
    ) -> list[Notice]:
        """List these workflows' notices. With `at_once`, stranded jobs need not have waited."""
        earlier, self._stranded_at = self._stranded_at, {}
        delay = 0 if at_once else self._settings.stranded_after
        notices: list[Notice] = []
        for workflow in workflows:
            with logging_errors(workflow):
                if not workflow.is_complete:
                    notices += self._stranded_notices(workflow, earlier, delay)
                elif (workflow.finished_at or 0) >= ended_since and not self._may_grow(workflow):
                    notices.append(self._end_notice(workflow))
        return notices

    def with_failures(self, notice: Notice) -> Notice:
        """Add the largest failure groups to a notice, which takes a look at every failed job."""
        if notice.event != "failed":
            return notice
        groups = failure_groups(self._store, notice.workflow_id)
        lines = [
            printable(f"{group.count:,} like {group.example.name}: {group.message}")
            for group in groups[:_MOST_GROUPS]
        ]
        if groups[_MOST_GROUPS:]:
            lines.append(f"and {counted(len(groups) - _MOST_GROUPS, 'more group')}")
        failures = [
            {
                "signature": group.signature,
                "count": group.count,
                "job_id": group.example.id,
                "job_name": group.example.name,
                "message": group.message,
            }
            for group in groups[:_MOST_GROUPS]
        ]
        text = "\n".join([notice.body["text"], *lines])
        return notice._replace(body=notice.body | {"text": text, "failures": failures})

    def mark_sent(self, notice: Notice) -> None:
        """Record that the supervisor has no more deliveries of a notice to queue."""

        def sent(ids: list[str] | None) -> list[str]:
            return list(dict.fromkeys([*(ids or ()), notice.id]))[-REMEMBERED:]

        self._store.documents.update(notice.workflow_id, _SENT, list[str], sent)

    def _is_sent(self, notice: Notice) -> bool:
        if notice.id not in self._sent:
            self._sent.update(self._store.documents.get(notice.workflow_id, _SENT, list[str]) or ())
        return notice.id in self._sent

    def _may_grow(self, workflow: Workflow) -> bool:
        """Whether it is complete only until an executor, or DV Flow, adds its next job."""
        if not workflow.settings.compute_node_ignore_workflow_completion:
            return False
        with suppress(InvalidInput):
            return not workflow.total_jobs or bool(open_for_calls(self._store, workflow.id))
        return False

    def _end_notice(self, workflow: Workflow) -> Notice:
        event: WebhookEvent = "completed" if workflow.has_succeeded else "failed"
        words = "was canceled" if workflow.is_canceled else f"has {event}"
        if failed := sum(workflow.counts[status] for status in FAILURES):
            words += f": {failed:,} of {counted(workflow.total_jobs, 'job')} failed"
        if workflow.is_halted:
            words += f", which {workflow.halt_cause}"
        return self._notice(
            workflow, event, workflow.finished_at, words, is_halted=workflow.is_halted
        )

    def _stranded_notices(
        self, workflow: Workflow, earlier: dict[tuple[int, Labels], float], delay: float
    ) -> Iterator[Notice]:
        """Yield a notice for each label set whose jobs have been stranded for long enough."""
        if not workflow.counts[JobStatus.READY]:
            return
        situation = Situation(self._store, workflow)
        by_labels: dict[Labels, list[Queue]] = defaultdict(list)
        for queue in situation.without_runner:
            by_labels[queue.labels].append(queue)
        for labels, queues in by_labels.items():
            explained = map(situation.explain_queues, situation.alike(queues)[:_MOST_REASONS])
            reasons = [
                reason
                for reason in explained
                if reason and reason.is_stuck and (labels or reason.kind not in _NOT_BEING_RUN)
            ]
            if not reasons:
                continue
            key = workflow.id, labels
            since = self._stranded_at[key] = earlier.get(key, workflow.read_at)
            if workflow.read_at - since >= delay:
                yield self._notice(
                    workflow,
                    "stranded",
                    (labels, min(queue.ready_since or 0 for queue in queues)),
                    printable(f"is held up: {' '.join(reason.text for reason in reasons)}"),
                    labels=labels,
                    ready=sum(queue.ready for queue in queues),
                    reasons=[reason.kind for reason in reasons],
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
