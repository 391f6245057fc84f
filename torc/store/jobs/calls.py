"""Adds, follows and drops the jobs of an executor, each step in one round trip."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec

from torc.model.attempts import Measures
from torc.model.errors import Conflict, InvalidInput
from torc.model.graph import MAX_JOBS, JobColumns
from torc.model.states import FINISHED, JobStatus
from torc.store.connection.broker import Broker, Refused
from torc.store.jobs.reading import JOBS_PER_CALL, JobReader
from torc.store.jobs.results import BriefResult
from torc.store.layout.columns import Column, Span
from torc.store.layout.keys import Key
from torc.store.layout.ranges import range_texts
from torc.store.layout.state_codes import STATUS_OF, StateCode
from torc.store.layout.workflow_record import decode_record
from torc.store.maintenance import finish_workflow_maintenance
from torc.store.workflows.changes import Change, NewJobs
from torc.util.batches import batches

_JOBS_PER_SCRIPT = 512
_GATES_PER_SCRIPT = 100
"""A script may put off looking at more than these."""
_ENTRIES_PER_CALL = 200

_ENDING_OF = {code: status for code, status in STATUS_OF.items() if status in FINISHED}
_ENDING_OF[StateCode.DELETED.value] = JobStatus.CANCELED
_find_endings = re.compile(f"([{''.join(_ENDING_OF)}])\\1*+").finditer

Endings = list[tuple[range, JobStatus]]
"""Runs of jobs that have ended. Deleted ones count as canceled."""


class Restarted(Conflict):
    """The broker has restarted, so a job may be missing and its index may name another."""


class NewestResult(BriefResult):
    """The result of a job's newest attempt."""

    measures: Measures


class News(NamedTuple):
    """What a workflow's latest events say."""

    cursor: str
    """The id of the last event."""
    endings: Endings
    results: dict[int, NewestResult | None]
    """Of some jobs, by index, as read after the events."""


class Identity(NamedTuple):
    """Tells a job from any other. A broker that has forgotten an id gives it out again."""

    job_id: int
    added_after: int
    """The broker's last restart before the job was added."""


_decode_result = msgspec.json.Decoder(NewestResult).decode


class Calls:
    """Does for a client that keeps track of its jobs what `Jobs` does for any.

    `restarted_at` is what the caller last got from the method of that name.
    """

    def __init__(self, broker: Broker) -> None:
        self._broker = broker
        self._rows = Column(broker, "jobs", "job")
        self._gates = Column(broker, "gates", "gate")
        self._jobs = JobReader(broker)

    def restarted_at(self) -> int:
        """Read when the broker last came back, perhaps without its latest writes."""
        return int(self._broker.call("HGET", self._broker.key(Key.META), "restarted_at") or 0)

    def reserve_ids(self, count: int) -> range:
        """Reserve ids for new jobs."""
        first = self._rows.reserve_ids(count)
        return range(first, first + count)

    def append(
        self, workflow_id: int, first: int, first_id: int, jobs: JobColumns, restarted_at: int
    ) -> bool:
        """Add jobs whose names are new, or return False unless the workflow has `first` jobs.

        Raises Forgotten if the ids are no longer reserved, or the broker has restarted.
        """
        if first + len(jobs) > MAX_JOBS:
            raise InvalidInput(f"a workflow holds at most {MAX_JOBS:,} jobs")
        first_gate = self._gates.size(workflow_id) if any(jobs.dependencies) else 0
        new, change = NewJobs(jobs, first, first_gate), Change(self._broker, workflow_id)
        change.profiles, change.adds_calls = new.profile_texts, True
        change.restarted_at = restarted_at
        change.push("gates", first_gate, new.gates)
        change.push("jobs", first, new.rows(first_id, 0, len(jobs)))
        change.spans.append(Span(workflow_id, "jobs", first, first_id, len(jobs)))
        is_added = change.commit()
        if is_added and len(new.gates) > _GATES_PER_SCRIPT:
            finish_workflow_maintenance(self._broker, workflow_id)
        return is_added

    def identities(self, workflow_id: int, indexes: Sequence[int]) -> dict[int, Identity]:
        """Identify the jobs at sorted indexes, leaving out those that do not exist."""
        if not indexes:
            return {}
        headings = list(self._jobs.headings(workflow_id, indexes))
        text = self._broker.call("GET", self._broker.key(Key.WORKFLOW, workflow_id))
        additions = [(0, "0"), *(decode_record(text).additions if text else ())]
        firsts = [first for first, _ in additions]
        return {
            index: Identity(heading.id, int(additions[bisect_right(firsts, index) - 1][1]))
            for index, heading in headings
        }

    def await_news(
        self, workflow_id: int, after: str, seconds: float, likely: Sequence[int], restarted_at: int
    ) -> News:
        """Wait for the events after an id, and read the results of the `likely` jobs with them."""
        key = self._broker.key(Key.EVENTS, workflow_id)
        options = b"COUNT", _ENTRIES_PER_CALL, b"BLOCK", max(round(seconds * 1000), 1)
        reads = self._result_reads(workflow_id, likely) if likely else ()
        reply, *rest = self._broker.calls([(b"XREAD", *options, b"STREAMS", key, after), *reads])
        if not reply:
            return News(after, [], {})
        endings: Endings = []
        for _, (kind, moves, *_author) in reply[0][1]:
            for run in moves.decode().split() if kind == b"job" else ():
                first, _, codes = run.partition(":")
                endings += _endings(int(first), codes)
        results = {}
        if endings and likely:
            with suppress(Restarted):
                results = dict(zip(likely, _results(rest, restarted_at), strict=True))
        return News(reply[0][1][-1][0].decode(), endings, results)

    def endings(self, workflow_id: int, first: int, last: int) -> Endings:
        """Read which jobs of a range have ended."""
        codes = self._broker.call(
            "GETRANGE", self._broker.key(Key.STATES, workflow_id), first, last
        )
        return list(_endings(first, codes.decode()))

    def newest(
        self, workflow_id: int, indexes: Sequence[int], restarted_at: int | None = None
    ) -> list[NewestResult | None]:
        """Read the newest result of each of these jobs. Raises Restarted."""
        return _results(self._broker.calls(self._result_reads(workflow_id, indexes)), restarted_at)

    def withdraw(self, workflow_id: int, indexes: Sequence[int], restarted_at: int) -> list[int]:
        """Cancel the jobs that no runner has, and return the canceled. Raises Restarted."""
        canceled: list[int] = []
        for batch in batches(indexes, _JOBS_PER_SCRIPT):
            canceled += self._run("withdraw", workflow_id, restarted_at, indexes=batch)
        finish_workflow_maintenance(self._broker, workflow_id)
        return canceled

    def drop(self, workflow_id: int, indexes: Sequence[int], restarted_at: int) -> None:
        """Free the memory of completed jobs, which still count as completed. Raises Restarted."""
        for ranges in range_texts(sorted(indexes), _JOBS_PER_SCRIPT, _JOBS_PER_SCRIPT):
            self._run("drop", workflow_id, restarted_at, ranges=ranges)

    def _result_reads(self, workflow_id: int, indexes: Sequence[int]) -> list[Any]:
        key = self._broker.key(Key.RESULTS, workflow_id)
        reads = [(b"HMGET", key, *batch) for batch in batches(indexes, JOBS_PER_CALL)]
        return [*reads, (b"HGET", self._broker.key(Key.META), b"restarted_at")]

    def _run(self, script: str, workflow_id: int, restarted_at: int, **args: object) -> Any:
        try:
            args |= {"workflow": workflow_id, "restarted_at": restarted_at}
            return self._broker.run(script, args)
        except Refused:
            raise Restarted from None


def _results(replies: list[Any], restarted_at: int | None) -> list[NewestResult | None]:
    *pages, mark = replies
    if restarted_at not in (None, int(mark or 0)):
        raise Restarted
    return [text and _decode_result(text.rpartition(b"\n")[2]) for each in pages for text in each]


def _endings(first: int, codes: str) -> Iterator[tuple[range, JobStatus]]:
    for run in _find_endings(codes):
        yield range(first + run.start(), first + run.end()), _ENDING_OF[run[1]]
