"""Lean reads for those who watch: `why`, `top`, the dashboard and the metrics."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import msgspec

from torc.model.labels import Labels, covers
from torc.model.records import Job, Queue, Runner
from torc.store.broker import Broker
from torc.store.columns import Column
from torc.store.jobs import batches
from torc.store.keys import Key
from torc.store.letters import Letter
from torc.store.rows import queue_name, read_profile

_Group = tuple[list[str], list[int]]
"""Names of queues, and the runners that have their labels."""

_CHECKS_PER_CALL = 500
_ENDED = [letter.encode() for letter in (Letter.COMPLETED, Letter.FAILED, Letter.TERMINATED)]


class Pace(NamedTuple):
    """`ended` jobs came to their end after `since`, the last of them at `until`."""

    ended: int
    since: float
    until: float


class Stint(msgspec.Struct, array_like=True, gc=False):
    """A result without its measures."""

    run_id: int
    attempt_id: int
    outcome: str
    runner_id: int
    started_ms: int
    held_ms: int


class Heading(msgspec.Struct, array_like=True, gc=False):
    """A job's row up to its name."""

    profile: str
    score: int
    barrier: int
    id: int
    name: str


_decode_stints = msgspec.json.Decoder(Stint).decode_lines
_decode_heading = msgspec.json.Decoder(Heading).decode


def without_takers(
    broker: Broker, queues: Sequence[Queue], runners: Sequence[Runner]
) -> list[Queue]:
    """The queues that, by the claim's rules, none of these runners could take even if idle."""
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
    untaken = {name for own, runner_ids in groups if not runner_ids for name in own}
    for part in _in_parts(group for group in groups if group[1]):
        untaken.update(name.decode() for name in broker.run("survey", {"groups": part}))
    return [queue for queue, name in zip(queues, names, strict=True) if name in untaken]


def first_ready(broker: Broker, queue: Queue) -> int | None:
    """The index of the job that is claimed next from a queue."""
    key = broker.key(Key.QUEUE, queue.workflow_id, queue_name(queue.shape, queue.labels))
    return next(map(int, broker.call("ZRANGE", key, 0, 0)), None)


def run_of(broker: Broker, job: Job) -> int | None:
    """The run in which a running job was claimed. A partial rerun may since have begun another."""
    if owner := broker.call("HGET", broker.key(Key.OWNERS, job.workflow_id), job.index):
        runner_id, _, token = owner.split(b" ", 2)
        if attempt := broker.call("HGET", broker.key(Key.ATTEMPTS, int(runner_id)), token):
            return int(attempt.split()[2])
    return None


def recent_pace(broker: Broker, workflow_id: int, since: float, entries: int = 500) -> Pace | None:
    """How fast jobs have ended in the newest events, if any has since that time."""
    key = broker.key(Key.EVENTS, workflow_id)
    newest = broker.call("XREVRANGE", key, "+", round(since * 1000), "COUNT", entries)
    if len(newest) == entries:
        since = _time_of(newest.pop()[0])
    endings = [
        (_time_of(entry_id), count)
        for entry_id, (kind, moves) in newest
        if kind == b"job" and (count := sum(map(moves.count, _ENDED)))
    ]
    return Pace(sum(count for _, count in endings), since, endings[0][0]) if endings else None


def stints(broker: Broker, workflow_id: int, indexes: Sequence[int]) -> Iterator[tuple[int, Stint]]:
    """Each ended attempt of these jobs, with its job's index."""
    key = broker.key(Key.RESULTS, workflow_id)
    for batch in batches(indexes):
        for index, text in zip(batch, broker.call("HMGET", key, *batch), strict=True):
            for stint in _decode_stints(text) if text else ():
                yield index, stint


def headings(
    broker: Broker, workflow_id: int, indexes: Sequence[int]
) -> Iterator[tuple[int, Heading]]:
    """Of sorted indexes, deleted jobs included."""
    rows = Column(broker, "jobs", "job")
    for batch in batches(indexes):
        texts = rows.read(workflow_id, batch)
        yield from zip(texts, map(_decode_heading, texts.values()), strict=True)


def profile_labels(broker: Broker, workflow_id: int) -> dict[str, Labels]:
    """The labels of each `Heading.profile`."""
    flat = broker.call("HGETALL", broker.key(Key.PROFILES, workflow_id))
    pairs = zip(flat[::2], flat[1::2], strict=True)
    return {digest.decode(): read_profile(text).labels for digest, text in pairs}


def _time_of(entry_id: bytes) -> float:
    return int(entry_id.partition(b"-")[0]) / 1000


def _in_parts(groups: Iterable[_Group]) -> Iterator[list[_Group]]:
    """Each is short enough for one script."""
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
    """Ids, by labels. Of runners that offer the same, the one with most time stands for all."""
    kinds: dict[Labels, dict[object, int]] = defaultdict(dict)
    for runner in sorted(runners, key=lambda runner: runner.claims_until or math.inf):
        offer = runner.offer
        only = offer.strict_scheduler and offer.scheduler
        kinds[offer.labels][offer.capacity, offer.placement, only] = runner.id
    return {labels: list(ids.values()) for labels, ids in kinds.items()}
