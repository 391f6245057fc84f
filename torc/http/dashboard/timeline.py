"""Shows when each runner ran what: a bar for each attempt or, if those are too many, its load."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from itertools import accumulate
from typing import Annotated

from msgspec import Meta

from torc.http.dashboard.backend import Backend
from torc.http.dashboard.graph import MOST_TIMED_AT_ONCE
from torc.http.dashboard.overview import Document
from torc.http.dashboard.paging import PAGE_ROWS, Page
from torc.model.attempts import Outcome
from torc.model.records import Workflow
from torc.services.fleet.runners import read_runners
from torc.services.graphs.outline import stages_of
from torc.services.graphs.timing import latest_attempts
from torc.services.jobs.reading import jobs_at
from torc.services.workflows.timeline import Bar, on_axis, run_spans

MOST_BARS = 1200
SLICES = 200

_MOST_STAGES = 8
"""As many as the page has colours."""
_MOST_ON_PATH = 300
_FAILED = {Outcome.FAILED, Outcome.RETRY, Outcome.PENDING_FAILED, Outcome.TERMINATED, Outcome.LOST}
_Time = Annotated[float, Meta(ge=0, le=1e11)]


class Window(Page):
    """A request for a span of a workflow's axis of time, which leaves out pauses between runs."""

    id: int
    is_opening: bool = False
    run: int | None = None
    """Stands for the span of that run."""
    start: _Time | None = None
    end: _Time | None = None


def timeline(backend: Backend, query: Window) -> Document:
    """Return a page of runners, each with its attempts or its load in a span of time."""
    workflow = backend.client.workflow(query.id)
    bars = backend.bars(workflow)
    if not bars:
        return query.of(0) | {"runners": []}
    runs = run_spans(bars)
    bars = on_axis(bars, runs)
    first, last = runs[0].start, max(span.end for span in runs)
    start, end = next((span[1:3] for span in runs if span.run == query.run), (first, last))
    start = query.start or start
    end = max(query.end or end, start + 0.01)
    by_runner = defaultdict(list)
    for bar in bars:
        if bar.end >= start and bar.start <= end:
            by_runner[bar.runner_id].append(bar)
    shown = {each: by_runner[each] for each in sorted(by_runner)[query.rows(len(by_runner))]}
    is_partial = query.is_opening and workflow.size > MOST_TIMED_AT_ONCE
    latest = {} if is_partial else latest_attempts(bars)
    path = [latest[job] for job in backend.critical_path(workflow).jobs(latest)] if latest else []
    drawing = _Drawing(backend, workflow, start, end, path)
    return query.of(len(by_runner)) | {
        "start": start,
        "end": end,
        "first": first,
        "last": last,
        "is_partial": is_partial,
        "runs": [span._asdict() for span in runs],
        "stages": drawing.stages(bars),
        "path": drawing.path(),
        "runners": drawing.runners(shown),
    }


class _Drawing:
    """Describes attempts in one span of time, by stage, and marks those on the critical path."""

    def __init__(
        self, backend: Backend, workflow: Workflow, start: float, end: float, path: list[Bar]
    ) -> None:
        self._store, self._workflow_id = backend.store, workflow.id
        self._start, self._end, self._path = start, end, {bar.job: bar for bar in path}
        outline = backend.outline(workflow)
        self._names, of_node = stages_of(outline, _MOST_STAGES)
        # A job that was deleted, or added a moment ago, has the stage -1 too.
        stages = map([*of_node, -1].__getitem__, outline.node_of)
        self._stage_of = defaultdict(lambda: -1, enumerate(stages))

    def stages(self, bars: list[Bar]) -> list[Document]:
        """Describe the stages of these attempts."""
        counts = Counter(self._stage_of[bar.job] for bar in bars)
        return [
            {"number": number, "name": name, "attempts": counts[number]}
            for number, name in [*enumerate(self._names), (-1, "other jobs")]
            if counts[number]
        ]

    def path(self) -> Document:
        """Describe the critical path, with the longest of its attempts that are in view."""
        all_bars = self._path.values()
        in_view = (bar for bar in all_bars if bar.end >= self._start and bar.start <= self._end)
        longest = heapq.nlargest(_MOST_ON_PATH, in_view, key=lambda bar: bar.end - bar.start)
        totals = {"jobs": len(all_bars), "seconds": sum(bar.end - bar.start for bar in all_bars)}
        return totals | _in_lanes(longest, self._describer(longest))

    def runners(self, shown: dict[int, list[Bar]]) -> list[Document]:
        """Describe each runner with these attempts of it, as bars or as its load."""
        offers = {runner.id: runner.offer for runner in read_runners(self._store, list(shown))}
        most = MOST_BARS if sum(map(len, shown.values())) <= MOST_BARS else MOST_BARS // PAGE_ROWS
        describe = self._describer(bar for own in shown.values() if len(own) <= most for bar in own)
        rows = []
        for runner_id, own in shown.items():
            offer = offers.get(runner_id)
            row: Document = {"id": runner_id, "host": offer and offer.hostname}
            drawn = _in_lanes(own, describe) if len(own) <= most else self._loads(own)
            rows.append(row | {"attempts": len(own)} | drawn)
        return rows

    def _describer(self, bars: Iterable[Bar]) -> Callable[[Bar], Document | None]:
        found = jobs_at(self._store, self._workflow_id, sorted({bar.job for bar in bars}))
        jobs = {job.index: job for job in found}

        def describe(bar: Bar) -> Document | None:
            if (job := jobs.get(bar.job)) is None:
                return None
            return {
                "start": bar.start,
                "end": bar.end,
                "run": bar.run,
                "state": "failed" if bar.outcome in _FAILED else bar.outcome,
                "id": job.id,
                "name": job.name,
                "stage": self._stage_of[bar.job],
                "is_critical": self._path.get(bar.job) is bar,
            }

        return describe

    def _loads(self, bars: list[Bar]) -> Document:
        by_stage = defaultdict(list)
        for bar in bars:
            by_stage[self._stage_of[bar.job]].append(bar)
        loads = [
            (stage, _load(own, self._start, self._end)) for stage, own in sorted(by_stage.items())
        ]
        scale = SLICES / (self._end - self._start)
        failed = (bar.end for bar in bars if bar.outcome in _FAILED and bar.end <= self._end)
        slices = {min(int((time - self._start) * scale), SLICES - 1) for time in failed}
        return {"loads": loads, "failing_slices": sorted(slices)}


def _in_lanes(bars: list[Bar], describe: Callable[[Bar], Document | None]) -> Document:
    """Put each bar in the first lane that is free."""
    busy: list[tuple[float, int]] = []
    free: list[int] = []
    placed = []
    for bar in sorted(bars):
        while busy and busy[0][0] <= bar.start:
            heapq.heappush(free, heapq.heappop(busy)[1])
        lane = heapq.heappop(free) if free else len(busy)
        heapq.heappush(busy, (bar.end, lane))
        if described := describe(bar):
            placed.append(described | {"lane": lane})
    return {"lanes": len(busy) + len(free), "bars": placed}


def _load(bars: list[Bar], start: float, end: float) -> list[float]:
    """For each slice of time, how many of these attempts ran on average."""
    scale, top = SLICES / (end - start), SLICES - 1e-9
    steps, parts = [0] * (SLICES + 1), [0.0] * SLICES
    for bar in bars:
        left, right = (bar.start - start) * scale, (bar.end - start) * scale
        left, right = (
            0.0 if left < 0 else top if left > top else left,
            top if right > top else right,
        )
        first, last = int(left), int(right)
        steps[first] += 1
        steps[last] -= 1
        parts[first] -= left - first
        parts[last] += right - last
    return [round(whole + part, 2) for whole, part in zip(accumulate(steps), parts, strict=False)]
