"""Keeps each lineage's counter, the calls that jobs have made to it, and its state."""

from typing import Any

import msgspec
from msgspec.structs import replace

from torc.model.records import AttemptId, Job, Row
from torc.model.states import JobStatus
from torc.model.value import Value
from torc.model.workflow import UserData
from torc.store import Store

RECORD_PREFIX = "__torc_lineage__"
DOCUMENT_PREFIX = "lineage:"

Swaps = dict[str, tuple[bytes | None, Any]]


class CallCount(Value, frozen=True):
    """How far one job has got with its calls to one lineage."""

    generation: int
    attempt: AttemptId
    answered: int = 0
    """How many calls any attempt has made since the job last completed."""
    made: int = 0
    """How many this attempt has made."""
    last_asked: str = ""
    """A digest of the names that its latest asked for."""


class Lineage:
    """One job's view of a lineage at one moment. Its changes apply only if nothing has moved."""

    def __init__(self, store: Store, job: Job, name: str) -> None:
        self._store = store
        self.job = job
        self.name = name
        self.swaps: Swaps = {}
        self._read: dict[str, bytes | None] = {}
        self._calls: CallCount | None = self._get(f"caller {job.index}", CallCount)
        self.iteration: int = self._get("counter", int) or 0

    @property
    def generation(self) -> int:
        """The job's own: the one that spawned it, or else the counter as its first call saw it."""
        seen = self._calls.generation if self._calls else self.iteration
        return self.generation_of(self.job) or seen

    def generation_of(self, job: Job) -> int:
        """0 for a job that this lineage did not spawn."""
        return job.details.generation if job.details.lineage == self.name else 0

    def calls_in(self, attempt: AttemptId) -> CallCount:
        """Count an attempt's calls. A new one counts from the start, and a success forgets all."""
        known = self._calls
        if known and known.attempt == attempt:
            return known
        answered = known.answered if known and not self._has_completed(known.attempt.run) else 0
        return CallCount(self.generation, attempt, answered)

    def names_of(self, call: int) -> list[str]:
        """List the names of the jobs with which this job's call of that number was answered."""
        return self._get(f"call {self.job.index} {call}", list[str]) or []

    def add_call(self, calls: CallCount, call: int, asked: str, names: list[str]) -> None:
        """Record a call, and the names of the jobs that answered it."""
        counted = replace(calls, answered=max(calls.answered, call), made=call, last_asked=asked)
        self._set(f"caller {self.job.index}", counted)
        self._set(f"call {self.job.index} {call}", names)

    def advance(self, state: Any) -> UserData:
        """Count one more spawning call, and return the record to store with it."""
        self.iteration += 1
        self._set("counter", self.iteration)
        return self.new_record(self.iteration, state)

    def new_record(self, generation: int | None, state: Any) -> UserData:
        """Make a generation's record, or for None the final one, to be stored with `swaps`."""
        # Its own position is not known yet, but the search for it can begin here.
        position = self._store.user_data.column.size(self.job.workflow_id)
        self._set(f"record {generation}", position)
        return self.record_of(generation, state)

    def record_of(self, generation: int | None, state: Any) -> UserData:
        """Make the user data that holds a generation's state."""
        data = {"generation": self.iteration, "spawn_count": self.iteration, "state": state}
        final = {"final": True} if generation is None else {}
        return UserData(record_name(self.name, generation), data | final, is_ephemeral=True)

    def state_of(self, generation: int) -> Any:
        """Return the state that a generation stored, or None."""
        row = self.find_record(generation) if generation else None
        return row.value.data.get("state") if row and isinstance(row.value.data, dict) else None

    def find_record(self, generation: int | None) -> Row[UserData] | None:
        """Find the stored record of a generation, or for None the final one."""
        table, workflow_id = self._store.user_data, self.job.workflow_id
        name, size = record_name(self.name, generation), table.column.size(workflow_id)
        start, count = self._get(f"record {generation}", int), 1
        if start is None and generation is None:
            return None
        start = start or 0
        while start < size:
            for row in table.read(workflow_id, range(start, start + count)):
                if row.value.name == name:
                    return row
            start, count = start + count, min(8 * count, 4096)
        return None

    def _has_completed(self, since_run: int) -> bool:
        results = self._store.results.read(self.job.workflow_id, [self.job.index])
        return any(
            result.status is JobStatus.COMPLETED and result.run_id >= since_run
            for result in results
        )

    def _get(self, part: str, kind: Any) -> Any:
        text = self._raw(part)
        return text and msgspec.json.decode(text, type=kind)

    def _set(self, part: str, value: Any) -> None:
        self.swaps[self._document(part)] = self._raw(part), value

    def _raw(self, part: str) -> bytes | None:
        if part not in self._read:
            documents = self._store.documents
            self._read[part] = documents.raw(self.job.workflow_id, self._document(part))
        return self._read[part]

    def _document(self, part: str) -> str:
        return document_name(part, self.name)


def spawned_names(store: Store, workflow_id: int) -> dict[int, list[str]]:
    """Return the names of the jobs that each job has spawned, by its index."""
    spawned: dict[int, list[str]] = {}
    for name, names in store.documents.all(
        workflow_id, f"{DOCUMENT_PREFIX}call ", list[str]
    ).items():
        spawned.setdefault(int(name.split()[1]), []).extend(names)
    return spawned


def record_name(lineage: str, generation: int | None) -> str:
    """Return the name of the user data that holds a generation's state, or for None the final."""
    suffix = "final" if generation is None else f"g{generation:06d}"
    return f"{RECORD_PREFIX}{lineage}__{suffix}"


def document_name(part: str, lineage: str) -> str:
    """Return the name of the document that holds one part of a lineage."""
    return f"{DOCUMENT_PREFIX}{part}:{lineage}"
