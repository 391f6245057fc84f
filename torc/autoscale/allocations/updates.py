"""Updates a ledger with what runners, listings and refusals say about its allocations."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from torc.autoscale.allocations.ledger import Allocation, Ceiling, Ledger, PoolFailures
from torc.model.records import Runner
from torc.schedulers.backend import AllocationStatus, Excess
from torc.schedulers.errors import NoAnswer, QuotaReached, SchedulerError, TooLarge, WalltimeRefused
from torc.schedulers.request import Request

FAILURES_TO_PAUSE = 3
OUTAGES_TO_PAUSE = 12
LONGEST_BACKOFF = 300
# Several of a runner's heartbeats.
SILENCE_SECONDS = 60
LATEST_KILL_SECONDS = 600
"""How long after its end an allocation may still be stopping its jobs."""
LOG_TAIL = 400
SHRINK = 0.75
"""What is asked for next, as a share of what was too much."""
LEAST_WALLTIME = 300

RunnersByAllocation = Mapping[str | None, Sequence[Runner]]
"""The runners that each allocation has had, by the scheduler's id."""


class Listing(NamedTuple):
    """A scheduler's answer to one query."""

    asked_at: float
    statuses: dict[str, list[AllocationStatus]]
    """By cluster."""
    user: str
    """Who asked. A site may hide the jobs of others."""
    host: str | None = None
    """Where it was asked, if that may be the login node of another cluster altogether."""


def with_runners(ledger: Ledger, runners: RunnersByAllocation) -> Ledger:
    """Mark allocations as started or finished by their runners, which show it before a listing."""
    for allocation in ledger.allocations:
        own = runners.get(allocation.id, ()) if allocation.ended_at is None else ()
        if not own:
            continue
        request = allocation.request
        expected = request.nodes if request.worker_per_node else 1
        is_over = len(own) >= expected and not any(runner.is_active for runner in own)
        seen = replace(allocation, started_at=min(runner.started_at for runner in own))
        if allocation.is_live:
            reason = seen.reason if seen.is_unreachable else ""
            seen = replace(seen, state="complete" if is_over else "active", reason=reason)
        if seen != allocation:
            ledger = ledger.with_allocations(seen)
        if is_over and allocation.is_live:
            ledger = _with_room_freed(ledger)
        if any(runner.in_use.jobs for runner in own):
            ledger = with_work_done(ledger, request.pool)
    return ledger


def with_listing(
    ledger: Ledger, listing: Listing, runners: RunnersByAllocation, misses_to_forget: int
) -> Ledger:
    """Give each allocation the state that a listing reports, and count those that it lacks."""
    by_id = {(at, one.id): one for at, listed in listing.statuses.items() for one in listed}
    for allocation in ledger.allocations:
        if allocation.ended_at is not None:
            continue
        cluster, status = allocation.cluster, by_id.get((allocation.cluster, allocation.id or ""))
        if not allocation.id:
            cluster, status = _by_name(ledger, allocation, listing)
        is_trusted = listing.host in (None, allocation.host)
        if not is_trusted and not (status and status.name == allocation.name):
            continue
        own = runners.get(allocation.id or (status.id if status else ""), ())
        if status:
            seen = _with_status(replace(allocation, cluster=cluster), status, listing.asked_at)
            if seen.is_unreachable and _has_run_out(seen, own, listing.asked_at):
                seen = replace(seen, state="failed", ended_at=listing.asked_at)
        elif listing.asked_at < allocation.answered_by or _has_live_runner(own, listing.asked_at):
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
            if not own and seen.state != "canceled":
                message = _failed_start_message(seen)
                ledger = with_failed_start(ledger, seen.request.pool, message, listing.asked_at)
        if own and seen.ended_at is not None:
            ledger = _with_memory_kills(ledger, seen, bool(status and status.out_of_memory))
    return ledger


def with_refusal(ledger: Ledger, request: Request, error: SchedulerError, now: float) -> Ledger:
    """Record a refused submission, and when to try again.

    A pool pauses only if no allocation is alive, since the end of one may lift a quota.
    """
    assert ledger.site
    excess: Excess = "size" if isinstance(error, TooLarge) else ""
    lowered = _with_ceiling(
        ledger, request, "time" if isinstance(error, WalltimeRefused) else excess
    )
    if lowered != ledger:
        return lowered
    pool = request.pool
    failure = ledger.failures.get(pool, PoolFailures())
    refusals = failure.refusals + 1
    may_pass = isinstance(error, NoAnswer | QuotaReached)
    is_alone = not any(allocation.id for allocation in ledger.live)
    backoff = min(ledger.site.runner.query_interval, 2) * 2 ** min(refusals - 1, 20)
    failure = replace(
        failure,
        message=str(error),
        refusals=refusals,
        failed_at=now,
        retry_at=now + min(backoff, LONGEST_BACKOFF),
        is_paused=is_alone and refusals >= (OUTAGES_TO_PAUSE if may_pass else FAILURES_TO_PAUSE),
    )
    return ledger.with_failures(pool, failure)


def with_excess(ledger: Ledger, allocation: Allocation, now: float) -> Ledger:
    """Record that a queued allocation could never start. Its pool asks for less, or pauses."""
    request = allocation.request
    lowered = _with_ceiling(ledger, request, "" if allocation.origin else allocation.excess)
    if lowered != ledger:
        return lowered
    message = f"allocation {allocation.id} could never start ({allocation.reason})"
    return with_failed_start(ledger, request.pool, message, now, FAILURES_TO_PAUSE)


def with_acceptance(ledger: Ledger, pool: str) -> Ledger:
    """Record that the scheduler has accepted an allocation of a pool."""
    failure = ledger.failures.get(pool, PoolFailures())
    return ledger.with_failures(pool, replace(failure, refusals=0, retry_at=0))


def with_failed_start(
    ledger: Ledger, pool: str, message: str, now: float, weight: int = 1
) -> Ledger:
    """Record that an allocation of a pool ended without running a job."""
    failure = ledger.failures.get(pool, PoolFailures())
    failed_starts = failure.failed_starts + weight
    is_paused = failed_starts >= FAILURES_TO_PAUSE
    failure = replace(failure, message=message, failed_starts=failed_starts, failed_at=now)
    return ledger.with_failures(pool, replace(failure, is_paused=is_paused))


def with_failed_runner(ledger: Ledger, allocation: Allocation, cause: str, now: float) -> Ledger:
    """Record that an allocation's runner has said that it cannot start."""
    if not any(one.number == allocation.number for one in ledger.live):
        return ledger
    message = f"allocation {allocation.id} ended before its runner started: {cause}"
    ledger = ledger.with_allocations(replace(allocation, state="failed"))
    return with_failed_start(ledger, allocation.request.pool, message, now)


def with_work_done(ledger: Ledger, pool: str) -> Ledger:
    """Record that an allocation of a pool has run a job."""
    failure = ledger.failures.get(pool)
    if failure is None or not failure.failed_starts:
        return ledger
    return ledger.with_failures(pool, replace(failure, failed_starts=0, is_paused=False))


def _with_ceiling(ledger: Ledger, request: Request, excess: Excess) -> Ledger:
    """Lower a pool's ceiling to below a request, unless it is there already.

    A pool still asks for as much as a single job needs, so a request can be above its ceiling.
    """
    if not excess:
        return ledger
    old = ledger.ceilings.get(request.pool, Ceiling())

    def lowered(known: int | None, asked: int | None, least: int = 1) -> int | None:
        return min(known or asked, max(math.floor(asked * SHRINK), least)) if asked else known

    if excess == "time":
        seconds = lowered(old.walltime_seconds, request.walltime_seconds, LEAST_WALLTIME)
        new = replace(old, walltime_seconds=seconds and seconds // 60 * 60)
    else:
        new = replace(
            old,
            cpus=lowered(old.cpus, request.cpus),
            memory_mib=lowered(old.memory_mib, request.memory_mib),
            gpus=lowered(old.gpus, request.gpus),
        )
    return ledger if new == old else replace(ledger, ceilings=ledger.ceilings | {request.pool: new})


def _with_memory_kills(ledger: Ledger, ended: Allocation, is_kill: bool) -> Ledger:
    """Count kills for memory, or a job that outgrows its worker would be tried for ever."""
    pool = ended.request.pool
    failure = ledger.failures.get(pool, PoolFailures())
    if not is_kill:
        return ledger.with_failures(pool, replace(failure, memory_kills=0))
    kills = failure.memory_kills + 1
    message = f"allocation {ended.id} ran out of memory ({ended.reason}); see {ended.log_file}"
    is_paused = failure.is_paused or kills >= FAILURES_TO_PAUSE
    return ledger.with_failures(
        pool, replace(failure, message=message, memory_kills=kills, is_paused=is_paused)
    )


def _with_room_freed(ledger: Ledger) -> Ledger:
    failures = {pool: replace(one, retry_at=0) for pool, one in ledger.failures.items()}
    return replace(ledger, failures=failures)


def _by_name(
    ledger: Ledger, allocation: Allocation, listing: Listing
) -> tuple[str, AllocationStatus | None]:
    """Serialized allocations share a name, so take a job that no record has yet."""
    known = {one.id for one in ledger.allocations}
    for cluster in allocation.cluster.split(","):
        listed = listing.statuses.get(cluster, ())
        if found := [one for one in listed if one.name == allocation.name and one.id not in known]:
            # Where ids count up, the newest is the longest, and the last in order among those.
            return cluster, max(found, key=lambda status: (len(status.id), status.id))
    return allocation.cluster, None


def _has_run_out(allocation: Allocation, own: Sequence[Runner], now: float) -> bool:
    """Say whether an allocation's time is up, when its runners stop their jobs by themselves."""
    began = allocation.started_at or allocation.submitted_at
    ends = [began + allocation.request.walltime_seconds, *(one.claims_until or 0 for one in own)]
    return now > max(ends) + LATEST_KILL_SECONDS and not _has_live_runner(own, now)


def _has_live_runner(own: Sequence[Runner], now: float) -> bool:
    return any(runner.is_active and now - runner.seen_at < SILENCE_SECONDS for runner in own)


def _with_status(allocation: Allocation, status: AllocationStatus, now: float) -> Allocation:
    seen = replace(allocation, id=status.id, misses=0, excess=status.excess)
    seen = replace(seen, is_unreachable=status.phase == "unknown")
    if granted := status.granted:
        seen = replace(seen, granted_cpus=granted.cpus, granted_nodes=granted.nodes)
        seen = replace(seen, charged_from=granted.since, charged_until=granted.until)
    match status.phase:
        case "complete" | "canceled" | "failed":
            state = "canceled" if allocation.state == "canceled" else status.phase
            return replace(seen, state=state, reason=status.reason, ended_at=now)
        case _ if not allocation.is_live:
            return seen
        case "active":
            return replace(seen, state="active", reason="", started_at=seen.started_at or now)
    # A listing may be older than the runner that has since appeared.
    if allocation.state == "active" and status.phase == "pending":
        return seen
    is_new = allocation.state == "submitting"
    return replace(seen, state="pending" if is_new else seen.state, reason=status.reason)


def _missed(allocation: Allocation, now: float, misses_to_forget: int) -> Allocation:
    missed = replace(allocation, misses=allocation.misses + 1)
    # A submission that got no answer may still be on its way through the scheduler.
    if missed.misses < misses_to_forget + (allocation.id is None):
        return missed
    if not allocation.is_live:
        return replace(missed, ended_at=now)
    reason = "the scheduler has forgotten it" if allocation.id else "it was never queued"
    return replace(missed, state="failed", reason=reason, ended_at=now)


def _failed_start_message(allocation: Allocation) -> str:
    ending = f" ({allocation.reason})" if allocation.reason else ""
    message = f"allocation {allocation.id} ended before its runner started{ending}"
    try:
        with open(allocation.log_file, "rb") as log:
            log.seek(max(0, log.seek(0, 2) - LOG_TAIL))
            said = " ".join(log.read().decode(errors="replace").split())
    except OSError:
        return f"{message}, and left no {allocation.log_file}"
    return f"{message}; {allocation.log_file} ends: {said}"
