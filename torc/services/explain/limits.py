"""Explains why a counted limit keeps a ready job from starting, and who holds that limit."""

from torc.model.records import Limit
from torc.model.resources import Shape
from torc.model.units import format_duration
from torc.services.explain.facts import Facts
from torc.services.explain.reason import Reason, command, listed, name_job
from torc.services.fleet.limit_use import Holder


def why_limit_too_small(facts: Facts, shape: Shape) -> Reason | None:
    """Say which limit is unset or smaller than one job needs, if any is."""
    for name, amount in shape.limits:
        limit = facts.limits.get(name)
        if not limit or limit.total < amount:
            state = f"is only {limit.total:,}" if limit else "is not set"
            text = f"the limit {name!r} {state}, and one job needs {amount:,}"
            advice = f"Raise it with {command('limits', 'set', name, amount)}."
            if limit:
                text += f"; {limit.used:,} in use" if limit.used else ""
                text, advice = text + _held_by(facts, name), _following(facts, limit) or advice
            return Reason("limit_too_small", text, advice, is_stuck=True)
    return None


def why_limit_used_up(facts: Facts, shape: Shape, line: str) -> Reason:
    """Say which limit has too little free. `line` says how many jobs are ahead."""
    name, amount = min(
        shape.limits,
        key=lambda need: facts.limits[need[0]].total - facts.limits[need[0]].used - need[1],
    )
    limit = facts.limits[name]
    state = "is used up" if limit.used + amount > limit.total else "is kept for an earlier job"
    text = f"the limit {name!r} {state} ({limit.used:,} of {limit.total:,} in use){line}"
    advice = f"Wait, or raise it with {command('limits', 'set', name, limit.total + amount)}."
    return Reason("limit", text + _held_by(facts, name), _following(facts, limit) or advice)


def _held_by(facts: Facts, name: str) -> str:
    holders = facts.limit_holders().get(name)
    names = [_name_holder(facts, holder) for holder in holders or ()]
    return f"; it is held by {listed(names)}" if names else ""


def _name_holder(facts: Facts, holder: Holder) -> str:
    workflow = holder.workflow
    if workflow.id == facts.workflow.id:
        return name_job(holder.job)
    owner = f"{user}'s " if (user := workflow.settings.user) else ""
    return f"{name_job(holder.job)} of {owner}workflow {workflow.id}"


def _following(facts: Facts, limit: Limit) -> str:
    """Setting a followed limit by hand would last only until the next count."""
    if limit.followed_at is None:
        return ""
    age = format_duration(facts.since(limit.followed_at))
    return f"It follows a command (`torc limits set --follow`), whose last count is {age} old."
