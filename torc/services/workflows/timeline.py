"""Reads when, and on which runner, each attempt of a workflow ran."""

from collections.abc import Iterable
from itertools import chain
from typing import NamedTuple

import msgspec

from torc.model.records import Workflow
from torc.services.results.block_cache import ResultBlocks
from torc.store import Store

_GAP_SHARE = 0.03
"""Of the time before it, the most that the pause between two runs takes of the axis."""


class Bar(msgspec.Struct, frozen=True, order=True, gc=False):
    """One attempt's span of time. `job` is its job's position."""

    start: float
    end: float
    job: int
    outcome: str
    runner_id: int
    run: int = 1


class RunSpan(NamedTuple):
    """Where a run lies on an axis of time that leaves out the pauses between runs."""

    run: int
    start: float
    end: float
    left_out: float
    """The seconds of all pauses before it. Add them to get the time of day."""


class Timeline:
    """Reads the attempts of one workflow, again and again while it is in one run."""

    def __init__(self) -> None:
        self._blocks = ResultBlocks[list[Bar]]()

    def bars(self, store: Store, workflow: Workflow) -> list[Bar]:
        """List the attempts of all runs, ended or running; those of each job oldest first."""

        def read(indexes: range) -> list[Bar]:
            return [
                Bar(
                    each.started_ms / 1000,
                    (each.started_ms + each.held_ms) / 1000,
                    job,
                    each.outcome,
                    each.runner_id,
                    each.run_id,
                )
                for job, each in store.results.read_briefly(workflow.id, indexes)
            ]

        ended = list(chain(*self._blocks.values(store.jobs.states(workflow.id), read)))
        running, now = store.jobs.running(workflow.id), store.now()
        return ended + [
            Bar(job.started_at or now, now, job.index, "running", runner_id, workflow.run_id)
            for job in running
            if (runner_id := job.runner_id)
        ]


def run_spans(bars: Iterable[Bar]) -> list[RunSpan]:
    """Lay the runs of these attempts end to end, in the order in which they began."""
    times: dict[int, list[float]] = {}
    for bar in bars:
        own = times.get(bar.run) or times.setdefault(bar.run, [bar.start, bar.end])
        if bar.start < own[0]:
            own[0] = bar.start
        if bar.end > own[1]:
            own[1] = bar.end
    spans: list[RunSpan] = []
    left_out = reached = 0.0
    for run, (start, end) in sorted(times.items(), key=lambda pair: pair[1]):
        if spans:
            left_out = max(left_out, start - reached - _GAP_SHARE * (reached - spans[0].start))
        spans.append(RunSpan(run, start - left_out, end - left_out, left_out))
        reached = max(reached, end - left_out)
    return spans


def on_axis(bars: list[Bar], spans: Iterable[RunSpan]) -> list[Bar]:
    """Move each attempt to where its run lies on the axis."""
    shifts = {span.run: span.left_out for span in spans if span.left_out}
    replace = msgspec.structs.replace
    return [
        replace(bar, start=bar.start - by, end=bar.end - by) if (by := shifts.get(bar.run)) else bar
        for bar in bars
    ]
