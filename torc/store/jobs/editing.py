"""Adds, edits, cancels and deletes the jobs of a workflow."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import msgspec

from torc.model.errors import InvalidInput
from torc.model.graph import MAX_JOBS, MAX_PRIORITY, JobColumns, JobDetails, JobProfile
from torc.model.states import FINISHED, JobStatus
from torc.model.workflow import UserData
from torc.store.connection.broker import Broker, nonce
from torc.store.jobs.barriers import Barrier, Dependencies, gate_rows, group_barriers
from torc.store.jobs.inheritance import inherit
from torc.store.jobs.reading import JobReader, decode_row
from torc.store.jobs.shared_inputs import SharedInputs
from torc.store.layout.columns import Span
from torc.store.layout.keys import Key
from torc.store.layout.rows import NO_BARRIER, RANKS, JobRow, encode, profile_entry, read_profile
from torc.store.layout.state_codes import StateCode
from torc.store.maintenance import finish_workflow_maintenance
from torc.store.workflows.changes import Change, NewJobs, check_limits
from torc.store.workflows.tables import Table
from torc.util.batches import batches

_EDITS_PER_CALL = 500


class Edit(NamedTuple):
    """What to change in a job. None leaves a field as it is."""

    name: str | None = None
    command: str | None = None
    priority: int | None = None
    profile: Callable[[JobProfile], JobProfile] | None = None
    details: JobDetails | None = None
    dependencies: tuple[int, ...] | None = None
    """Only while the job is uninitialized."""


class Jobs(JobReader):
    """Reads and changes jobs."""

    def __init__(self, broker: Broker, user_data: Table[UserData]) -> None:
        super().__init__(broker)
        self._user_data = user_data

    def append(
        self,
        workflow_id: int,
        jobs: JobColumns,
        *,
        user_data: Sequence[UserData] = (),
        swaps: Mapping[str, tuple[bytes | None, Any]] | None = None,
    ) -> list[int]:
        """Add jobs, user data and document changes in one atomic step. Returns the jobs' ids.

        In `dependencies`, an index names an existing job, and `~k` the k-th of the new ones.
        In a started workflow the jobs become ready or blocked at once. `swaps` maps a document to
        its `raw` text and its new value; Raced is raised if one has changed.
        """
        if len(set(jobs.names)) < len(jobs):
            raise InvalidInput("two of the new jobs have the same name")
        first_id = self._rows.reserve_ids(len(jobs))
        first_data_id = self._user_data.column.reserve_ids(len(user_data)) if user_data else 0
        while True:
            change = Change(self._broker, workflow_id)
            if jobs:
                self._stage_jobs(change, workflow_id, first_id, jobs)
            self._user_data.stage(change, workflow_id, first_data_id, user_data)
            for name, (old, value) in (swaps or {}).items():
                change.swap(name, old, None if value is None else encode(value))
            if change.commit():
                finish_workflow_maintenance(self._broker, workflow_id)
                return list(range(first_id, first_id + len(jobs)))

    def edit(self, workflow_id: int, indexes: Iterable[int] | None, edit: Edit) -> None:
        """Change these jobs, or all, in any state. A ready one moves to its new queue.

        Each batch of 500 is atomic, and jobs that would not change are left alone.
        """
        if edit.priority is not None and not 0 <= edit.priority <= MAX_PRIORITY:
            raise InvalidInput(f"a priority is a whole number from 0 to {MAX_PRIORITY}")
        chosen = self.states(workflow_id).indexes() if indexes is None else sorted(set(indexes))
        for batch in batches(chosen, _EDITS_PER_CALL):
            while not self._edit_batch(workflow_id, batch, edit):
                pass

    def rewire(
        self,
        workflow_id: int,
        dependencies: Mapping[int, tuple[int, ...]],
        *,
        in_any_state: bool = False,
    ) -> None:
        """Give uninitialized jobs their sorted dependencies, which are not empty and not cyclic.

        `in_any_state` is safe only for dependencies that the jobs already have indirectly.
        """
        for batch in batches(sorted(dependencies), _EDITS_PER_CALL):
            while not self._rewire_batch(workflow_id, batch, dependencies, in_any_state):
                pass

    def end(
        self, workflow_id: int, indexes: Iterable[int], status: JobStatus, on_purpose: bool = False
    ) -> None:
        """Give jobs a finished status, or `pending_failed`, without a result.

        A running job is stopped first. `on_purpose` marks canceled jobs as `cancel` does.
        """
        if status not in FINISHED and status is not JobStatus.PENDING_FAILED:
            raise InvalidInput(f"a job cannot be made {status}; reset it instead")
        self._force(workflow_id, indexes, StateCode[status.name], on_purpose=on_purpose)

    def cancel(self, workflow_id: int, indexes: Iterable[int]) -> None:
        """Cancel jobs. A dependent that runs regardless still waits for what they waited for."""
        canceled = set(indexes)
        if self._any_has_dependencies(workflow_id, canceled):
            graph, states = self.dependencies(workflow_id), self.states(workflow_id)
            upstreams = {id(each): each for each in map(graph.upstream, canceled)}.values()
            awaited = {job for each in upstreams for job in each if states.is_unfinished(job)}
            if awaited - canceled:
                skipped = self.canceled_with(workflow_id, graph, canceled)
                inherited = inherit(graph, skipped, awaited.__contains__)
                self.rewire(workflow_id, inherited, in_any_state=True)
        self._force(workflow_id, canceled, StateCode.CANCELED, on_purpose=True)

    def canceled_on_purpose(self, workflow_id: int) -> set[int]:
        """The jobs that `cancel` was called for, and that have not been reset since."""
        key = self._broker.key(Key.CANCELED_ON_PURPOSE, workflow_id)
        return set(map(int, self._broker.call("SMEMBERS", key)))

    def is_canceled_on_purpose(self, workflow_id: int, index: int) -> bool:
        """Whether one job is among those that are `canceled_on_purpose`."""
        key = self._broker.key(Key.CANCELED_ON_PURPOSE, workflow_id)
        return bool(self._broker.call("SISMEMBER", key, index))

    def canceled_while_held(self, workflow_id: int) -> set[int]:
        """The jobs that were canceled since the workflow was created or reset, until it starts."""
        key = self._broker.key(Key.CANCELED_WHILE_HELD, workflow_id)
        return set(map(int, self._broker.call("SMEMBERS", key)))

    def delete(self, workflow_id: int, indexes: Iterable[int]) -> None:
        """Delete jobs and their results. Their dependents take over their dependencies."""
        deleted = set(indexes)
        if self._any_has_dependencies(workflow_id, deleted):
            inherited = inherit(self.dependencies(workflow_id), deleted, lambda job: True)
            self.rewire(workflow_id, inherited, in_any_state=True)
        self._force(workflow_id, deleted, StateCode.DELETED)

    def _any_has_dependencies(self, workflow_id: int, indexes: set[int]) -> bool:
        headings = self.headings(workflow_id, sorted(indexes))
        return any(heading.barrier != NO_BARRIER for _, heading in headings)

    def canceled_with(self, workflow_id: int, graph: Dependencies, canceled: set[int]) -> set[int]:
        """Return these jobs, and those that are canceled in turn because they depend on one."""
        profiles = self.profiles(workflow_id)
        follows = {
            index
            for index, heading in self.headings(workflow_id, graph.with_downstream(canceled))
            if profiles[heading.profile].cancel_on_blocking_job_failure
        }
        return set(graph.with_downstream(canceled, among=follows))

    def _force(
        self, workflow_id: int, indexes: Iterable[int], code: StateCode, *, on_purpose: bool = False
    ) -> None:
        # Last first, so that deleting a job does not release the next one to be deleted.
        for batch in batches(sorted(set(indexes), reverse=True), _EDITS_PER_CALL):
            args = {"workflow": workflow_id, "indexes": batch, "state": code, "receipt": nonce()}
            self._broker.run("force", args | {"on_purpose": on_purpose or None})
        finish_workflow_maintenance(self._broker, workflow_id)

    def _stage_jobs(
        self, change: Change, workflow_id: int, first_id: int, jobs: JobColumns
    ) -> None:
        self._index_names(workflow_id)
        first, first_gate = self._rows.size(workflow_id), self._gates.size(workflow_id)
        if first + len(jobs) > MAX_JOBS:
            raise InvalidInput(f"a workflow holds at most {MAX_JOBS:,} jobs")
        placed = {
            key: _place(upstream, first, len(jobs))
            for key, upstream in {id(each): each for each in jobs.dependencies}.items()
        }
        dependencies = [placed[id(upstream)] for upstream in jobs.dependencies]
        new = NewJobs(replace(jobs, dependencies=dependencies), first, first_gate)
        check_limits(self._broker, new.profiles)
        change.profiles, change.names = new.profile_texts, jobs.names
        change.push("gates", first_gate, new.gates)
        change.push("jobs", first, new.rows(first_id, 0, len(jobs)))
        change.inputs = new.inputs.take()
        change.spans.append(Span(workflow_id, "jobs", first, first_id, len(jobs)))

    def _edit_batch(self, workflow_id: int, indexes: list[int], edit: Edit) -> bool:
        change = Change(self._broker, workflow_id)
        texts = self._rows.read(workflow_id, indexes)
        rows = {index: decode_row(text) for index, text in texts.items()}
        digests = self._stage_profiles(change, workflow_id, rows.values(), edit)
        barrier = self._stage_barrier(change, workflow_id, indexes, edit)
        if edit.name is not None:
            self._index_names(workflow_id)
        inputs = SharedInputs()
        details = edit.details and inputs.pack(edit.details)
        change.inputs = inputs.take()
        for index, row in rows.items():
            fields = {"name": edit.name, "command": edit.command, "details": details}
            new = msgspec.structs.replace(
                row,
                profile=digests.get(row.profile, row.profile),
                barrier=row.barrier if barrier is None else barrier,
                **{field: value for field, value in fields.items() if value is not None},
            )
            if new.command != row.command and new.details.command_tokens:
                new.details = msgspec.structs.replace(new.details, command_tokens=())
            if edit.priority is not None:
                new.score += (row.priority - edit.priority) * RANKS
            change.edit(index, texts[index], row, new)
        return not change.has_edits or change.commit()

    def _rewire_batch(
        self,
        workflow_id: int,
        indexes: list[int],
        dependencies: Mapping[int, tuple[int, ...]],
        in_any_state: bool,
    ) -> bool:
        change, texts = Change(self._broker, workflow_id), self._rows.read(workflow_id, indexes)
        first_gate, gates = self._gates.size(workflow_id), list[str]()
        for barrier in group_barriers([dependencies[index] for index in indexes], 0):
            number = first_gate + len(gates)
            released = [indexes[position] for position in barrier.downstream]
            gates += gate_rows(Barrier(barrier.upstream, released), number)
            for index in released:
                row = decode_row(texts[index])
                new = msgspec.structs.replace(row, barrier=number)
                change.edit(index, texts[index], row, new, in_any_state=in_any_state)
        change.push("gates", first_gate, gates)
        return change.commit()

    def _stage_profiles(
        self, change: Change, workflow_id: int, rows: Iterable[JobRow], edit: Edit
    ) -> dict[str, str]:
        """The digest that replaces each of the rows' own."""
        digests = list({row.profile for row in rows})
        if edit.profile is None or not digests:
            return {}
        texts = self._broker.call("HMGET", self._broker.key(Key.PROFILES, workflow_id), *digests)
        profiles = [edit.profile(read_profile(text)) for text in texts]
        check_limits(self._broker, profiles)
        entries = list(map(profile_entry, profiles))
        change.profiles = dict(entries)
        return {old: new for old, (new, _) in zip(digests, entries, strict=True)}

    def _stage_barrier(
        self, change: Change, workflow_id: int, indexes: list[int], edit: Edit
    ) -> int | None:
        if edit.dependencies is None:
            return None
        number = self._gates.size(workflow_id)
        upstream = _place(edit.dependencies, self._rows.size(workflow_id), 0)
        if not set(upstream).isdisjoint(self.dependencies(workflow_id).with_downstream(indexes)):
            raise InvalidInput("the jobs' dependencies would make a cycle")
        change.push("gates", number, gate_rows(Barrier(upstream, indexes), number))
        return number


def _place(upstream: tuple[int, ...], first: int, count: int) -> tuple[int, ...]:
    """Turn each `~k` into the index that the k-th new job will have."""
    if not all(-count <= index < first for index in upstream):
        raise InvalidInput("a dependency names a job that is not in the workflow")
    return tuple(sorted({index if index >= 0 else first + ~index for index in upstream}))
