"""Counted resources that all workflows and runners share, such as licences.

A job takes some with `limits: {NAME: 1}`, and gives them back however it ends.

Example:
    torc limits set vcs-licence 10
"""

import time
from collections.abc import Callable, Iterable
from functools import partial
from typing import Annotated

import typer

from torc.cli import context
from torc.cli.render.listing import listing
from torc.cli.render.output import Record, note, show_record, warn
from torc.cli.render.tables import Column
from torc.model.errors import BrokerUnavailable, InvalidInput, NotFound
from torc.model.records import Limit
from torc.model.units import format_duration, parse_duration
from torc.services.broker import broker_time
from torc.services.fleet.limit_use import LimitUse, read_limit_uses

app = typer.Typer()

Name = Annotated[str, typer.Argument(metavar="NAME", help="The limit's name.")]

_COLUMNS = (
    *("name", "total", "used", "free"),
    Column("holder_job_ids", "Held by Jobs"),
    Column("waiting_jobs", "Waiting"),
    Column("waiting_workflow_ids", "In Workflows", is_minor=True),
    Column("count_age_seconds", "Count Age", format_duration),
)


@app.command("set")
def set_(
    name: Name,
    amount: Annotated[
        int | None, typer.Argument(metavar="[N]", help="The total; with --follow, its ceiling.")
    ] = None,
    follow: Annotated[
        str | None,
        typer.Option(metavar="COMMAND", help="Prints how many are free. It is run until Ctrl-C."),
    ] = None,
    every: Annotated[str, typer.Option(metavar="DURATION", help="How often to run it.")] = "30s",
    checkout: Annotated[
        str, typer.Option(metavar="DURATION", help="The longest that a job takes to check one out.")
    ] = "30s",
    once: Annotated[bool, typer.Option("--once", help="Run it once, as from cron.")] = False,
) -> None:
    """Set how many there are. Lowering a limit stops no running job.

    With --follow, the total is what the command prints plus what torc's jobs have held for
    longer than --checkout. While the command fails, no more are given out.

    Examples:
        torc limits set vcs-licence 10
        torc limits set vcs-licence 10 --follow ./free-licences.sh --every 20s
    """
    if follow is not None:
        from torc.services.fleet.following_limits import follow_once

        if not 0.1 <= (seconds := _seconds(every)) <= 86_400:
            raise InvalidInput("--every must be from 0.1s to a day")
        poll = partial(follow_once, context.store(), name, follow, amount, _seconds(checkout))
        _follow(poll, None if once else seconds)
    elif amount is None or once:
        raise typer.BadParameter("give --follow" if once else "give an amount, or --follow")
    else:
        _show(context.client().set_limit(name, amount))


@app.command("list")
@listing(_COLUMNS, empty="No limits are set.")
def list_() -> Iterable[Record]:
    """List the limits, with the jobs that hold each and how many wait for it.

    Count Age is the time since the command that a limit follows last gave a count.

    Example:
        torc limits list
    """
    uses, now = read_limit_uses(context.store()), broker_time(context.store())
    return ({**_record(use.limit), **_use_record(use, now)} for use in uses)


@app.command()
def delete(name: Name) -> None:
    """Delete a limit. Jobs that need it wait until it is set again.

    Example:
        torc limits delete vcs-licence
    """
    context.client().delete_limit(name)
    show_record({"status": "success", "deleted": name}, f"Deleted limit {name}")


def _record(limit: Limit) -> Record:
    free = max(0, limit.total - limit.used)
    counts = {"total": limit.total, "used": limit.used, "free": free}
    return {"name": limit.name, **counts, "set_by": limit.set_by}


def _use_record(use: LimitUse, now: float) -> Record:
    followed_at = use.limit.followed_at
    return {
        "holder_job_ids": [holder.job.id for holder in use.holders],
        "waiting_jobs": sum(waiters.queue.ready for waiters in use.waiters),
        "waiting_workflow_ids": sorted({waiters.workflow.id for waiters in use.waiters}),
        "count_age_seconds": followed_at and round(now - followed_at, 3),
    }


def _show(limit: Limit) -> None:
    show_record(_record(limit), f"Limit {limit.name}: {limit.total}, of which {limit.used} in use")


def _seconds(duration: str) -> float:
    return float(duration) if duration.isdecimal() else parse_duration(duration)


def _follow(poll: Callable[[], Limit], seconds: float | None) -> None:
    """A command that fails the first time is taken for a mistake, and ends this."""
    _show(last := poll())
    while seconds is not None:
        time.sleep(seconds)
        try:
            limit = poll()
        except (InvalidInput, NotFound, BrokerUnavailable) as error:
            warn(str(error))
            continue
        if limit.total != last.total:
            note(f"{time.strftime('%H:%M:%S')}  {limit.name}: {limit.total}, {limit.used} in use")
        last = limit
