"""Holds the short jobs that a runner has claimed ahead, and decides how many more to ask for.

The broker counts a runner's room as it stood when the last call was sent, and gives away what was
free then. So a job of the backlog starts only in the room of a job of its own size that has ended
since. That needs no count of CPUs and memory here, and can never start more than fits.
"""

import math
from collections import deque
from dataclasses import dataclass
from typing import NamedTuple

from msgspec.structs import replace

from torc.model.attempts import AheadRequest, Claim, Outcome, Report
from torc.runner.broker.round_trips import RoundTrips

_FEWEST_SHORT_JOBS = 4
"""A queue's jobs are claimed ahead once so many in a row were short."""
_MOST_QUEUES = 32
_NEWEST_JOBS_WEIGHT = 1 / 8

_Size = tuple[int, int]
"""CPUs and MiB."""


@dataclass(slots=True)
class _History:
    """How long the recent jobs of one queue kept their slots."""

    size: _Size | None
    """None if its jobs are never claimed ahead."""
    seconds: float = 0
    streak: int = 0
    """How many have ended since the last that was long."""


class Held(NamedTuple):
    """A claim that waits for room."""

    claim: Claim
    suspended: float
    """The lease's count of lapsed time when the claim was asked for."""
    expires_at: float


class Backlog:
    """The claims made ahead, oldest first. All are of one size. It does no I/O."""

    def __init__(self, round_trips: RoundTrips) -> None:
        self.held: deque[Held] = deque()
        self._is_report_urgent = False
        """Whether a job has ended since the last call whose report may not wait for a batch."""
        self._round_trips = round_trips
        self._histories: dict[tuple[int, str], _History] = {}
        self._in_slots: dict[str, tuple[float, _History]] = {}
        """For each job that has room, by token: since when, and the history of its queue."""
        self._size: _Size | None = None
        self._latest: _History | None = None
        """The history of the job that ended last, among those that may be claimed ahead."""
        self._vacated = 0
        self._held_at_call = 0
        self._refill_at = 0.0

    def __contains__(self, token: str) -> bool:
        return any(held.claim.token == token for held in self.held)

    @property
    def lets_reports_wait(self) -> bool:
        """Whether nothing needs a call yet: neither a report, nor a backlog that is running out."""
        return len(self.held) > self._refill_at and not self._is_report_urgent

    @property
    def next_check(self) -> float:
        """When a backlog that is not empty has a job to start, or is overdue."""
        return 0 if self._vacated else self.held[0].expires_at

    def begin_call(self, now: float) -> AheadRequest | None:
        """Give up the room that is free now to the broker, and say what to claim ahead."""
        vacated, self._vacated, self._is_report_urgent = self._vacated, 0, False
        self._held_at_call = len(self.held)
        latest, short = self._latest, self._round_trips.short_job
        if latest is None or not (self.held or _is_short(latest, short)):
            return None
        if not self.held and latest.size != self._size:
            self._size, vacated = latest.size, 1
        queues = {
            queue: history
            for queue, history in self._histories.items()
            if history.size == self._size and _is_short(history, short)
        }
        slots = vacated + sum(
            history.size == self._size and now - since < short
            for since, history in self._in_slots.values()
        )
        # No more than have been seen to be short, so that a wrong guess stays small.
        count = min(
            math.ceil(slots * self._round_trips.window / latest.seconds),
            sum(history.streak for history in queues.values()),
        )
        return AheadRequest(count, list(queues)) if self.held or count else None

    def add(self, claims: list[Claim], suspended: float, now: float) -> list[Claim]:
        """Keep the new claims that were made ahead, and return the others, which have room."""
        trips, with_room = self._round_trips, []
        expires_at = now + trips.longest_hold
        for claim in claims:
            if claim.is_ahead:
                self.held.append(Held(claim, suspended, expires_at))
            else:
                self._note_start(claim, now)
                with_room.append(claim)
        claimed = self._held_at_call + len(claims) - len(with_room)
        self._refill_at = claimed * max(1.5 * trips.seconds / trips.window, 0.25)
        return with_room

    def take_startable(self, now: float) -> list[Held]:
        """Take out the claims for which there is room now."""
        taken = []
        while self._vacated and self.held:
            self._vacated -= 1
            taken.append(held := self.held.popleft())
            self._note_start(held.claim, now)
        return taken

    def note_ends(self, reports: list[Report], now: float) -> list[Report]:
        """Learn from jobs that have left their slots, and return their reports with those times."""
        timed, longest = [], self._round_trips.longest_hold
        for report in reports:
            claim = report.claim
            since, history = self._in_slots.pop(claim.token, (0, None))
            if history is None or report.outcome is Outcome.UNSTARTED:
                self._is_report_urgent = True
                timed.append(report)
                continue
            timed.append(replace(report, started_at=since, ended_at=now))
            seconds = max(now - since, 1e-6)
            if seconds > longest:
                history.streak = 0
            else:
                history.streak += 1
                weight = max(1 / history.streak, _NEWEST_JOBS_WEIGHT)
                history.seconds += (seconds - history.seconds) * weight
                if history.size:
                    self._latest = history
            is_reusable = history.size is not None and history.size == self._size
            self._vacated += is_reusable
            if claim.is_awaited or not (claim.is_ahead and is_reusable and history.streak):
                self._is_report_urgent = True
        return timed

    def note_kept(self, claim: Claim) -> None:
        """Claim no more ahead of a job whose report waits, since the broker gives its room away."""
        if started := self._in_slots.pop(claim.token, None):
            started[1].size, started[1].streak = None, 0

    def is_overdue(self, now: float) -> bool:
        """Whether a claim has been held for too long, so that the jobs were not short after all."""
        return now >= self.held[0].expires_at

    def clear(self, now: float) -> list[Claim]:
        """Take out all claims, for handing back."""
        if self.held and self.is_overdue(now):
            for history in self._histories.values():
                history.streak = 0
        claims = [held.claim for held in self.held]
        self.held.clear()
        return claims

    def _note_start(self, claim: Claim, now: float) -> None:
        queue = claim.workflow_id, claim.queue
        history = self._histories.get(queue)
        if history is None:
            if len(self._histories) >= _MOST_QUEUES:
                del self._histories[next(iter(self._histories))]
            history = self._histories[queue] = _History(_size_of(claim))
        self._in_slots[claim.token] = now, history


def _is_short(history: _History, limit: float) -> bool:
    return bool(history.size) and history.streak >= _FEWEST_SHORT_JOBS and history.seconds < limit


def _size_of(claim: Claim) -> _Size | None:
    shape = claim.profile.shape
    is_plain = not (shape.limits or shape.num_gpus) and shape.num_nodes == 1
    return (shape.num_cpus, shape.memory_mib) if is_plain else None
