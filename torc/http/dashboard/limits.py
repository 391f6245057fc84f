"""Describes each limit for the page, with the jobs that hold it and those that wait for it."""

from typing import Any

from torc.services.fleet.limit_use import LimitUse

_MOST_LINKS = 12


def limit_row(use: LimitUse, now: float) -> dict[str, Any]:
    """Describe a limit with its first holders and waiters, as of the broker's time `now`."""
    limit, holders, waiters = use
    return {
        "name": limit.name,
        "used": limit.used,
        "total": limit.total,
        "count_age": limit.followed_at and now - limit.followed_at,
        "holder_count": len(holders),
        "holders": [
            {
                "id": job.id,
                "name": job.name,
                "amount": amount,
                "user": workflow.settings.user,
                "seconds": now - (job.started_at or now),
            }
            for job, amount, workflow in holders[:_MOST_LINKS]
        ],
        "waiting": sum(each.queue.ready for each in waiters),
        "waiters": [
            {
                "workflow_id": workflow.id,
                "name": workflow.settings.name,
                "user": workflow.settings.user,
                "jobs": queue.ready,
                "amount": amount,
            }
            for queue, amount, workflow in waiters[:_MOST_LINKS]
        ],
    }
