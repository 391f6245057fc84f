"""Plans a whole graph in advance, as the `slurm_schedulers` and actions of a spec."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from msgspec.structs import replace

from torc.autoscale.planning.packing import Load, Work
from torc.autoscale.planning.planner import Planner
from torc.autoscale.planning.pool import Pool
from torc.autoscale.planning.pools import NO_LIMIT
from torc.autoscale.planning.sizing import LONGEST_STRETCH
from torc.autoscale.planning.tags import distinct
from torc.model.graph import JobColumns
from torc.model.states import FINISHED, JobStatus
from torc.model.units import format_walltime
from torc.model.workflow import Action, SlurmScheduler
from torc.schedulers.request import Request
from torc.store import Store
from torc.store.jobs.barriers import Dependencies
from torc.store.layout.state_codes import JobStates


class Sizing(NamedTuple):
    """How stages are grouped and sized."""

    by_requirement: bool = False
    full_walltime: bool = False
    single_allocation: bool = False


@dataclass(eq=False)
class Stage:
    """Jobs of one pool that become ready together, and the allocations for them."""

    name: str
    pool: Pool
    jobs: list[int] = field(default_factory=list)
    backlog: Counter[Work] = field(default_factory=Counter)
    after: set["Stage | None"] = field(default_factory=set)
    """None stands for jobs that run elsewhere."""
    load: Load = field(default_factory=lambda: Load(Counter(), 0, 0, 0))
    horizon: float = 0
    count: int = 0


class Proposal(NamedTuple):
    """A stage as a spec's scheduler, with the action that asks for it."""

    scheduler: SlurmScheduler
    action: Action
    stage: Stage

    def scheduler_entry(self) -> dict[str, Any]:
        """Return the scheduler as a spec writes it."""
        scheduler = self.scheduler
        entry = {
            "name": scheduler.name,
            "account": scheduler.account,
            "partition": scheduler.partition,
            "nodes": scheduler.nodes,
            "walltime": format_walltime(scheduler.walltime_seconds),
            "mem": scheduler.mem,
            "gres": scheduler.gres,
        }
        return {key: value for key, value in entry.items() if value is not None}

    def action_entry(self, job_names: Sequence[str]) -> dict[str, Any]:
        """Return the action as a spec writes it."""
        entry: dict[str, Any] = {
            "trigger_type": "on_jobs_ready" if self.stage.after else "on_workflow_start",
            "action_type": "schedule_nodes",
            "scheduler": self.scheduler.name,
            "scheduler_type": "slurm",
            "num_allocations": self.action.num_allocations,
        }
        if self.action.start_one_worker_per_node:
            entry["start_one_worker_per_node"] = True
        if self.stage.after:
            entry["jobs"] = [job_names[index] for index in self.stage.jobs]
        return entry


def stages_of(jobs: JobColumns, planner: Planner, sizing: Sizing) -> list[Stage]:
    """Make one stage for each pool and depth. A chain stays in the allocation where it began."""
    homes = {
        id(profile): (
            planner.pools.of(shape := replace(profile.shape, scheduler="")),
            planner.work(shape),
        )
        for profile in distinct(jobs.profiles)
        if not profile.labels and profile.tag is None
    }
    stage_of: list[Stage | None] = [None] * len(jobs)
    stages: list[Stage] = []
    for level in _levels(jobs.dependencies):
        found: dict[str, Stage] = {}
        seen: set[tuple[str, int]] = set()
        for index in level:
            profile, needs = jobs.profiles[index], jobs.dependencies[index]
            if id(profile) not in homes:
                continue
            pool, work = homes[id(profile)]
            name = profile.requirement.name if sizing.by_requirement else pool.name
            stage = found.get(name) or found.setdefault(name, Stage(name, pool))
            stage.jobs.append(index)
            stage.backlog[work] += 1
            if (name, id(needs)) not in seen:
                seen.add((name, id(needs)))
                stage.after.update(stage_of[other] for other in needs)
        for stage in found.values():
            size(stage, planner, sizing)
            home = _continued(stage, planner)
            if home is None:
                stages.append(stage)
            for index in stage.jobs:
                stage_of[index] = home or stage
    return stages


def stages_left(store: Store, workflow_id: int, planner: Planner, sizing: Sizing) -> list[Stage]:
    """Make a stored workflow's stages: for each pool, what can start now, and the rest."""
    waiting = (JobStatus.UNINITIALIZED, JobStatus.BLOCKED, JobStatus.READY)
    states, graph = store.jobs.states(workflow_id), store.jobs.dependencies(workflow_id)
    can_start = startable(states, graph)
    stages: dict[tuple[str, bool], Stage] = {}
    jobs = store.jobs.read(workflow_id, states.indexes(waiting))
    for (profile, is_ready), count in Counter(
        (job.profile, can_start[job.index]) for job in jobs
    ).items():
        if not (profile.labels or profile.placement or profile.tag):
            shape = replace(profile.shape, scheduler="")
            pool = planner.pools.of(shape)
            name = profile.requirement.name if sizing.by_requirement else pool.name
            stage = stages.setdefault(
                (name, is_ready), Stage(name, pool, after=set() if is_ready else {None})
            )
            stage.backlog[planner.work(shape)] += count
    for stage in stages.values():
        size(stage, planner, sizing)
    return list(stages.values())


def startable(states: JobStates, graph: Dependencies) -> list[bool]:
    """Say of each job whether it is ready, or will be once its workflow is started."""
    waits = bytearray(len(states))
    for barrier in graph.barriers:
        if any(states[index] and states[index] not in FINISHED for index in barrier.upstream):
            for index in barrier.downstream:
                waits[index] = True
    may_start = (JobStatus.UNINITIALIZED, JobStatus.READY)
    return [states[index] in may_start and not waits[index] for index in range(len(states))]


def size(stage: Stage, planner: Planner, sizing: Sizing) -> None:
    """Find how many equal allocations hold a stage, and how large each must be."""
    pool = stage.pool
    most = _longest(pool, planner)
    horizon = max(planner.horizon(stage.backlog), most if sizing.full_walltime else 0)
    cap = planner.pools.site.hpc.max_allocations
    while True:
        packed, stage.count = planner.pack(pool, stage.backlog, cap, horizon)
        if stage.count <= cap or horizon >= most:
            break
        horizon = min(horizon * max(2, stage.count / cap), most)
    timeouts = planner.pools.timeouts
    stage.horizon = max(horizon, *(timeouts.get(work.shape, 0) for work in stage.backlog))
    alone = (
        Load(Counter([w]), w.shape.num_cpus, w.shape.memory_mib, w.shape.num_gpus)
        for w in stage.backlog
    )
    stage.load = _covering(*(one.load for one in packed), *alone)


def proposals(
    stages: Sequence[Stage], planner: Planner, sizing: Sizing, taken: Sequence[str] = ()
) -> Iterator[Proposal]:
    """Make each stage a scheduler, under a name that is not `taken`."""
    names = set(taken)
    for stage in stages:
        name = base = f"{stage.name}{'_deferred' if stage.after else ''}_scheduler"
        while name in names:
            name = f"{base}_{len(names) + 1}" if name == base else f"{name}_"
        names.add(name)
        request = planner.sized(stage.pool, stage.load, stage.horizon)
        action = Action(
            "on_workflow_start", "schedule_nodes", scheduler=name, num_allocations=stage.count
        )
        if sizing.single_allocation and stage.count > 1:
            spreads = planner.pools.workflow.execution_config.mode != "direct"
            per_node = request.nodes == 1 and not spreads
            action = replace(action, num_allocations=1, start_one_worker_per_node=per_node)
            request = replace(request, nodes=request.nodes * stage.count)
        yield Proposal(_scheduler(name, request), action, stage)


def planned_spec(
    tree: Mapping[str, Any], planned: Sequence[Proposal], job_names: Sequence[str] | None
) -> dict[str, Any]:
    """Return a spec with these schedulers for its own, and with actions if given `job_names`."""
    jobs = [
        {key: value for key, value in job.items() if key != "scheduler"} for job in tree["jobs"]
    ]
    actions = [one for one in tree.get("actions") or () if one["action_type"] != "schedule_nodes"]
    if job_names is not None:
        actions += [proposal.action_entry(job_names) for proposal in planned]
    schedulers = [proposal.scheduler_entry() for proposal in planned]
    return {**tree, "jobs": jobs, "slurm_schedulers": schedulers, "actions": actions}


def _scheduler(name: str, request: Request) -> SlurmScheduler:
    return SlurmScheduler(
        name=name,
        account=request.account,
        nodes=request.nodes,
        walltime_seconds=request.walltime_seconds,
        partition=request.queue,
        mem=f"{request.reserved_mib}M" if request.reserved_mib else None,
        gres=f"gpu:{request.gpus}" if request.gpus else None,
    )


def _continued(stage: Stage, planner: Planner) -> Stage | None:
    """The stage before, if its one allocation can go on with this one's jobs."""
    before = next(iter(stage.after)) if len(stage.after) == 1 else None
    if before is None or before.name != stage.name or before.count + stage.count > 2:
        return None
    together = before.horizon + stage.horizon
    if together > _longest(stage.pool, planner):
        return None
    before.backlog += stage.backlog
    before.horizon, before.load = together, _covering(before.load, stage.load)
    return before


def _longest(pool: Pool, planner: Planner) -> float:
    if pool.largest.walltime_seconds == NO_LIMIT:
        return 6 * LONGEST_STRETCH
    return planner.room(pool.largest).seconds


def _covering(*loads: Load) -> Load:
    """The least that holds any one of these."""
    kinds = Counter(work for load in loads for work in load.taken)
    return Load(kinds, *map(max, zip(*(load[1:] for load in loads), strict=True)))


def _levels(dependencies: Sequence[tuple[int, ...]]) -> Iterator[list[int]]:
    """Jobs by depth. Those that share a tuple of dependencies are counted down together."""
    waiting: dict[int, list[int]] = {}
    for index, needs in enumerate(dependencies):
        waiting.setdefault(id(needs), []).append(index)
    missing = {key: len(dependencies[jobs[0]]) for key, jobs in waiting.items()}
    releases: dict[int, list[int]] = {}
    for key, jobs in waiting.items():
        for needed in dependencies[jobs[0]]:
            releases.setdefault(needed, []).append(key)
    level = [index for index, needs in enumerate(dependencies) if not needs]
    while level:
        yield level
        done, level = level, []
        for key in (key for index in done for key in releases.get(index, ())):
            missing[key] -= 1
            if not missing[key]:
                level += waiting[key]
