"""Explains why jobs wait for a batch scheduler."""

from typing import TYPE_CHECKING

from torc.model.resources import Shape
from torc.model.units import format_duration
from torc.services.explain.facts import Facts
from torc.services.explain.reason import Reason

if TYPE_CHECKING:
    from torc.autoscale.allocations.ledger import Allocation

_STALE_SECONDS = 20
"""An older answer of the scheduler is given with its age."""


def coming_allocations(facts: Facts, shape: Shape) -> list["Allocation"]:
    """List the allocations that could run an unlabeled job of a shape, and have no runner yet."""
    joined = {runner.offer.allocation for runner in facts.runners} - {None}
    return [
        each for each in facts.ledger.live if each.id not in joined and each.request.holds(shape)
    ]


def why_no_allocation(facts: Facts, shape: Shape) -> Reason | None:
    """Name an allocation that is on its way, or the failure that keeps one from being asked for."""
    if coming := coming_allocations(facts, shape):
        first = min(coming, key=lambda each: each.state != "active")
        text = f"allocation {first.id or first.name} {_progress(facts, first)}"
        if len(coming) > 1:
            text += f", with {len(coming) - 1:,} more asked for"
        advice = f"`torc watch {facts.workflow.id}` follows the scheduler."
        if (age := facts.since(max(facts.ledger.queried_at, first.submitted_at))) > _STALE_SECONDS:
            text = f"{text}, unless that has changed in the last {format_duration(age)}"
        if all(each.can_never_start for each in coming):
            advice = f"It can never start. `torc submit {facts.workflow.id}` asks for less."
            return Reason("allocation_failed", text, advice, is_stuck=True)
        return Reason("allocation_pending", text, advice)
    advice = f"Mend the cause, then run `torc submit {facts.workflow.id}`."
    for pause in facts.ledger.pauses:
        return Reason("allocations_paused", f"torc {pause}", advice, is_stuck=True)
    for pool, failure in () if facts.ledger.live else facts.ledger.failures.items():
        text = f"the last {pool} allocation came to nothing: {failure.message}"
        return Reason("allocation_failed", text, advice, is_stuck=True)
    return None


def _progress(facts: Facts, allocation: "Allocation") -> str:
    if allocation.state == "submitting":
        return "is still being submitted"
    if allocation.state == "active":
        return "has no active runner yet"
    text = f"has been pending for {format_duration(facts.since(allocation.submitted_at))}"
    return f"{text} (the scheduler says: {allocation.reason})" if allocation.reason else text
