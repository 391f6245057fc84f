"""Why a workflow has not been started."""

from torc.client.why.facts import Facts
from torc.client.why.reason import Reason


def why_held(facts: Facts) -> Reason:
    """A predicate about the workflow."""
    start = f"`torc workflows init {facts.workflow.id}` or `torc run {facts.workflow.id}`"
    text = "is held" if facts.workflow.first_claim_at is None else "was reset, and not started anew"
    return Reason("held", text, f"Start it with {start}.", is_stuck=True)
