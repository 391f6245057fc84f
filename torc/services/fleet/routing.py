"""Reads a namespace's workflows and runners, and how labels route jobs between them."""

from collections import defaultdict, deque
from contextlib import suppress
from functools import cache, partial
from typing import NamedTuple

import msgspec

from torc.model.errors import NotFound
from torc.model.labels import Labels, covers
from torc.model.records import Job, Queue, Result, Runner, Workflow
from torc.model.states import FAILURES
from torc.services.explain import Reason, Situation
from torc.services.explain.facts import is_claiming
from torc.services.fleet.limit_use import read_holders
from torc.services.fleet.stranded import WithoutRunner
from torc.store import Store

_FAILURES_LOOKED_AT = 200


class Route(msgspec.Struct):
    """The unfinished jobs that have one label set, and the runners that cover it."""

    labels: Labels
    unfinished: int = 0
    ready: int = 0
    unserved: int = 0
    """Ready, and no active runner has the labels."""
    stranded: int = 0
    """Ready, and neither a runner nor an allocation on its way would take them."""
    oldest_seconds: float = 0
    """No ready job has waited longer."""
    workflow_ids: list[int] = []
    runner_ids: list[int] = []
    reason: Reason | None = None
    """The first of the `reasons`."""
    reasons: list[Reason] = []
    """Each reason why some of them have no runner."""


class Overview(NamedTuple):
    """A namespace's workflows, active runners and routes."""

    workflows: list[Workflow]
    runners: list[Runner]
    routes: list[Route]
    """Stranded sets first, then the longest queues."""
    situations: dict[int, Situation]
    """Of the workflows that are not complete."""


class Failure(msgspec.Struct):
    """A job that did not succeed, with its last result."""

    job: Job
    result: Result


def read_overview(store: Store) -> Overview:
    """Read a whole namespace. The cost grows with workflows, shapes and runners, not with jobs."""
    while True:
        with suppress(NotFound):  # A workflow was deleted while it was read.
            return _read_overview(store)


def _read_overview(store: Store) -> Overview:
    workflows, runners = store.workflows.all(), store.runners.active()
    serving: dict[int | None, list[Runner]] = defaultdict(list)
    for runner in runners:
        serving[runner.offer.workflow_id].append(runner)
    situations, holders = {}, cache(partial(read_holders, store))
    for workflow in workflows:
        if not workflow.is_complete:
            own = store.runners.serving(workflow.id, serving[None] + serving[workflow.id])
            situations[workflow.id] = Situation(store, workflow, runners=own)
            situations[workflow.id].all_runners = runners
            situations[workflow.id].limit_holders = holders
    return Overview(workflows, runners, _routes(store, situations, serving[None]), situations)


def recent_failures(store: Store, workflows: list[Workflow], most: int) -> list[Failure]:
    """List the newest failures, from among the last jobs of the first workflows that have any."""
    failing = [each for each in workflows if any(each.counts[status] for status in FAILURES)]
    results: list[Result] = []
    for workflow in failing[:most]:
        indexes = deque(store.jobs.states(workflow.id).indexes(FAILURES), _FAILURES_LOOKED_AT)
        results += {each.index: each for each in store.results.read(workflow.id, indexes)}.values()
    return [
        Failure(job, result)
        for result in sorted(results, key=lambda result: -result.finished_at)[:most]
        for job in store.jobs.read(result.workflow_id, [result.index])
    ]


def _routes(store: Store, situations: dict[int, Situation], daemons: list[Runner]) -> list[Route]:
    # One question settles all that the daemons take, however many workflows there are.
    ready = [queue for each in situations.values() for queue in each.queues if queue.ready]
    to_check = store.runners.stranded_queues(ready, list(filter(is_claiming, daemons)))
    to_check += (queue for queue in ready if queue.shape.limits)
    ids_to_check = {queue.workflow_id for queue in to_check}

    routes: dict[Labels, Route] = {}
    covering: dict[Labels, set[int]] = defaultdict(set)
    waiting: dict[Labels, WithoutRunner] = defaultdict(WithoutRunner)
    for workflow_id, situation in situations.items():
        has_all_daemons = {each.id for each in daemons} <= {each.id for each in situation.runners}
        if has_all_daemons and workflow_id not in ids_to_check:
            situation.without_runner = []
        by_labels = defaultdict(list)
        for queue in situation.queues:
            by_labels[queue.labels].append(queue)
        without_runner = set(situation.without_runner)
        for labels, queues in by_labels.items():
            route = routes.setdefault(labels, Route(labels))
            runners = [each for each in situation.runners if covers(each.offer.labels, labels)]
            covering[labels].update(runner.id for runner in runners)
            _add_queues(route, situation, queues, any(not each.is_draining for each in runners))
            if untaken := [queue for queue in queues if queue in without_runner]:
                waiting[labels].add(situation, untaken, is_covered=bool(runners))
    for labels, route in routes.items():
        route.runner_ids = sorted(covering[labels])
        route.stranded, route.reasons = waiting[labels].stranded, waiting[labels].reasons()
        route.reason = next(iter(route.reasons), None)
    return sorted(routes.values(), key=lambda route: (-route.stranded, -route.ready, route.labels))


def _add_queues(route: Route, situation: Situation, queues: list[Queue], is_served: bool) -> None:
    route.workflow_ids.append(situation.workflow.id)
    for queue in queues:
        route.unfinished += queue.unfinished
        route.ready += queue.ready
        route.unserved += 0 if is_served else queue.ready
        if queue.ready and queue.ready_since:
            route.oldest_seconds = max(route.oldest_seconds, situation.since(queue.ready_since))
