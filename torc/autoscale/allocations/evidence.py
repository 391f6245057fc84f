"""What runners, listings and refusals say about allocations. Each rule makes a new ledger."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from torc.autoscale.allocations.ledger import Allocation, Ledger, Trouble
from torc.model.records import Runner
from torc.schedulers.backend import Sighting
from torc.schedulers.shell import NoAnswer, SchedulerError

FAILURES_TO_PAUSE = 3
OUTAGES_TO_PAUSE = 12
LONGEST_BACKOFF = 300
# Several of a runner's heartbeats.
SILENCE = 60
LOG_TAIL = 400

_PASSING = re.compile(r"Max\w*(Submit|Jobs)|job limit|temporarily|pending job", re.IGNORECASE)
_TOO_LONG = re.compile(r"RUNLIMIT|time limit is invalid|MaxWall", re.IGNORECASE)

Crews = Mapping[str | None, Sequence[Runner]]
"""The runners that each allocation has had, by the scheduler's id."""


class Listing(NamedTuple):
    asked_at: float
    sightings: list[Sighting]
    user: str
    """Who asked. A site may hide the jobs of others."""


def with_crews(ledger: Ledger, crews: Crews) -> Ledger:
    """Runners show that an allocation has started or finished long before the next listing."""
    for allocation in ledger.allocations:
        crew = crews.get(allocation.id, ()) if allocation.ended_at is None else ()
        if not crew:
            continue
        request = allocation.request
        expected = request.nodes if request.worker_per_node else 1
        is_over = len(crew) >= expected and not any(runner.is_active for runner in crew)
        seen = replace(allocation, started_at=min(runner.started_at for runner in crew))
        if allocation.is_live:
            seen = replace(seen, state="complete" if is_over else "active", reason="")
        if seen != allocation:
            ledger = ledger.with_allocations(seen)
        if is_over and allocation.is_live:
            ledger = _with_room_freed(ledger)
        if any(runner.in_use.jobs for runner in crew):
            ledger = with_work_done(ledger, request.pool)
    return ledger


def with_listing(ledger: Ledger, listing: Listing, crews: Crews, misses_to_forget: int) -> Ledger:
    by_id = {sighting.id: sighting for sighting in listing.sightings}
    for allocation in ledger.allocations:
        if allocation.ended_at is not None:
            continue
        sighting = (
            by_id.get(allocation.id) if allocation.id else _by_name(ledger, allocation, listing)
        )
        crew = crews.get(allocation.id or (sighting.id if sighting else ""), ())
        if sighting:
            seen = _sighted(allocation, sighting, listing.asked_at)
        elif listing.asked_at < allocation.answered_by or _has_pulse(crew, listing.asked_at):
            continue
        elif listing.user == allocation.user:
            seen = _missed(allocation, listing.asked_at, misses_to_forget)
        else:
            continue
        ledger = ledger.with_allocations(seen)
        if seen.id and not allocation.id:
            ledger = with_acceptance(ledger, seen.request.pool)
        if seen.id and seen.ended_at is not None and allocation.is_live:
            ledger = _with_room_freed(ledger)
            if not crew and seen.state != "canceled":
                ledger = with_dud(ledger, seen.request.pool, _post_mortem(seen))
        if crew and seen.ended_at is not None:
            ledger = _with_ending(ledger, seen)
    return ledger


def with_refusal(ledger: Ledger, pool: str, error: SchedulerError, now: float) -> Ledger:
    """While other allocations live, the cause may be a quota that their end will lift."""
    assert ledger.site
    trouble = ledger.troubles.get(pool, Trouble())
    refusals = trouble.refusals + 1
    may_pass = isinstance(error, NoAnswer) or _PASSING.search(str(error))
    is_alone = not any(allocation.id for allocation in ledger.live)
    backoff = min(ledger.site.runner.query_interval, 2) * 2 ** min(refusals - 1, 20)
    if _TOO_LONG.search(str(error)) and pool not in ledger.modest:
        ledger, backoff = replace(ledger, modest=(*ledger.modest, pool)), 0
    trouble = replace(
        trouble,
        message=str(error),
        refusals=refusals,
        retry_at=now + min(backoff, LONGEST_BACKOFF),
        is_paused=is_alone and refusals >= (OUTAGES_TO_PAUSE if may_pass else FAILURES_TO_PAUSE),
    )
    return ledger.with_trouble(pool, trouble)


def with_acceptance(ledger: Ledger, pool: str) -> Ledger:
    trouble = ledger.troubles.get(pool, Trouble())
    return ledger.with_trouble(pool, replace(trouble, refusals=0, retry_at=0))


def with_dud(ledger: Ledger, pool: str, message: str) -> Ledger:
    trouble = ledger.troubles.get(pool, Trouble())
    duds = trouble.duds + 1
    is_paused = duds >= FAILURES_TO_PAUSE
    return ledger.with_trouble(
        pool, replace(trouble, message=message, duds=duds, is_paused=is_paused)
    )


def with_work_done(ledger: Ledger, pool: str) -> Ledger:
    trouble = ledger.troubles.get(pool)
    if trouble is None or not trouble.duds:
        return ledger
    return ledger.with_trouble(pool, replace(trouble, duds=0, is_paused=False))


def _with_ending(ledger: Ledger, ended: Allocation) -> Ledger:
    """A job that outgrows its worker before its runner notices would be tried for ever."""
    pool = ended.request.pool
    trouble = ledger.troubles.get(pool, Trouble())
    if not ended.reason.startswith("TERM_MEMLIMIT"):
        return ledger.with_trouble(pool, replace(trouble, memory_kills=0))
    kills = trouble.memory_kills + 1
    message = f"allocation {ended.id} ran out of memory ({ended.reason}); see {ended.log_file}"
    is_paused = trouble.is_paused or kills >= FAILURES_TO_PAUSE
    return ledger.with_trouble(
        pool, replace(trouble, message=message, memory_kills=kills, is_paused=is_paused)
    )


def _with_room_freed(ledger: Ledger) -> Ledger:
    troubles = {pool: replace(one, retry_at=0) for pool, one in ledger.troubles.items()}
    return replace(ledger, troubles=troubles)


def _by_name(ledger: Ledger, allocation: Allocation, listing: Listing) -> Sighting | None:
    """Serialized allocations share a name, so take a job that no record has yet."""
    known = {one.id for one in ledger.allocations}
    namesakes = (s for s in listing.sightings if s.name == allocation.name and s.id not in known)
    return max(namesakes, key=lambda sighting: int(sighting.id), default=None)


def _has_pulse(crew: Sequence[Runner], now: float) -> bool:
    return any(runner.is_active and now - runner.seen_at < SILENCE for runner in crew)


def _sighted(allocation: Allocation, sighting: Sighting, now: float) -> Allocation:
    seen = replace(allocation, id=sighting.id, misses=0)
    match sighting.phase:
        case "complete" | "canceled" | "failed":
            state = "canceled" if allocation.state == "canceled" else sighting.phase
            return replace(seen, state=state, reason=sighting.reason, ended_at=now)
        case _ if not allocation.is_live:
            return seen
        case "active":
            return replace(seen, state="active", reason="", started_at=seen.started_at or now)
    # A listing may be older than the runner that has since appeared.
    if allocation.state == "active" and sighting.phase == "pending":
        return seen
    is_new = allocation.state == "submitting"
    return replace(seen, state="pending" if is_new else seen.state, reason=sighting.reason)


def _missed(allocation: Allocation, now: float, misses_to_forget: int) -> Allocation:
    missed = replace(allocation, misses=allocation.misses + 1)
    # A submission that got no answer may still be on its way through the scheduler.
    if missed.misses < misses_to_forget + (allocation.id is None):
        return missed
    if not allocation.is_live:
        return replace(missed, ended_at=now)
    reason = "the scheduler has forgotten it" if allocation.id else "it was never queued"
    return replace(missed, state="failed", reason=reason, ended_at=now)


def _post_mortem(allocation: Allocation) -> str:
    ending = f" ({allocation.reason})" if allocation.reason else ""
    message = f"allocation {allocation.id} ended before its runner started{ending}"
    try:
        with open(allocation.log_file, "rb") as log:
            log.seek(max(0, log.seek(0, 2) - LOG_TAIL))
            said = " ".join(log.read().decode(errors="replace").split())
    except OSError:
        return f"{message}, and left no {allocation.log_file}"
    return f"{message}; {allocation.log_file} ends: {said}"
