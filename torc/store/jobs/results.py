"""Reads the results of attempts, and restores them from an export."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby, pairwise

import msgspec
from msgspec.structs import replace

from torc.model.attempts import Measures, Outcome
from torc.model.digests import Digests
from torc.model.errors import NotFound
from torc.model.records import RESULTS_PER_JOB, Result
from torc.model.states import JobStatus
from torc.store.connection.broker import Broker
from torc.store.jobs.reading import JOBS_PER_CALL, JobReader
from torc.store.layout.hashes import scan_hash
from torc.store.layout.keys import Key
from torc.store.layout.rows import encode, queue_name, read_queue_name
from torc.util.batches import batches

_STATUS_OF: dict[str, JobStatus] = {
    Outcome.COMPLETED: JobStatus.COMPLETED,
    Outcome.FAILED: JobStatus.FAILED,
    Outcome.RETRY: JobStatus.FAILED,
    Outcome.LOST: JobStatus.FAILED,
    Outcome.PENDING_FAILED: JobStatus.PENDING_FAILED,
    Outcome.TERMINATED: JobStatus.TERMINATED,
    Outcome.HANDED_BACK: JobStatus.TERMINATED,
    Outcome.OVERRAN: JobStatus.TERMINATED,
    "stopped": JobStatus.CANCELED,
}


class BriefResult(msgspec.Struct, array_like=True, gc=False):
    """A result without its measures."""

    run_id: int
    attempt_id: int
    outcome: str
    runner_id: int
    started_ms: int
    held_ms: int


class _Line(BriefResult):
    """One stored attempt of a job."""

    measures: Measures
    queue: str | None = None
    """The name of the queue that it was claimed from, which says what it had asked for."""


class LastResult(_Line):
    """A job's latest result, as a rerun judges it."""

    @property
    def started_at(self) -> float:
        """When the attempt started, in Unix seconds."""
        return self.started_ms / 1000

    @property
    def finished_at(self) -> float:
        """When the attempt ended, in Unix seconds."""
        return (self.started_ms + self.held_ms) / 1000


_decode_last = msgspec.json.Decoder(LastResult).decode
_decode_briefly = msgspec.json.Decoder(BriefResult).decode_lines
_decode_lines = msgspec.json.Decoder(_Line).decode_lines


class Results:
    """Reads results. Every attempt keeps its own."""

    def __init__(self, broker: Broker) -> None:
        self._broker = broker
        self._jobs = JobReader(broker)

    def read(self, workflow_id: int, indexes: Iterable[int] | None = None) -> Iterator[Result]:
        """The results of these jobs in the order given, or of all; each job's oldest first."""
        chosen = self._jobs.states(workflow_id).indexes() if indexes is None else indexes
        ids = self._jobs.ids(workflow_id)
        for index, text in self._texts(workflow_id, chosen):
            lines = _decode_lines(text)
            for number, line in enumerate(lines, 1):
                yield Result(
                    ids[index],
                    workflow_id,
                    index,
                    number,
                    line.run_id,
                    line.attempt_id,
                    _STATUS_OF[line.outcome],
                    line.outcome,
                    line.runner_id,
                    line.started_ms / 1000,
                    (line.started_ms + line.held_ms) / 1000,
                    line.measures,
                    read_queue_name(line.queue)[0] if line.queue else None,
                    number > 1
                    and line.outcome == Outcome.COMPLETED
                    and _retries(lines[:number]) > 0,
                )

    def jobs_with_any(self, workflow_id: int) -> int:
        """Count a workflow's jobs that have a result."""
        return int(self._broker.call("HLEN", self._broker.key(Key.RESULTS, workflow_id)))

    def retried(self, workflow_id: int) -> set[int]:
        """Find the jobs that have spent a retry since their last reset."""
        tries = scan_hash(self._broker, self._broker.key(Key.TRIES, workflow_id))
        return {int(index) for index, text in tries.items() if msgspec.json.decode(text)["retries"]}

    def read_briefly(
        self, workflow_id: int, indexes: Iterable[int]
    ) -> Iterator[tuple[int, BriefResult]]:
        """Each ended attempt of these jobs, with its job's index. Lighter than `read`."""
        for index, text in self._texts(workflow_id, indexes):
            for result in _decode_briefly(text):
                yield index, result

    def last(self, workflow_id: int, indexes: Iterable[int]) -> dict[int, LastResult]:
        """Read the latest result of each of these jobs that has any."""
        texts = self._texts(workflow_id, indexes)
        return {index: _decode_last(text.rpartition(b"\n")[2]) for index, text in texts}

    def add_digests(
        self, workflow_id: int, results: Mapping[int, tuple[LastResult, Digests]]
    ) -> None:
        """Give these results digests, where they are still the latest of their jobs."""
        key = self._broker.key(Key.RESULTS, workflow_id)
        for batch in batches(results, 500):
            swaps = []
            for index, text in self._texts(workflow_id, batch):
                earlier, newline, last = text.rpartition(b"\n")
                result, digests = results[index]
                if _decode_last(last) == result:
                    line = replace(result, measures=replace(result.measures, digests=digests))
                    new = earlier + newline + encode(line)
                    swaps.append((key, index, text.decode(), new.decode()))
            self._broker.run("write", {"workflow": workflow_id, "swaps": swaps})

    def get(self, result_id: int) -> Result:
        """Read one result by its id, or raise NotFound."""
        try:
            workflow_id, index = self._jobs.locate(result_id // RESULTS_PER_JOB)
            return next(each for each in self.read(workflow_id, [index]) if each.id == result_id)
        except (NotFound, StopIteration):
            raise NotFound(f"there is no result {result_id}") from None

    def restore(self, workflow_id: int, results: Sequence[Result]) -> None:
        """Give a held workflow the results of an export, matched to its jobs by `index`."""
        ordered = sorted(results, key=lambda result: (result.index, result.number))
        texts = {
            index: "\n".join(_line(result) for result in own)
            for index, own in groupby(ordered, lambda result: result.index)
        }
        totals = {
            "run": max((result.run_id for result in results), default=1),
            "exec_seconds": sum(result.measures.exec_seconds for result in results),
        }
        key = self._broker.key(Key.RESULTS, workflow_id)
        for batch in batches(texts, JOBS_PER_CALL):
            commands = [("HSET", key, index, texts[index]) for index in batch]
            args = {"workflow": workflow_id, "commands": commands, "restored": totals}
            self._broker.run("write", args)

    def restore_retries(self, workflow_id: int, indexes: Iterable[int]) -> None:
        """Let these restored jobs, which are about to be completed, have the retries they used."""
        key, run = self._broker.key(Key.TRIES, workflow_id), self._broker.run
        for batch in batches(self._texts(workflow_id, indexes), JOBS_PER_CALL):
            commands = []
            for index, text in batch:
                lines = _decode_briefly(text)
                tried = {"attempt": lines[-1].attempt_id, "retries": _retries(lines)}
                stored = encode(tried | {"losses": 0, "overruns": 0}).decode()
                commands.append(("HSET", key, index, stored))
            run("write", {"workflow": workflow_id, "commands": commands, "has_retries": True})

    def _texts(self, workflow_id: int, indexes: Iterable[int]) -> Iterator[tuple[int, bytes]]:
        key = self._broker.key(Key.RESULTS, workflow_id)
        for batch in batches(indexes, JOBS_PER_CALL):
            texts = zip(batch, self._broker.call("HMGET", key, *batch), strict=True)
            yield from ((index, text) for index, text in texts if text)


def _retries(lines: Sequence[BriefResult]) -> int:
    """Count the retries before a job's last attempt. A reset numbers attempts from 1 again."""
    count = 0
    for earlier, later in pairwise(lines):
        is_same_series = later.attempt_id > earlier.attempt_id
        count = count + (earlier.outcome == Outcome.RETRY) if is_same_series else 0
    return count


def _line(result: Result) -> str:
    started, finished = round(result.started_at * 1000), round(result.finished_at * 1000)
    is_known = _STATUS_OF.get(result.outcome) is result.status
    outcome = result.outcome if is_known else _outcome_of(result.status)
    brief = (result.run_id, result.attempt_id, outcome, result.runner_id)
    queue = queue_name(result.requested, ()) if result.requested else None
    line = _Line(*brief, started, finished - started, result.measures, queue)
    return encode(line).decode()


def _outcome_of(status: JobStatus) -> str:
    return next((word for word, of in _STATUS_OF.items() if of is status), Outcome.FAILED)
