"""Reads the results of attempts."""

import json
from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import attrgetter
from typing import Any

from msgspec.structs import astuple

from torc.model.errors import InvalidInput
from torc.model.records import Result
from torc.model.states import FAILURES, JobStatus
from torc.services.checks import Statuses, checked_id, job_statuses, window
from torc.services.jobs.reading import in_order, jobs_by_workflow
from torc.services.workflows.lifecycle import get_workflow
from torc.store import Store
from torc.store.layout.state_codes import JobStates
from torc.util.batches import batches
from torc.util.windowed import Windowed, of_list

_RESULTS_PER_STEP = 2048


class JobResult(Result, frozen=True):
    """The result of an attempt, with its job's name and parameters."""

    job_name: str = ""
    parameters: dict[str, str] = {}
    """Each value as it was spelled."""

    @property
    def metrics(self) -> dict[str, Any]:
        """What the attempt wrote to `TORC_METRICS_FILE`."""
        return dict(json.loads(self.measures.metrics or "{}"))

    @property
    def return_code(self) -> int:
        """The exit status of the job's command."""
        return self.measures.return_code


def get_result(store: Store, result_id: int) -> JobResult:
    """Return a result by its own id. For a job's, see `results(workflow_id, job_id=...)`."""
    result = store.results.get(checked_id(result_id, "result"))
    return next(_with_jobs(store, result.workflow_id, iter([result])))


def list_results(
    store: Store,
    workflow_id: int,
    *,
    job_id: int | Iterable[int] | None = None,
    all_runs: bool = False,
    run_id: int | None = None,
    status: Statuses = (),
    return_code: int | None = None,
    failed: bool = False,
    runner_id: int | None = None,
    offset: int = 0,
    limit: int | None = None,
    reverse: bool = False,
) -> Iterator[JobResult]:
    """Yield each job's current result; with `all_runs` or a `run_id`, that of every attempt.

    `job_id` is one id or several. `failed` keeps those whose return code is not 0.
    """
    workflow, statuses = get_workflow(store, workflow_id), job_statuses(status)
    is_current = not all_runs and run_id is None
    states, possible = store.jobs.states(workflow_id), set(JobStatus)
    if is_current:
        # A job's state says whether it can have such a result, which saves reading most.
        possible.remove(JobStatus.UNINITIALIZED)
        if workflow.first_claim_at is None:
            possible -= {JobStatus.READY, JobStatus.BLOCKED}
        if failed or (statuses and JobStatus.COMPLETED not in statuses):
            possible.remove(JobStatus.COMPLETED)
    indexes: Iterable[int] = in_order(states, possible, reverse)
    if job_id is not None:
        by_workflow = jobs_by_workflow(store, job_id)
        for other in by_workflow.keys() - {workflow_id}:
            raise InvalidInput(f"job {by_workflow[other][0].id} is in workflow {other}")
        jobs = by_workflow.get(workflow_id, ())
        indexes = sorted((job.index for job in jobs if job.status in possible), reverse=reverse)
    results = store.results.read(workflow_id, indexes)
    if is_current:
        results = _current(results, states, workflow.run_id)
    elif reverse:
        by_job = groupby(results, attrgetter("index"))
        results = (result for _, own in by_job for result in reversed(list(own)))
    chosen = (
        result
        for result in results
        if run_id in (None, result.run_id)
        and runner_id in (None, result.runner_id)
        and return_code in (None, result.measures.return_code)
        and (not failed or result.measures.return_code)
        and (not statuses or result.status in statuses)
    )
    return _with_jobs(store, workflow_id, window(chosen, offset, limit), are_current=is_current)


def paged_results(store: Store, workflow_id: int) -> Windowed[JobResult]:
    """Return each job's current result. Where counts allow it, only the wanted page is read."""
    workflow, total = get_workflow(store, workflow_id), store.results.jobs_with_any(workflow_id)
    is_first_run = workflow.run_id == 1 and workflow.is_started
    ended = sum(workflow.counts[status] for status in (JobStatus.COMPLETED, *FAILURES))
    if total == workflow.size and (is_first_run or ended == total):

        def read(first: int, stop: int) -> Iterator[JobResult]:
            by_job = groupby(
                store.results.read(workflow_id, range(first, stop)), attrgetter("index")
            )
            last = (list(own)[-1] for _, own in by_job)
            return _with_jobs(store, workflow_id, last, are_current=True)

        return Windowed(total, read)
    if is_first_run:  # No result is out of date yet.
        return Windowed(
            total, lambda at, stop: list_results(store, workflow_id, offset=at, limit=stop - at)
        )
    return of_list(list_results(store, workflow_id))


def _with_jobs(
    store: Store, workflow_id: int, results: Iterator[Result], *, are_current: bool = False
) -> Iterator[JobResult]:
    for batch in batches(results, _RESULTS_PER_STEP):
        indexes = {result.index for result in batch}
        jobs = {job.index: job for job in store.jobs.read(workflow_id, indexes)}
        for result in batch:
            job, parameters = jobs.get(result.index), result.measures.parameters
            # An edit that left the result standing may have renamed or corrected a parameter.
            if job and (not parameters or (are_current and job.status is result.status)):
                parameters = job.parameters
            fields: tuple[Any, ...] = (*astuple(result), job.name if job else "", parameters or {})
            yield JobResult(*fields)


def _current(results: Iterator[Result], states: JobStates, run_id: int) -> Iterator[Result]:
    """A job's last result, unless the job has been reset since."""
    for index, own in groupby(results, attrgetter("index")):
        *_, last = own
        if last.run_id == run_id or states[index] is last.status:
            yield last
