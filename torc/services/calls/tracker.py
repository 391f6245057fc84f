"""Stores an executor's calls as jobs, in batches, and learns of their ends."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from torc.model.calls import Call, Pickled
from torc.model.errors import NotFound
from torc.model.graph import JobColumns, JobDetails
from torc.model.states import JobStatus
from torc.services.calls.entry import Entry
from torc.store import Store
from torc.store.jobs.calls import Endings, NewestResult, Restarted
from torc.store.workflows.changes import Forgotten

T = TypeVar("T")

_CALLS_PER_BATCH = 512
_MOST_RESERVED_IDS = 16_384
_CHECK_SECONDS = 1.0
_FEW_CALLS = 8
"""The results of so few calls are read along with every event, which saves a round trip."""


class CallTracker:
    """Keeps each call until it has ended, and stores it again if the broker forgets it.

    Its methods may be called from any thread, and again after BrokerUnavailable. Each call that
    ends is put on `ended`.
    """

    def __init__(self, store: Store, workflow_id: int) -> None:
        self.unsent: deque[Entry] = deque()
        """The calls that `flush` is to store. Append to it without a lock."""
        self.ended: deque[Entry] = deque()
        self._store, self._id = store, workflow_id
        self._lock = threading.Condition()
        self._restarted_at = store.calls.restarted_at()
        self._cursor = store.events.cursor(workflow_id)
        workflow = store.workflows.get(workflow_id)
        self._origin, self._size = workflow.origin, workflow.size
        self._stored: dict[int, Entry] = {}
        """The calls that are stored and have not ended, by rising index."""
        self._doubtful: list[Entry] = []
        """A batch that may or may not have been stored."""
        self._ids, self._ids_wanted = range(0), 1
        self._check_at = 0.0

    def adopt(self) -> list[Entry]:
        """Follow all the calls that the workflow already has, and return them in order."""
        entries: dict[int, Entry] = {}
        for job in self._store.jobs.read(self._id):
            if (call := job.details.call) and job.profile.function:
                given = (
                    entries.get(each) if isinstance(each, int) else each for each in call.inputs
                )
                inputs = tuple(filter(None, given))
                name = job.name.removesuffix(f"_{job.id}")
                entry = entries[job.index] = Entry(
                    name, job.profile, job.priority, call.data, call.files, inputs
                )
                entry.index, entry.job_id = job.index, job.id
                entry.restarted_at = self._restarted_at
        for index, identity in self._store.calls.identities(self._id, list(entries)).items():
            entries[index].added_after = identity.added_after
        self._stored |= entries
        return list(entries.values())

    @property
    def is_in_doubt(self) -> bool:
        """Whether `flush` has yet to learn if its last batch was stored."""
        return bool(self._doubtful)

    def await_stored(self, entry: Entry, seconds: float) -> bool:
        """Wait up to `seconds` until a call is stored or has ended, and return whether it is."""
        with self._lock:
            return self._lock.wait_for(lambda: self._is_stored(entry), seconds)

    def flush(self) -> list[Entry]:
        """Store one batch of the unsent calls, and return it."""
        with self._lock:
            if self._doubtful:
                self._resynchronize()
            batch = self._next_batch()
            try:
                if not batch or self._store.calls.append(
                    self._id, self._size, self._ids.start, self._columns(batch), self._restarted_at
                ):
                    self._doubtful, self._ids = [], self._ids[len(batch) :]
                    self._stored.update(enumerate(batch, self._size))
                    self._size += len(batch)
                    self._lock.notify_all()
                    return batch
            except Forgotten:
                pass
            self._resynchronize()
            return []

    def follow(self, seconds: float) -> None:
        """Wait up to `seconds` for news of calls that have ended."""
        with self._lock:
            before = self._restarted_at
            likely = list(self._stored) if len(self._stored) <= _FEW_CALLS else []
        news = self._store.calls.await_news(self._id, self._cursor, seconds, likely, before)

        def take() -> None:
            if before == self._restarted_at:
                self._end(news.endings, news.results)
                self._cursor = news.cursor

        self._current(take)
        if time.monotonic() >= self._check_at:
            self.check()

    def check(self) -> None:
        """Read the states of the calls, since only the latest events are kept."""
        began = time.monotonic()
        if self._store.calls.restarted_at() != self._restarted_at or not self._exists():
            with self._lock:
                self._resynchronize()
        self._current(self._check_states)
        now = time.monotonic()
        self._check_at = now + max(_CHECK_SECONDS, min(50 * (now - began), 10))

    def withdraw(self, entries: Sequence[Entry]) -> None:
        """Cancel those of these calls that no runner has."""

        def withdraw() -> None:
            if self._doubtful:
                self._resynchronize()
            waiting = {each.index: each for each in entries if not each.status}
            indexes = [index for index in waiting if index is not None]
            canceled = indexes and self._store.calls.withdraw(self._id, indexes, self._restarted_at)
            for entry in (*(e for e in entries if e.index is None), *map(waiting.get, canceled)):
                if entry and not entry.status:
                    self._finish(entry, JobStatus.CANCELED)

        self._current(withdraw)

    def stop(self, entries: Sequence[Entry]) -> None:
        """Cancel these calls, even if they are running. Those end once they have been stopped."""
        with self._lock:
            self.withdraw(entries)
            if running := [e.index for e in entries if not e.status and e.index is not None]:
                self._store.jobs.end(self._id, running, JobStatus.CANCELED)

    def is_running(self, entry: Entry) -> bool:
        """Whether a runner is making a call now."""
        indexes = [] if entry.index is None or entry.status else [entry.index]
        jobs = self._store.jobs.read(self._id, indexes)
        return any(job.status is JobStatus.RUNNING for job in jobs)

    def drop(self, entries: Iterable[Entry]) -> None:
        """Free the broker's memory of completed calls."""
        ids = {each.index: each for each in entries if each.index is not None}

        def drop() -> None:
            old = {each for each in ids.values() if each.restarted_at != self._restarted_at}
            gone = {each.index for each in old - self._still_stored(old)}
            if indexes := ids.keys() - gone:
                self._store.calls.drop(self._id, list(indexes), self._restarted_at)

        self._current(drop)

    def _is_stored(self, entry: Entry) -> bool:
        return bool(entry.status) or (
            entry.index is not None and self._stored.get(entry.index) is entry
        )

    def _still_stored(self, entries: Iterable[Entry]) -> set[Entry]:
        """Find the calls that the broker has, and has not replaced after forgetting them."""
        placed = [(each.index, each) for each in entries if each.index is not None]
        found = self._store.calls.identities(self._id, sorted({at for at, _ in placed}))
        return {each for at, each in placed if found.get(at) == (each.job_id, each.added_after)}

    def _current(self, action: Callable[[], T]) -> T:
        """Do something with indexes, catching up first with any restart of the broker."""
        with self._lock:
            while True:
                try:
                    return action()
                except Restarted:
                    self._resynchronize()

    def _next_batch(self) -> list[Entry]:
        """Take calls off `unsent`, and give them their indexes and ids."""
        unsent, size = self.unsent, self._size
        if unsent and not self._ids:
            self._ids_wanted = min(max(4 * self._ids_wanted, len(unsent)), _MOST_RESERVED_IDS)
            self._ids = self._store.calls.reserve_ids(self._ids_wanted)
        batch = self._doubtful = []
        first_id, room = self._ids.start, min(_CALLS_PER_BATCH, len(self._ids))
        while unsent and len(batch) < room:
            entry = unsent.popleft()
            if entry.inputs and not entry.status and any(map(self._will_never_come, entry.inputs)):
                self._finish(entry, JobStatus.CANCELED)
            if not entry.status:
                entry.index, entry.job_id = size + len(batch), first_id + len(batch)
                entry.added_after = entry.restarted_at = self._restarted_at
                batch.append(entry)
        return batch

    def _will_never_come(self, given: Entry | Pickled) -> bool:
        return isinstance(given, Entry) and given.status not in (None, JobStatus.COMPLETED)

    def _reference(self, given: Entry | Pickled) -> int | Pickled:
        if isinstance(given, Pickled):
            return given
        if given.restarted_at != self._restarted_at:
            return given.value or Pickled()
        assert given.index is not None
        return given.index

    def _columns(self, batch: list[Entry]) -> JobColumns:
        inputs = [tuple(map(self._reference, each.inputs)) if each.inputs else () for each in batch]
        return JobColumns(
            names=[each.job_name or f"{each.name}_{each.job_id}" for each in batch],
            commands=[
                f.command if (f := each.profile.function) else each.command for each in batch
            ],
            profiles=[each.profile for each in batch],
            priorities=[each.priority for each in batch],
            details=[
                JobDetails(
                    call=Call(each.data, each.files, given) if each.profile.function else None,
                    parameter_values=each.parameter_values,
                )
                for each, given in zip(batch, inputs, strict=True)
            ],
            dependencies=[
                tuple(sorted({at for at in given if isinstance(at, int)})) if given else ()
                for given in inputs
            ],
        )

    def _end(self, endings: Endings, results: dict[int, NewestResult | None]) -> None:
        """End calls. `results` has those that were read already."""
        stored = self._stored
        ended = {at: status for run, status in endings for at in run if at in stored}
        if unread := [index for index in ended if index not in results]:
            read = self._store.calls.newest(self._id, unread, self._restarted_at)
            results.update(zip(unread, read, strict=True))
        for index, status in ended.items():
            entry = stored[index]
            if result := results[index]:
                entry.value = result.measures.value
                if status is not JobStatus.COMPLETED:
                    entry.measures = result.measures
            self._finish(entry, status)

    def _finish(self, entry: Entry, status: JobStatus) -> None:
        if entry.index is not None:
            self._stored.pop(entry.index, None)
        entry.status, entry.data = status, b""
        self.ended.append(entry)

    def _check_states(self) -> None:
        if self._stored:
            first, last = next(iter(self._stored)), next(reversed(self._stored))
            self._end(self._store.calls.endings(self._id, first, last), {})

    def _exists(self) -> bool:
        return any(each.origin == self._origin for each in self._store.workflows.read([self._id]))

    def _resynchronize(self) -> None:
        """Catch up after a restart, a lost reply or another client's jobs. Raises NotFound."""
        restarted_at = self._store.calls.restarted_at()
        cursor = self._store.events.cursor(self._id)
        if not self._exists():
            raise NotFound(f"workflow {self._id} has been deleted")
        size = self._store.workflows.get(self._id).size
        has_restarted = restarted_at != self._restarted_at
        unsure = [*(self._stored.values() if has_restarted else ()), *self._doubtful]
        kept = self._still_stored(unsure)

        if has_restarted:
            self._stored, self._cursor = {}, cursor
        missing = []
        for entry in unsure:
            entry.restarted_at = restarted_at
            if entry.index is not None and entry in kept:
                self._stored[entry.index] = entry
            else:
                entry.index = entry.job_id = None
                missing.append(entry)
        self.unsent.extendleft(reversed(missing))
        self._restarted_at, self._size, self._check_at = restarted_at, size, 0
        self._doubtful, self._ids, self._ids_wanted = [], range(0), 1
