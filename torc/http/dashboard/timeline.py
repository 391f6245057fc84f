"""Shows when each runner ran what: a bar for each attempt or, if those are too many, its load."""

import heapq
from collections import defaultdict
from itertools import accumulate
from typing import Annotated

from msgspec import Meta

from torc.http.dashboard.backend import Backend
from torc.http.dashboard.overview import Document
from torc.http.dashboard.paging import Page
from torc.model.attempts import Outcome
from torc.services.fleet.runners import read_runners
from torc.services.jobs.reading import jobs_at
from torc.services.workflows.timeline import Bar, Timeline

MOST_BARS = 1200
SLICES = 200

_KEPT_SECONDS = 600
_FAILED = {Outcome.FAILED, Outcome.RETRY, Outcome.PENDING_FAILED, Outcome.TERMINATED, Outcome.LOST}
_Time = Annotated[float, Meta(ge=0, le=1e11)]


class Window(Page):
    """A request for a span of a workflow's time."""

    id: int
    start: _Time | None = None
    end: _Time | None = None


def timeline(backend: Backend, query: Window) -> Document:
    """Return a page of runners, each with its attempts or its load in a span of time."""
    store, workflow = backend.store, backend.client.workflow(query.id)
    key = ("timeline", workflow.id, workflow.created_at, workflow.run_id)
    bars = backend.cache.get(key, Timeline, _KEPT_SECONDS).bars(store, workflow.id)
    if not bars:
        return query.of(0) | {"runners": []}
    first, last = min(bar.start for bar in bars), max(bar.end for bar in bars)
    start = query.start or min(workflow.first_claim_at or first, last)
    end = max(query.end or last, start + 0.01)
    by_runner = defaultdict(list)
    for bar in bars:
        if bar.end >= start and bar.start <= end:
            by_runner[bar.runner_id].append(bar)
    shown = sorted(by_runner)[query.rows(len(by_runner))]
    has_bars = sum(len(by_runner[runner_id]) for runner_id in shown) <= MOST_BARS
    indexes = {bar.job for runner_id in shown for bar in by_runner[runner_id]} if has_bars else ()
    jobs = {job.index: (job.id, job.name) for job in jobs_at(store, query.id, sorted(indexes))}
    offers = {runner.id: runner.offer for runner in read_runners(store, shown)}
    rows = []
    for runner_id in shown:
        own, offer = by_runner[runner_id], offers.get(runner_id)
        row: Document = {"id": runner_id, "host": offer and offer.hostname, "attempts": len(own)}
        row["labels"] = offer.labels if offer else ()
        rows.append(row | (_in_lanes(own, jobs) if has_bars else _load(own, start, end)))
    window = {"start": start, "end": end, "first": first, "last": last, "has_bars": has_bars}
    return query.of(len(by_runner)) | window | {"runners": rows}


def _in_lanes(bars: list[Bar], jobs: dict[int, tuple[int, str]]) -> Document:
    """Put each bar in the first lane that is free."""
    busy: list[tuple[float, int]] = []
    free: list[int] = []
    placed = []
    for bar in sorted(bars):
        while busy and busy[0][0] <= bar.start:
            heapq.heappush(free, heapq.heappop(busy)[1])
        lane = heapq.heappop(free) if free else len(busy)
        heapq.heappush(busy, (bar.end, lane))
        if bar.job in jobs:
            state = "failed" if bar.outcome in _FAILED else bar.outcome
            placed.append((bar.start, bar.end, lane, state, *jobs[bar.job]))
    return {"lanes": len(busy) + len(free), "bars": placed}


def _load(bars: list[Bar], start: float, end: float) -> Document:
    """For each slice of time, how many jobs ran on average and how many failed."""
    scale, top = SLICES / (end - start), SLICES - 1e-9
    steps, parts, failures = [0] * (SLICES + 1), [0.0] * SLICES, [0] * SLICES
    for began, ended, _, outcome, _ in bars:
        left = min((began - start) * scale, top) if began > start else 0.0
        right = min((ended - start) * scale, top)
        first, last = int(left), int(right)
        steps[first] += 1
        steps[last] -= 1
        parts[first] -= left - first
        parts[last] += right - last
        if outcome in _FAILED and ended <= end:
            failures[last] += 1
    load = [round(whole + part, 2) for whole, part in zip(accumulate(steps), parts, strict=False)]
    return {"load": load, "failures": failures}
