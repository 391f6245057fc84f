"""Explains why a workflow has not been started."""

from torc.services.explain.facts import Facts
from torc.services.explain.reason import Reason, listed

_MOST_JOBS_SEARCHED = 2000
"""Finding what is missing means reading every job."""


def why_held(facts: Facts) -> Reason:
    """Say why a workflow is held, in a clause that follows its name."""
    workflow = facts.workflow
    init = f"`{workflow.start_command}`"
    if workflow.size > _MOST_JOBS_SEARCHED:
        advice = f"Start it with {init}, which names any input that is missing."
    elif missing := _missing_inputs(facts):
        text = f"is held, and lacks an input: {listed(missing)}"
        return Reason("missing_input", text, f"Supply that, then run {init}.", is_stuck=True)
    else:
        advice = f"Start it with {init} or `torc run {workflow.id}`."
    text = "is held" if workflow.first_claim_at is None else "was reset, and not started anew"
    return Reason("held", text, advice, is_stuck=True)


def _missing_inputs(facts: Facts) -> list[str]:
    from torc.services.reruns.links import Links

    return Links.of_workflow(facts.store, facts.workflow.id).missing()
