"""Reading and changing jobs."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from torc.model.errors import InvalidInput, NotFound
from torc.model.graph import JobProfile
from torc.model.records import Job
from torc.model.resources import Requirement
from torc.model.states import FINISHED, JobStatus
from torc.model.units import parse_duration
from torc.services.checks import (
    Statuses,
    check_job,
    check_priority,
    checked_id,
    checked_labels,
    job_statuses,
    window,
)
from torc.services.connected import Connected
from torc.services.reruns.staleness import note_edit
from torc.store import Edit, Store
from torc.store.layout.state_codes import JobStates

if TYPE_CHECKING:
    from torc.services.jobs.adding import NewJob


class Jobs(Connected):
    def job_named(self, workflow_id: int, name: str) -> Job:
        found = self.store.jobs.find(workflow_id, [name])
        for job in self.store.jobs.read(workflow_id, found.values()):
            return job
        raise NotFound(f"workflow {workflow_id} has no job named {name!r}")

    def jobs(
        self,
        workflow_id: int,
        *,
        status: Statuses = (),
        labels: Iterable[str] = (),
        upstream_job_id: int | None = None,
        offset: int = 0,
        limit: int | None = None,
        reverse: bool = False,
    ) -> Iterator[Job]:
        """A workflow's jobs in the order of their ids, read as they are needed.

        They can be narrowed to those that have a `status`, all these `labels`, or depend directly
        on one job.
        """
        states = self.store.jobs.states(checked_id(workflow_id, "workflow"))
        indexes = in_order(states, job_statuses(status) or set(JobStatus), reverse)
        if upstream_job_id is not None:
            upstream = self.job(upstream_job_id)
            dependents = self.store.jobs.dependencies(workflow_id).dependents(upstream.index)
            kept = set(dependents if upstream.workflow_id == workflow_id else ())
            indexes = filter(kept.__contains__, indexes)
        if wanted := set(checked_labels(labels)):
            if not any(
                wanted <= set(p.labels) for p in self.store.jobs.profiles(workflow_id).values()
            ):
                return iter(())
            jobs = self.store.jobs.read(workflow_id, indexes)
            return window((j for j in jobs if wanted <= set(j.profile.labels)), offset, limit)
        return self.store.jobs.read(workflow_id, window(indexes, offset, limit))

    def dependencies(self, workflow_id: int) -> Iterator[tuple[Job, Job]]:
        """Each job with each job that it waits for."""
        jobs = {job.index: job for job in self.jobs(workflow_id)}
        graph = self.store.jobs.dependencies(workflow_id)
        return (
            (job, jobs[index])
            for job in jobs.values()
            for index in graph.upstream(job.index)
            if index in jobs
        )

    def update_job(
        self,
        job_id: int,
        *,
        name: str | None = None,
        command: str | None = None,
        priority: int | None = None,
        labels: Iterable[str] | None = None,
        requirement_id: int | None = None,
        timeout: str | None = None,
    ) -> Job:
        """Change the fields that are given, in any state. `labels=[]` clears the labels.

        A ready job moves to its new queue at once. A finished job with a new command runs again
        at the next `rerun`.
        """
        job = self.job(job_id)
        check_job(
            job.name if name is None else name,
            job.command if command is None else command,
            job.priority if priority is None else priority,
        )
        requirement = None
        if requirement_id is not None:
            row = self.store.requirements.get(requirement_id)
            if row.workflow_id != job.workflow_id:
                raise InvalidInput(f"resource requirement {row.id} is of another workflow")
            requirement = row.value
        edit = Edit(name, command, priority, profile_change(labels, requirement, timeout))
        edit_jobs(self.store, [job], edit)
        if command not in (None, job.command):
            note_edit(self.store, job.workflow_id, "job", job.index)
        return self.job(job_id)

    def update_jobs(
        self,
        job_ids: Iterable[int],
        *,
        priority: int | None = None,
        labels: Iterable[str] | None = None,
    ) -> None:
        """Give many jobs the same priority or labels."""
        if priority is not None:
            check_priority(priority)
        change, by_workflow = profile_change(labels), self._by_workflow(job_ids)
        edit = Edit(priority=priority, profile=change)
        for profile in {job.profile for jobs in by_workflow.values() for job in jobs}:
            change(profile)  # Refuses before anything has changed.
        for jobs in by_workflow.values():
            edit_jobs(self.store, jobs, edit)

    def add_jobs(self, workflow_id: int, jobs: "Sequence[NewJob]") -> list[int]:
        """Add jobs to a stored workflow and return their ids. Unless it is held, they may run."""
        from torc.services.jobs.adding import add_jobs

        return add_jobs(self.store, workflow_id, jobs)

    def cancel_jobs(self, job_ids: Iterable[int]) -> list[int]:
        """Cancel the unfinished ones and return their ids. To dependents it is like a failure."""
        canceled = []
        for workflow_id, jobs in self._by_workflow(job_ids).items():
            unfinished = [job for job in jobs if job.status not in FINISHED]
            self.store.jobs.end(workflow_id, [job.index for job in unfinished], JobStatus.CANCELED)
            canceled += [job.id for job in unfinished]
        return canceled

    def delete_jobs(self, job_ids: Iterable[int]) -> None:
        """Running ones are stopped. Their results go too, and no job waits for them any more."""
        for workflow_id, jobs in self._by_workflow(job_ids).items():
            self.store.jobs.delete(workflow_id, [job.index for job in jobs])

    def _by_workflow(self, job_ids: Iterable[int]) -> dict[int, list[Job]]:
        """Ids are mostly consecutive, so each is first looked for right after the one before."""
        jobs, wanted = self.store.jobs, sorted(set(job_ids))
        found: dict[int, list[Job]] = {}
        at = 0
        while at < len(wanted):
            first = self.job(wanted[at])
            guesses = (first.index + job_id - first.id for job_id in wanted[at + 1 : at + 2048])
            own = found.setdefault(first.workflow_id, [])
            for job in chain([first], jobs.read(first.workflow_id, guesses)):
                if job.id != wanted[at]:
                    break
                own.append(job)
                at += 1
        return found


def edit_jobs(store: Store, jobs: Sequence[Job], edit: Edit) -> None:
    """Of one workflow. A tagged job that loses its labels on a cluster needs its placement now."""
    workflow_id, change = jobs[0].workflow_id, edit.profile
    if change and (tagged := {job.profile for job in jobs if job.profile.tag}):
        from torc.autoscale.scheduling import place_latecomers

        place = place_latecomers(store, workflow_id, map(change, tagged))
        edit = edit._replace(profile=lambda profile: place(change(profile)))
    store.jobs.edit(workflow_id, [job.index for job in jobs], edit)


def profile_change(
    labels: Iterable[str] | None = None,
    requirement: Requirement | None = None,
    timeout: str | None = None,
) -> Callable[[JobProfile], JobProfile]:
    """For an `Edit`. A requirement takes the place of a resource tag."""
    changes: dict[str, Any] = {}
    if labels is not None:
        changes["labels"] = checked_labels(labels)
    if timeout is not None:
        if (seconds := parse_duration(timeout)) <= 0:
            raise InvalidInput("a timeout must be more than zero")
        changes["timeout_seconds"] = seconds
    if requirement is not None:
        changes |= {"requirement": requirement, "tag": None, "placement": None}

    def changed(profile: JobProfile) -> JobProfile:
        if changes.get("labels") and profile.scheduler:
            raise InvalidInput(
                f"a job that is bound to scheduler {profile.scheduler!r} cannot have labels"
            )
        return replace(profile.unplaced() if changes.get("labels") else profile, **changes)

    return changed


def in_order(states: JobStates, statuses: set[JobStatus], reverse: bool) -> Iterator[int]:
    if not reverse:
        return states.indexes(statuses)
    last = len(states) - 1
    return (last - index for index in JobStates(states.letters[::-1]).indexes(statuses))
