"""Reads the results of attempts."""

import json
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain, groupby, islice
from operator import attrgetter
from typing import Any, NamedTuple

from msgspec.structs import astuple

from torc.model.records import Result
from torc.model.states import FAILURES, JobStatus
from torc.services.checks import Statuses, checked_id, job_statuses, several, window
from torc.services.jobs.reading import in_order, jobs_in
from torc.services.workflows.lifecycle import get_workflow
from torc.services.workflows.list_cache import Key, ListCache
from torc.store import Store
from torc.store.layout.state_codes import JobStates
from torc.util.batches import batches
from torc.util.windowed import Windowed, by_value, of_list, of_numbers

_RESULTS_PER_STEP = 2048
_USAGE = ("peak_memory_bytes", "avg_memory_bytes", "peak_cpu_percent", "avg_cpu_percent")
_ATTRIBUTES = {
    **{name: f"measures.{name}" for name in ("return_code", *_USAGE)},
    "exec_time_minutes": "measures.exec_seconds",
    "completion_time": "finished_at",
    "compute_node_id": "runner_id",
}
"""What to sort by for a field of a result's record, which spares making the records."""


class ResultFilter(NamedTuple):
    """The filters of `list_results`."""

    job_id: int | tuple[int, ...] | None = None
    all_runs: bool = False
    run_id: int | None = None
    statuses: frozenset[JobStatus] = frozenset()
    return_code: int | None = None
    failed: bool = False
    runner_id: int | None = None

    @property
    def is_current(self) -> bool:
        """Whether it is about each job's current result only."""
        return not self.all_runs and self.run_id is None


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
    ids = tuple(several(job_id)) if isinstance(job_id, Iterable) else job_id
    statuses = frozenset(job_statuses(status))
    wanted = ResultFilter(ids, all_runs, run_id, statuses, return_code, failed, runner_id)
    chosen = window(_matching(store, workflow_id, wanted, reverse), offset, limit)
    return _with_jobs(store, workflow_id, chosen, are_current=wanted.is_current)


def _matching(
    store: Store,
    workflow_id: int,
    wanted: ResultFilter,
    reverse: bool = False,
    among: Iterable[int] | None = None,
) -> Iterator[Result]:
    """Yield the results that pass a filter, of all jobs or of those `among` some indexes."""
    job_id, _, run_id, statuses, return_code, failed, runner_id = wanted
    workflow, is_current = get_workflow(store, workflow_id), wanted.is_current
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
        jobs = jobs_in(store, workflow_id, job_id)
        indexes = sorted((job.index for job in jobs if job.status in possible), reverse=reverse)
    elif among is not None:
        indexes = (index for index in among if states[index] in possible)
    results = store.results.read(workflow_id, indexes)
    if is_current:
        results = _current(results, states, workflow.run_id)
    elif reverse:
        by_job = groupby(results, attrgetter("index"))
        results = (result for _, own in by_job for result in reversed(list(own)))
    return (
        result
        for result in results
        if run_id in (None, result.run_id)
        and runner_id in (None, result.runner_id)
        and return_code in (None, result.measures.return_code)
        and (not failed or result.measures.return_code)
        and (not statuses or result.status in statuses)
    )


def paged_results(
    store: Store,
    cache: ListCache,
    workflow_id: int,
    wanted: ResultFilter,
    sort_by: str | None = None,
) -> Windowed[JobResult]:
    """Return the results that pass a filter, by id or by a field of their records."""

    key_of = attrgetter("index", "number")

    def scan(among: Iterable[int] | None = None) -> Iterator[Key]:
        return map(key_of, _matching(store, workflow_id, wanted, among=among))

    def scan_sorted(field: str) -> Windowed[Key]:
        results = _matching(store, workflow_id, wanted)
        if field == "job_name":
            results = _with_jobs(store, workflow_id, results)
        value_of = attrgetter(_ATTRIBUTES.get(field, field))
        return of_numbers(by_value((key_of(each), value_of(each)) for each in results), 2)

    def read(keys: list[Key]) -> Iterator[Result]:
        own = store.results.read(workflow_id, dict.fromkeys(index for index, _ in keys))
        found: dict[Key, Result] = {(each.index, each.number): each for each in own}
        return (found[key] for key in keys if key in found)

    def scanned() -> Windowed[Result]:
        query = "results", wanted, sort_by
        if sort_by:
            sort = partial(scan_sorted, sort_by)
            keys = cache.get(store, workflow_id, query, sort, follows_progress=True)
        elif wanted.job_id is None:
            keys = cache.by_job(store, workflow_id, query, scan, 2)
        else:
            keys = of_list(scan())
        return keys.mapped(read)

    is_plain = wanted == ResultFilter() and not sort_by
    chosen = _current_by_counts(store, workflow_id, scanned) if is_plain else scanned()
    return chosen.mapped(
        lambda own: _with_jobs(store, workflow_id, iter(own), are_current=wanted.is_current)
    )


def _current_by_counts(
    store: Store, workflow_id: int, scanned: Callable[[], Windowed[Result]]
) -> Windowed[Result]:
    """Return each job's current result, without a scan where the workflow's counts allow it."""
    workflow, total = get_workflow(store, workflow_id), store.results.jobs_with_any(workflow_id)
    is_first_run = workflow.run_id == 1 and workflow.is_started  # No result is out of date yet.
    ended = sum(workflow.counts[status] for status in (JobStatus.COMPLETED, *FAILURES))

    def last_of(first: int, stop: int) -> Iterator[Result]:
        by_job = groupby(store.results.read(workflow_id, range(first, stop)), attrgetter("index"))
        return (list(own)[-1] for _, own in by_job)

    def from_the_start(first: int, stop: int) -> Iterable[Result]:
        if first > _RESULTS_PER_STEP:
            return scanned().read(first, stop)
        return islice(chain(last_of(0, stop), last_of(stop, workflow.size)), first, stop)

    if total == workflow.size and (is_first_run or ended == total):
        return Windowed(total, last_of)
    return Windowed(total, from_the_start) if is_first_run else scanned()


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
