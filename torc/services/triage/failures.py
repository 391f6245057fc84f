"""Groups a workflow's failed jobs by the signatures of their messages."""

from collections import defaultdict
from contextlib import suppress
from typing import Any

from torc.model.errors import BrokerError, NotFound
from torc.model.failures import failure_message, failure_signature
from torc.model.records import Job, Result
from torc.model.states import FAILURES
from torc.model.value import Value
from torc.services.checks import checked_id, window
from torc.store import Store
from torc.util.batches import batches

NO_RESULT = "no result was recorded"
"""The message of a failed job that has none, as after an import without results."""

_JOBS_PER_STEP = 2048


class FailureGroup(Value, frozen=True):
    """The failed jobs of a workflow that have the same signature."""

    signature: str
    """Their message, with its numbers, times and paths masked."""
    job_ids: list[int]
    example: Job
    """The first of them."""
    message: str
    """The example's own message, with nothing masked."""
    result: Result | None
    """The example's last attempt."""
    host: str | None = None
    """Where that attempt ran, if its runner is still known."""

    @property
    def count(self) -> int:
        """How many jobs failed in this way."""
        return len(self.job_ids)


def failure_groups(
    store: Store, workflow_id: int, *, limit: int | None = None
) -> list[FailureGroup]:
    """Group the jobs that are failed, terminated or pending_failed by signature, largest first."""
    failed = store.jobs.states(checked_id(workflow_id, "workflow")).indexes(FAILURES)
    by_signature: dict[str, list[int]] = defaultdict(list)
    for batch in batches(failed, _JOBS_PER_STEP):
        last = store.results.last(workflow_id, batch)
        for index in batch:
            signature = failure_signature(last[index].measures) if index in last else NO_RESULT
            by_signature[signature].append(index)
    largest = sorted(by_signature.items(), key=lambda group: -len(group[1]))
    by_example = {group[1][0]: group for group in window(largest, 0, limit)}
    if not by_example:
        return []
    results = {each.index: each for each in store.results.read(workflow_id, by_example)}
    runners = store.runners.read(sorted({each.runner_id for each in results.values()}))
    hosts = {runner.id: runner.offer.hostname for runner in runners}
    ids, groups = store.jobs.ids(workflow_id), []
    for job in store.jobs.read(workflow_id, by_example):
        (signature, indexes), result = by_example[job.index], results.get(job.index)
        message = failure_message(result.measures) if result else NO_RESULT
        job_ids, host = [ids[at] for at in indexes], hosts.get(result.runner_id) if result else None
        groups.append(FailureGroup(signature, job_ids, job, message, result, host))
    return groups


def peek_failure_groups(store: Store, workflow_id: int, limit: int) -> list[FailureGroup]:
    """Return a workflow's largest groups; none if it is gone or the broker is away."""
    with suppress(NotFound, BrokerError), store.without_retries():
        return failure_groups(store, workflow_id, limit=limit)
    return []


def group_record(group: FailureGroup) -> dict[str, Any]:
    """Make a group's record, as JSON output shows it."""
    measures = group.result.measures if group.result else None
    return {
        "count": group.count,
        "signature": group.signature,
        "example_job_id": group.example.id,
        "example_job_name": group.example.name,
        "message": group.message,
        "status": group.example.status,
        "return_code": measures and measures.return_code,
        "cause": measures and measures.cause,
        "parameters": group.example.parameters,
        "output_tail": measures and measures.tail,
        "job_ids": group.job_ids,
    }
