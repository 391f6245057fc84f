"""When each runner ran what: a bar for each attempt or, if those are too many, its load."""

import heapq
from collections import defaultdict
from itertools import accumulate
from typing import Annotated, NamedTuple

from msgspec import Meta

from torc.http.dashboard.overview import Document
from torc.http.dashboard.paging import Page
from torc.http.dashboard.source import Source
from torc.model.attempts import Outcome
from torc.model.records import Workflow
from torc.store import Store
from torc.store.jobs.results import Stint
from torc.store.layout.state_codes import StateCode

MOST_BARS = 1200
SLICES = 200

_BLOCK_JOBS = 1024
_KEPT_SECONDS = 600
_FAILED = {Outcome.FAILED, Outcome.RETRY, Outcome.PENDING_FAILED, Outcome.TERMINATED, Outcome.LOST}
_Time = Annotated[float, Meta(ge=0, le=1e11)]


class Window(Page):
    id: int
    start: _Time | None = None
    end: _Time | None = None


class Bar(NamedTuple):
    start: float
    end: float
    job: int
    outcome: str
    runner_id: int


class _History:
    """A workflow's ended attempts. A block of jobs is read again only if its states changed."""

    def __init__(self) -> None:
        self._blocks: dict[int, tuple[str, list[Bar]]] = {}

    def bars(self, store: Store, workflow_id: int) -> list[Bar]:
        codes, bars = store.jobs.states(workflow_id).codes, []
        for first in range(0, len(codes), _BLOCK_JOBS):
            block = codes[first : first + _BLOCK_JOBS]
            known, own = self._blocks.get(first, ("", []))
            # A job that is retried comes back to the same state.
            if block != known or StateCode.RUNNING in block or StateCode.DELAYED in block:
                found = store.results.stints(workflow_id, range(first, first + len(block)))
                own = [_bar(job, stint) for job, stint in found]
                self._blocks[first] = block, own
            bars += own
        return bars


def _bar(job: int, stint: Stint) -> Bar:
    start = stint.started_ms
    return Bar(start / 1000, (start + stint.held_ms) / 1000, job, stint.outcome, stint.runner_id)


def timeline(source: Source, query: Window) -> Document:
    store, workflow = source.store, source.client.workflow(query.id)
    bars = _all_bars(source, workflow)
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
    jobs = {job.index: (job.id, job.name) for job in store.jobs.read(query.id, sorted(indexes))}
    offers = {runner.id: runner.offer for runner in store.runners.read(shown)}
    rows = []
    for runner_id in shown:
        own, offer = by_runner[runner_id], offers.get(runner_id)
        row: Document = {"id": runner_id, "host": offer and offer.hostname, "attempts": len(own)}
        row["labels"] = offer.labels if offer else ()
        rows.append(row | (_in_lanes(own, jobs) if has_bars else _load(own, start, end)))
    window = {"start": start, "end": end, "first": first, "last": last, "has_bars": has_bars}
    return query.of(len(by_runner)) | window | {"runners": rows}


def _all_bars(source: Source, workflow: Workflow) -> list[Bar]:
    key = ("history", workflow.id, workflow.created_at, workflow.run_id)
    bars = source.memo.get(key, _History, _KEPT_SECONDS).bars(source.store, workflow.id)
    running = source.store.jobs.running(workflow.id)
    now = source.store.now()
    return bars + [
        Bar(job.started_at or now, now, job.index, "running", job.runner_id or 0) for job in running
    ]


def _in_lanes(bars: list[Bar], jobs: dict[int, tuple[int, str]]) -> Document:
    """Each bar goes in the first lane that is free."""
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
