"""Reads when, and on which runner, each attempt of a workflow ran."""

from typing import NamedTuple

from torc.store import Store
from torc.store.jobs.results import BriefResult
from torc.store.layout.state_codes import StateCode

_BLOCK_JOBS = 1024


class Bar(NamedTuple):
    """One attempt's span of time. `job` is its job's position."""

    start: float
    end: float
    job: int
    outcome: str
    runner_id: int


class Timeline:
    """Reads one workflow's attempts. A block of jobs is read again only if its states changed."""

    def __init__(self) -> None:
        self._blocks: dict[int, tuple[str, list[Bar]]] = {}

    def bars(self, store: Store, workflow_id: int) -> list[Bar]:
        """List the attempts that have ended, and those that are running."""
        codes, bars = store.jobs.states(workflow_id).codes, []
        for first in range(0, len(codes), _BLOCK_JOBS):
            block = codes[first : first + _BLOCK_JOBS]
            known, own = self._blocks.get(first, ("", []))
            # A job that is retried comes back to the same state.
            if block != known or StateCode.RUNNING in block or StateCode.DELAYED in block:
                found = store.results.read_briefly(workflow_id, range(first, first + len(block)))
                own = [_bar(job, result) for job, result in found]
                self._blocks[first] = block, own
            bars += own
        running, now = store.jobs.running(workflow_id), store.now()
        return bars + [
            Bar(job.started_at or now, now, job.index, "running", job.runner_id or 0)
            for job in running
        ]


def _bar(job: int, result: BriefResult) -> Bar:
    start = result.started_ms
    return Bar(start / 1000, (start + result.held_ms) / 1000, job, result.outcome, result.runner_id)
