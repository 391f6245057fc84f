"""Creates, reads, starts, resets, cancels and deletes whole workflows."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import msgspec

from torc.model.errors import BrokerError, BrokerUnavailable
from torc.model.graph import JobGraph, Sweep
from torc.model.records import Queue, Workflow
from torc.model.states import JobStatus
from torc.model.workflow import WorkflowSettings
from torc.store.connection.broker import Broker, Command, Refused, missing_workflow, nonce
from torc.store.layout.clock import read_clock, seconds
from torc.store.layout.keys import PAGE_ROWS, Key
from torc.store.layout.ranges import range_texts
from torc.store.layout.rows import priority_of, read_queue_name
from torc.store.layout.state_codes import JobStates, StateCode, count_by_status
from torc.store.layout.workflow_record import WorkflowRecord, decode_record
from torc.store.maintenance import finish_edit, finish_workflow_maintenance
from torc.store.workflows.creation import SETTINGS, SWEEPS, Draft, Progress
from torc.store.workflows.documents import Documents


class Workflows:
    """The workflows of a namespace."""

    def __init__(self, broker: Broker) -> None:
        self._broker = broker
        self._documents = Documents(broker)

    def create(
        self,
        graph: JobGraph,
        *,
        hold: bool = False,
        share: bool = True,
        progress: Progress | None = None,
    ) -> int:
        """Store a graph and, unless it is held, start it. Returns the workflow's id.

        Unless it is to `share` its jobs, no unlabeled daemon ever gets one.
        """
        report = progress or (lambda done, total: None)
        total = len(graph.jobs)
        draft = Draft(self._broker, graph, is_shared=share)
        # Storing a job takes about a third of the time, and making it ready the rest.
        draft.upload(lambda stored: report(stored // 3, total))
        draft.publish("publish" if hold else "publish admit arm")
        try:
            while self._broker.run("maintain", {"only": f"w{draft.id}"}) == 0:
                if progress:
                    waiting = self.get(draft.id).counts[JobStatus.UNINITIALIZED]
                    progress(total - 2 * waiting // 3, total)
        except BrokerUnavailable as error:
            stored = f"workflow {draft.id} is stored, so do not create it again"
            raise BrokerError(f"{stored}; but {error}") from None
        report(total, total)
        return draft.id

    def ids(self) -> list[int]:
        """List the ids of all workflows, oldest first."""
        return list(map(int, self._broker.call("ZRANGE", self._broker.key(Key.WORKFLOWS), 0, -1)))

    def get(self, workflow_id: int) -> Workflow:
        """Read one workflow, or raise NotFound."""
        found = self.read([workflow_id])
        if found and found[0].is_changing:
            record = self._broker.call("GET", self._broker.key(Key.WORKFLOW, workflow_id))
            if finish_edit(self._broker, workflow_id, record):
                found = self.read([workflow_id])
        for workflow in found:
            return workflow
        raise missing_workflow(workflow_id)

    def all(self) -> list[Workflow]:
        """Read all workflows, oldest first."""
        return self.read(self.ids())

    def read(self, workflow_ids: Sequence[int]) -> list[Workflow]:
        """Read those of these workflows that exist, at a cost that their size does not affect."""
        commands: list[Command] = [("TIME",)]
        for workflow_id in workflow_ids:
            commands.append(("GET", self._broker.key(Key.WORKFLOW, workflow_id)))
            commands.append(("HGET", self._broker.key(Key.DOCUMENTS, workflow_id), SETTINGS))
        clock, *replies = self._broker.calls(commands)
        found = []
        for workflow_id, text, settings in zip(
            workflow_ids, replies[::2], replies[1::2], strict=True
        ):
            record = text and decode_record(text)
            if record and settings and record.stage == "open":
                found.append(_workflow(workflow_id, record, settings, read_clock(clock)))
        return found

    def queues(self, workflow_id: int) -> list[Queue]:
        """Count a workflow's unfinished jobs by labels and shape."""
        found: dict[bytes, Queue] = {}
        cursor = b"0"
        while True:
            cursor, entries = self._broker.run(
                "read_queues", {"workflow": workflow_id, "cursor": cursor.decode()}
            )
            found |= {entry[0]: _queue(workflow_id, *entry) for entry in entries}
            if cursor == b"0":
                return [found[name] for name in sorted(found)]

    def sweeps(self, workflow_id: int) -> list[Sweep]:
        """Read which of a workflow's jobs were made by which parameter sweep."""
        return self._documents.get(workflow_id, SWEEPS, list[Sweep]) or []

    def update(
        self, workflow_id: int, change: Callable[[WorkflowSettings], WorkflowSettings]
    ) -> None:
        """Replace a workflow's settings with what `change` makes of them, atomically."""

        def changed(settings: WorkflowSettings | None) -> WorkflowSettings:
            if settings is None:
                raise missing_workflow(workflow_id)
            return change(settings)

        self._documents.update(workflow_id, SETTINGS, WorkflowSettings, changed)

    def set_shared(self, workflow_id: int, is_shared: bool) -> None:
        """Let unlabeled daemons take its jobs from now on, or keep them out."""
        self._broker.run("share", {"workflow": workflow_id, "is_shared": is_shared})

    def start(self, workflow_id: int) -> None:
        """Make uninitialized jobs ready or blocked. After a reset, this begins a new run."""
        self._plan(workflow_id, "admit arm")

    def reset(
        self, workflow_id: int, indexes: Iterable[int] | None = None, *, start: bool = False
    ) -> None:
        """Make exactly these jobs, or all, uninitialized, and lift a cancel.

        A running one is stopped, and stays `running` until its end is acknowledged or proved.
        Jobs that a cancel is still stopping are always included.
        """
        workflow = self.get(workflow_id)
        chosen: Sequence[int] = range(workflow.size)
        if indexes is not None:
            wanted = {index for index in indexes if 0 <= index < workflow.size}
            if workflow.is_canceled:
                finish_workflow_maintenance(self._broker, workflow_id)
                codes = self._broker.call("GET", self._broker.key(Key.STATES, workflow_id))
                wanted.update(JobStates((codes or b"").decode()).with_codes(StateCode.STOPPING))
            chosen = sorted(wanted)
        plan = "reset admit arm" if start else "reset arm"
        self._plan(workflow_id, plan, range_texts(chosen, PAGE_ROWS, 50))

    def cancel(self, workflow_id: int) -> None:
        """Cancel every unfinished job. Running ones are stopped, as in `reset`."""
        self._plan(workflow_id, "cancel")

    def delete(self, workflow_id: int) -> None:
        """Delete a workflow. Its running jobs are stopped, and keep their licences until then."""
        self.get(workflow_id)
        self._plan(workflow_id, "delete")

    def _plan(self, workflow_id: int, plan: str, selection: Sequence[str] = ()) -> None:
        args = {"workflow": workflow_id, "plan": plan, "receipt": nonce()}
        while True:
            try:
                self._broker.run("plan", args, selection)
                break
            except Refused:  # Another plan is under way, perhaps that of a client that died.
                finish_workflow_maintenance(self._broker, workflow_id)
        finish_workflow_maintenance(self._broker, workflow_id)


def _workflow(workflow_id: int, record: WorkflowRecord, settings: bytes, now: float) -> Workflow:
    counts = count_by_status(record.counts)
    counts[JobStatus.COMPLETED] += record.dropped
    active_for = now - record.active_since / 1000 if record.active_since else 0
    return Workflow(
        id=workflow_id,
        settings=msgspec.json.decode(settings, type=WorkflowSettings),
        run_id=record.run,
        counts=counts,
        size=sum(record.counts.values()),
        exec_seconds=record.exec_seconds,
        is_started=record.started,
        is_canceled=record.canceled,
        is_halted=record.halted,
        is_changing=bool(record.plan),
        created_at=record.created_at / 1000,
        first_claim_at=seconds(record.first_claim_at),
        finished_at=seconds(record.finished_at),
        read_at=now,
        is_shared=not record.unshared,
        origin=record.author,
        dropped_calls=record.dropped,
        revision=record.revision,
        flaky_jobs=record.flaky,
        seconds_in_all_runs=record.active_ms / 1000 + max(active_for, 0),
    )


def _queue(workflow_id: int, name: bytes, unfinished: Any, ready: int, head: bytes) -> Queue:
    shape, labels = read_queue_name(name.decode())
    priority = since = None
    if head:
        score, milliseconds = map(int, head.split())
        priority, since = priority_of(score), milliseconds / 1000
    return Queue(workflow_id, labels, shape, int(unfinished), ready, priority, since)
