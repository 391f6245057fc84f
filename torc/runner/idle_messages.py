"""Puts into words why a runner has nothing to run."""

from collections import Counter
from collections.abc import Container, Iterator
from itertools import islice

from torc.model.attempts import Offer
from torc.model.labels import covers
from torc.model.records import Queue, Workflow
from torc.model.resources import MIB, Shape
from torc.model.states import JobStatus
from torc.model.units import format_duration, format_memory
from torc.store import Store
from torc.util.text import counted

_MOST_NAMED = 5
_MOST_SEARCHED = 20_000


def describe_wait(
    workflow: Workflow, queues: list[Queue], offer: Offer, seconds: float | None
) -> str:
    """Say in one line what the workflow's unfinished jobs are waiting for."""
    if workflow.is_complete:
        return "The workflow is complete; waiting for new jobs"
    if not workflow.is_started:
        return f"Waiting for `{workflow.start_command}` to start the workflow"
    ready: Counter[str] = Counter()
    for queue in queues:
        ready[_kind_of(queue, offer, seconds)] += queue.ready
    counts = workflow.counts
    kinds = {
        "running elsewhere": counts[JobStatus.RUNNING],
        **dict(ready.most_common(_MOST_NAMED)),
        "blocked": counts[JobStatus.BLOCKED],
        "pending_failed, for `torc rerun` to reset": counts[JobStatus.PENDING_FAILED],
    }
    parts = (f"{counted(count, 'job')} {kind}" for kind, count in kinds.items() if count)
    return f"Waiting: {'; '.join(parts)}"


def describe_misfits(
    store: Store, queues: list[Queue], offer: Offer, seconds: float | None, said: Container[str]
) -> Iterator[tuple[str, str]]:
    """Yield a key and a line for each kind of ready job that this runner can never take."""
    too_large = (
        (queue, shortfall)
        for queue in queues
        if queue.ready and covers(offer.labels, queue.labels)
        if (shortfall := _shortfall(queue.shape, offer, seconds))
    )
    for queue, (needed, offered) in islice(too_large, _MOST_NAMED):
        if (key := f"{queue.workflow_id} {queue.labels} {queue.shape}") not in said:
            others = f" (like {queue.ready - 1:,} more)" if queue.ready > 1 else ""
            yield key, f"{_example(store, queue)}{others} needs {needed}; this runner has {offered}"


def _kind_of(queue: Queue, offer: Offer, seconds: float | None) -> str:
    if not covers(offer.labels, queue.labels):
        wanted = f"with labels {','.join(queue.labels)!r}" if queue.labels else "without labels"
        flags = f" --label {','.join(queue.labels)}" if queue.labels else ""
        return f"ready for a runner {wanted} (`torc run {queue.workflow_id}{flags}`)"
    if queue.shape.placement not in ("", offer.placement):
        return f"ready for an allocation of the placement {queue.shape.placement}"
    if queue.shape.limits and not _shortfall(queue.shape, offer, seconds):
        amounts = ", ".join(f"{amount} of {name}" for name, amount in queue.shape.limits)
        return f"ready, and in need of {amounts} (`torc limits list`)"
    return "ready that this runner cannot take"


def _shortfall(shape: Shape, offer: Offer, seconds: float | None) -> tuple[str, str] | None:
    """What the job needs and what the runner has, of the first thing that is short."""
    has = offer.capacity
    for noun, needed, offered, hint in (
        ("CPU", shape.num_cpus, has.num_cpus, " (see --num-cpus)"),
        ("GPU", shape.num_gpus, has.num_gpus, " (see --num-gpus)"),
        ("node", shape.num_nodes, has.num_nodes, ""),
    ):
        if offered is not None and needed > offered:
            return counted(needed, noun), f"{offered}{hint}"
    if has.memory_mib is not None and shape.memory_mib > has.memory_mib:
        needed_memory = format_memory(shape.memory_mib * MIB)
        offered_memory = format_memory(has.memory_mib * MIB)
        return f"{needed_memory} of memory", f"{offered_memory} (see --memory-gb)"
    if seconds is not None and shape.runtime_seconds > seconds:
        return format_duration(shape.runtime_seconds), f"{format_duration(seconds)} left"
    return None


def _example(store: Store, queue: Queue) -> str:
    ready = store.jobs.states(queue.workflow_id).indexes([JobStatus.READY])
    for job in store.jobs.read(queue.workflow_id, islice(ready, _MOST_SEARCHED)):
        if (job.profile.labels, job.profile.shape) == (queue.labels, queue.shape):
            return f"Job {job.name!r}"
    return f"A job of workflow {queue.workflow_id}"
