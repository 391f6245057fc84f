"""Compares the CPUs, memory and time that jobs asked for with their use, and corrects them."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from msgspec.structs import replace

from torc.model.records import Job
from torc.model.resources import DEFAULT_REQUIREMENT, Requirement
from torc.model.states import JobStatus
from torc.services.clusters.recovery import Cause, failure_cause
from torc.services.costs.amounts import (
    CPU_TOLERANCE,
    Amounts,
    Multipliers,
    asked_for,
    fitting,
    used_by,
)
from torc.services.jobs.reading import jobs_in
from torc.services.results.reading import JobResult, list_results
from torc.services.workflows.lifecycle import get_workflow
from torc.services.workflows.tables import Requirements
from torc.store import Store
from torc.util.batches import batches

_JOBS_PER_STEP = 2048
_UNINFORMATIVE_CAUSES = ("runner_lost", "launch")
"""With these causes, a result says nothing of what its job needs."""


class JobUse(NamedTuple):
    """What one attempt asked for and used."""

    job: Job
    result: JobResult
    asked: Amounts
    used: Amounts
    failure: Cause | None
    """None if it completed."""

    @property
    def needed(self) -> Amounts:
        """Return the job's use or, if it was killed for its memory, more than it asked for."""
        if self.failure == "memory" and self.asked.memory_bytes:
            return self.used.most(Amounts(memory_bytes=self.asked.memory_bytes + 1))
        return self.used

    def excess(self) -> dict[str, float]:
        """Return by how many percent its use was above each amount, or below if negative."""
        percents = {
            name: (used / asked - 1) * 100
            for name, asked, used in zip(Amounts._fields, self.asked, self.used, strict=True)
            if asked and used is not None
        }
        if 0 < percents.get("cpus", 0) <= CPU_TOLERANCE * 100:
            percents["cpus"] = 0
        return percents


@dataclass
class GroupUse:
    """The attempts that asked for the same amounts, in one sweep or outside any."""

    name: str
    """The sweep's or, outside a sweep, that of the group's only job. Empty if it has several."""
    requirement: str
    asked: Amounts
    used: Amounts = Amounts()  # noqa: RUF009
    """The most that any of them used."""
    fits: Amounts = Amounts()  # noqa: RUF009
    """The request that would hold all of them."""
    results: int = 0
    failed: int = 0
    core_seconds: float = 0
    """The CPUs that they asked for, times how long they ran."""
    cpu_seconds: float | None = 0
    """How much of that they computed, if it was measured for all."""


class ResourceReport(NamedTuple):
    """What a workflow's jobs asked for and used."""

    groups: list[GroupUse]
    jobs: list[JobUse]
    """Those that failed or used more than they asked for, or all if that was requested."""


class Correction(NamedTuple):
    """A resource requirement before and after it was fitted to its jobs' use."""

    id: int
    old: Requirement
    new: Requirement
    note: str = ""
    """Why it was not lowered, although its measured jobs used less."""


def check_resources(
    store: Store, workflow_id: int, *, run_id: int | None = None, all_jobs: bool = False
) -> ResourceReport:
    """Compare each sweep's requests with its use, in the current results or in those of a run."""
    sweeps = store.workflows.sweeps(get_workflow(store, workflow_id).id)
    sweeps.sort(key=lambda sweep: sweep.first)
    firsts = [sweep.first for sweep in sweeps]
    groups: dict[tuple[str | None, str, Amounts], GroupUse] = {}
    listed = []
    for use in _uses(store, workflow_id, run_id):
        job, measures = use.job, use.result.measures
        at = bisect_right(firsts, job.index) - 1
        sweep = sweeps[at].name if at >= 0 and job.index < firsts[at] + sweeps[at].count else None
        key = sweep, job.profile.requirement.name, use.asked
        if key not in groups:
            groups[key] = GroupUse(sweep or job.name, *key[1:])
        group = groups[key]
        if sweep is None and group.name != job.name:
            group.name = ""
        group.used, group.fits = group.used.most(use.used), group.fits.most(use.needed)
        group.results += 1
        group.failed += use.failure is not None
        nodes = (use.result.requested or job.profile.shape).num_nodes
        group.core_seconds += (use.asked.cpus or 0) * nodes * measures.exec_seconds
        if group.cpu_seconds is None or use.used.cpus is None:
            group.cpu_seconds = None
        else:
            group.cpu_seconds += (measures.avg_cpu_percent or 0) / 100 * measures.exec_seconds
        if all_jobs or use.failure or max(use.excess().values(), default=0) > 0:
            listed.append(use)
    for group in groups.values():
        group.fits = fitting(group.asked, group.fits, Multipliers())
    return ResourceReport(list(groups.values()), listed)


def correct_resources(
    store: Store,
    workflow_id: int,
    *,
    job_ids: Iterable[int] | None = None,
    cpu_multiplier: float = Multipliers().cpus,
    memory_multiplier: float = Multipliers().memory,
    runtime_multiplier: float = Multipliers().runtime,
    downsize: bool = True,
    dry_run: bool = False,
) -> list[Correction]:
    """Fit a workflow's resource requirements, or those of `job_ids`, to what their jobs used.

    An amount is raised if a job needed more. It is lowered only if every job that has the
    requirement has completed and was measured. No job is run again.
    """
    multipliers = Multipliers(cpu_multiplier, memory_multiplier, runtime_multiplier)
    multipliers.check()
    table = Requirements(store)
    rows = [row for row in table.all(workflow_id) if row.value != DEFAULT_REQUIREMENT]
    if job_ids is not None:
        names = {job.profile.requirement.name for job in jobs_in(store, workflow_id, job_ids)}
        rows = [row for row in rows if row.value.name in names]
    demands = _demands(store, workflow_id)
    corrections = []
    for row in rows:
        if demand := demands.get(row.value.name):
            new, note = demand.fit(row.value, multipliers, downsize)
            if new != row.value or note:
                corrections.append(Correction(row.id, row.value, new, note))
    for each in () if dry_run else corrections:
        amounts = ("num_cpus", "memory_bytes", "runtime_seconds")
        table.update(each.id, **{field: getattr(each.new, field) for field in amounts})
    return corrections


@dataclass
class _Demand:
    """What the jobs of one requirement needed, and for how many of them each amount is known."""

    jobs: int = 0
    needed: Amounts = Amounts()  # noqa: RUF009
    measured: tuple[int, ...] = (0, 0, 0)

    def fit(
        self, old: Requirement, multipliers: Multipliers, downsize: bool
    ) -> tuple[Requirement, str]:
        """Return the requirement that suits what was measured, and a note on unmeasured jobs."""
        declares_memory = old.memory_bytes > DEFAULT_REQUIREMENT.memory_bytes
        asked = Amounts(old.num_cpus, old.memory_bytes, old.runtime_seconds)
        needed = self.needed if declares_memory else self.needed._replace(memory_bytes=None)
        fits = fitting(asked, needed, multipliers)
        amounts, unknown = [], 0
        for now, used, fit, measured in zip(asked, needed, fits, self.measured, strict=True):
            assert now is not None and fit is not None
            is_raised = fit > now and (used or 0) > now
            if fit < now and downsize:
                unknown = max(unknown, self.jobs - measured)
            is_lowered = fit < now and downsize and measured == self.jobs
            amounts.append(int(fit if is_raised or is_lowered else now))
        cpus, memory, seconds = amounts
        new = replace(old, num_cpus=cpus, memory_bytes=memory, runtime_seconds=seconds)
        note = f"{unknown:,} of its {self.jobs:,} jobs have not completed or were not measured"
        return new, note if unknown else ""


def _demands(store: Store, workflow_id: int) -> dict[str, _Demand]:
    """By the name of the requirement. A job with a resource tag has none that could be changed."""
    demands: dict[str, _Demand] = {}
    for job in store.jobs.read(workflow_id):
        if not job.profile.tag:
            demands.setdefault(job.profile.requirement.name, _Demand()).jobs += 1
    for use in _uses(store, workflow_id, None):
        if not use.job.profile.tag and (demand := demands.get(use.job.profile.requirement.name)):
            demand.needed = demand.needed.most(use.needed)
            if use.failure is None:
                counts = zip(demand.measured, use.used, strict=True)
                demand.measured = tuple(count + (used is not None) for count, used in counts)
    return demands


def _uses(store: Store, workflow_id: int, run_id: int | None) -> Iterator[JobUse]:
    config = get_workflow(store, workflow_id).settings.execution_config
    results = list_results(store, workflow_id, run_id=run_id)
    for batch in batches(results, _JOBS_PER_STEP):
        found = store.jobs.read(workflow_id, {result.index for result in batch})
        jobs = {job.index: job for job in found}
        for result in batch:
            job = jobs.get(result.index)
            if job and result.measures.cause not in _UNINFORMATIVE_CAUSES:
                is_complete = result.status is JobStatus.COMPLETED
                failure = None if is_complete else failure_cause(result, config)
                asked = asked_for(result.requested or job.profile.shape)
                yield JobUse(job, result, asked, used_by(job, result), failure)
