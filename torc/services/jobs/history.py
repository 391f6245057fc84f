"""Reads jobs together with their attempts."""

from collections.abc import Sequence
from typing import NamedTuple

from torc.model.records import Job, Result, Workflow
from torc.services.jobs.reading import get_job
from torc.store import Store


class JobHistory(NamedTuple):
    """A job with its attempts and the jobs that it waits for."""

    job: Job
    workflow: Workflow
    results: list[Result]
    """Those of its latest attempts, oldest first."""
    running_in: int | None
    """The run in which its present attempt began, if it is running."""
    hosts: dict[int, str]
    """The host of each runner that made one of these attempts, by the runner's id."""
    upstream: Sequence[int]
    """The positions of the jobs that it depends on."""


def job_history(store: Store, job_id: int, most_attempts: int) -> JobHistory:
    """Read a job with its latest attempts."""
    job = get_job(store, job_id)
    workflow = store.workflows.get(job.workflow_id)
    results = list(store.results.read(workflow.id, [job.index]))[-most_attempts:]
    runner_ids, running_in = {result.runner_id for result in results}, None
    if job.runner_id and job.started_at:
        attempt = store.jobs.running_attempt(workflow.id, job.index)
        running_in = attempt.run if attempt else workflow.run_id
        runner_ids.add(job.runner_id)
    hosts = {runner.id: runner.offer.hostname for runner in store.runners.read(list(runner_ids))}
    upstream = store.jobs.upstream(workflow.id, job.index)
    return JobHistory(job, workflow, results, running_in, hosts, upstream)


def with_last_results(
    store: Store, workflow_id: int, indexes: Sequence[int]
) -> list[tuple[Job, Result | None]]:
    """Read the jobs at these positions, each with the result of its latest attempt."""
    newest = {result.index: result for result in store.results.read(workflow_id, indexes)}
    return [(job, newest.get(job.index)) for job in store.jobs.read(workflow_id, indexes)]
