"""Finds the ready queues that no runner could serve."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from torc.model.labels import Labels, covers
from torc.model.records import Queue, Runner
from torc.store.connection.broker import Broker
from torc.store.layout.rows import queue_name

_Group = tuple[list[str], list[int]]
"""Names of queues, and the runners that have their labels."""

_CHECKS_PER_CALL = 500


def stranded_queues(
    broker: Broker, queues: Sequence[Queue], runners: Sequence[Runner]
) -> list[Queue]:
    """Select the queues from which none of these runners could claim, even if idle."""
    names = [queue_name(queue.shape, queue.labels) for queue in queues]
    by_labels: dict[Labels, set[str]] = defaultdict(set)
    for queue, name in zip(queues, names, strict=True):
        by_labels[queue.labels].add(name)
    offers = _one_of_each_kind(runners)
    groups = [
        (list(own), [at for offered in offers if covers(offered, labels) for at in offers[offered]])
        for labels, own in by_labels.items()
    ]
    # Labels are matched here, or the broker would compare every queue with every runner.
    stranded = {name for own, runner_ids in groups if not runner_ids for name in own}
    for part in _in_parts(group for group in groups if group[1]):
        stranded.update(name.decode() for name in broker.run("stranded", {"groups": part}))
    return [queue for queue, name in zip(queues, names, strict=True) if name in stranded]


def _in_parts(groups: Iterable[_Group]) -> Iterator[list[_Group]]:
    """Split groups into lists that are each short enough for one script."""
    part: list[_Group] = []
    checks = 0
    for names, runner_ids in groups:
        step = max(_CHECKS_PER_CALL // len(runner_ids), 1)
        for at in range(0, len(names), step):
            part.append((names[at : at + step], runner_ids))
            checks += len(part[-1][0]) * len(runner_ids)
            if checks >= _CHECKS_PER_CALL:
                yield part
                part, checks = [], 0
    if part:
        yield part


def _one_of_each_kind(runners: Sequence[Runner]) -> dict[Labels, list[int]]:
    """Pick, for each label set, the runner with most time of those that offer the same."""
    kinds: dict[Labels, dict[object, int]] = defaultdict(dict)
    for runner in sorted(runners, key=lambda runner: runner.claims_until or math.inf):
        offer = runner.offer
        only = offer.strict_scheduler and offer.scheduler
        kinds[offer.labels][offer.capacity, offer.placement, only, offer.declared_only] = runner.id
    return {labels: list(ids.values()) for labels, ids in kinds.items()}
