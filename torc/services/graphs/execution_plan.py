"""Works out the stages in which jobs become ready, if each stage takes equally long."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from torc.model.graph import JobGraph
from torc.model.workflow import Action
from torc.store import Store
from torc.store.jobs.barriers import Barrier, group_barriers


class Stage(NamedTuple):
    """The jobs that become ready together."""

    job_names: list[str]
    actions: list[Action]
    """Those that fire as it begins."""


def plan_of_spec(graph: JobGraph) -> list[Stage]:
    """List the stages of a workflow that is not stored."""
    barriers = group_barriers(graph.jobs.dependencies, 0)
    return _stages(dict(enumerate(graph.jobs.names)), barriers, graph.actions)


def plan_of_workflow(store: Store, workflow_id: int) -> list[Stage]:
    """List the stages of a stored workflow."""
    barriers = store.jobs.dependencies(workflow_id).barriers
    names = {job.index: job.name for job in store.jobs.read(workflow_id)}
    return _stages(names, barriers, [row.value for row in store.actions.all(workflow_id)])


def _stages(
    names: Mapping[int, str], barriers: list[Barrier], actions: Sequence[Action]
) -> list[Stage]:
    """The last stage has no jobs, and is left out unless actions fire at the end."""
    depths = _depths(names, barriers)
    stages = [Stage([], []) for _ in range(max(depths.values(), default=-1) + 2)]
    for index, name in names.items():
        stages[depths[index]].job_names.append(name)
    for action in actions:
        latest = max((depths.get(job, 0) for job in action.jobs), default=0)
        at = {"on_jobs_complete": latest + 1, "on_workflow_complete": -1, "on_worker_complete": -1}
        stages[at.get(action.trigger_type, latest)].actions.append(action)
    return stages if stages[-1].actions else stages[:-1]


def _depths(names: Mapping[int, str], barriers: list[Barrier]) -> dict[int, int]:
    """How long the longest chain before each job is. A deleted job holds nothing back."""
    after: dict[int, list[int]] = {}
    waiting = [0] * len(barriers)
    for number, barrier in enumerate(barriers):
        for job in filter(names.__contains__, barrier.upstream):
            after.setdefault(job, []).append(number)
            waiting[number] += 1
    held = {job for at, each in enumerate(barriers) if waiting[at] for job in each.downstream}
    depths = {job: 0 for job in names if job not in held}
    order = list(depths)
    for job in order:
        for number in after.get(job, ()):
            waiting[number] -= 1
            if not waiting[number]:
                released = [other for other in barriers[number].downstream if other in names]
                depths |= dict.fromkeys(released, depths[job] + 1)
                order += released
    return depths
