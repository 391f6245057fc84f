"""Counted resources that all workflows and runners share, such as licences.

A job takes some with `limits: {NAME: 1}`, and gives them back however it ends.

Example:
    torc limits set vcs-licence 10
"""

import time
from collections.abc import Iterable
from typing import Annotated

import typer

from torc.cli import context
from torc.cli.listing import listing
from torc.cli.output import Record, note, show_record, warn
from torc.model.errors import BrokerUnavailable, InvalidInput
from torc.model.records import Limit
from torc.model.units import parse_duration

app = typer.Typer()

Name = Annotated[str, typer.Argument(metavar="NAME", help="The limit's name.")]

_SECONDS_TO_ANSWER = 60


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
    once: Annotated[bool, typer.Option("--once", help="Run it once, as from cron.")] = False,
) -> None:
    """Set how many there are. Lowering a limit stops no running job.

    With --follow, the total is what the command prints plus what torc's jobs hold. While the
    command fails, no more are given out.

    Examples:
        torc limits set vcs-licence 10
        torc limits set vcs-licence 10 --follow ./free-licences.sh --every 20s
    """
    if follow is not None:
        seconds = parse_duration(f"{every}s" if every.isdigit() else every)
        if seconds < 0.1:
            raise InvalidInput("--every must be at least 0.1s")
        _follow(name, follow, amount, None if once else seconds)
    elif amount is None or once:
        raise typer.BadParameter("give --follow" if once else "give an amount, or --follow")
    else:
        _show(context.client().set_limit(name, amount))


@app.command("list")
@listing(["name", "total", "used", "free"], empty="No limits are set.")
def list_() -> Iterable[Record]:
    """List the limits, and how much of each jobs hold.

    Example:
        torc limits list
    """
    return map(_record, context.client().limits())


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
    return {"name": limit.name, "total": limit.total, "used": limit.used, "free": free}


def _show(limit: Limit) -> None:
    show_record(_record(limit), f"Limit {limit.name}: {limit.total}, of which {limit.used} in use")


def _follow(name: str, command: str, ceiling: int | None, seconds: float | None) -> None:
    """A command that fails the first time is taken for a mistake, and ends this."""
    _show(last := _poll(name, command, ceiling))
    while seconds is not None:
        time.sleep(seconds)
        try:
            limit = _poll(name, command, ceiling)
        except (InvalidInput, BrokerUnavailable) as error:
            warn(str(error))
            continue
        if limit.total != last.total:
            note(f"{time.strftime('%H:%M:%S')}  {name}: {limit.total}, {limit.used} in use")
        last = limit


def _poll(name: str, command: str, ceiling: int | None) -> Limit:
    client = context.client()

    def held() -> int | None:
        return next((limit.used for limit in client.limits() if limit.name == name), None)

    before = held()
    try:
        free = _ask(command)
    except InvalidInput:
        if before is not None:
            client.set_limit(name, 0)
        raise
    # A job that began or ended meanwhile may be counted as free too.
    total = free + min(before or 0, held() or 0)
    return client.set_limit(name, total if ceiling is None else min(total, ceiling))


def _ask(command: str) -> int:
    import subprocess

    from torc.store.endpoints import child_environment

    try:
        done = subprocess.run(
            command,
            shell=True,
            env=child_environment(context.store().endpoint),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            timeout=_SECONDS_TO_ANSWER,
        )
    except subprocess.TimeoutExpired:
        raise InvalidInput(f"{command!r} took more than {_SECONDS_TO_ANSWER} s") from None
    answer = done.stdout.strip()
    if done.returncode:
        raise InvalidInput(f"{command!r} exited with {done.returncode}")
    if not (answer.isdigit() and len(answer) < 9):
        shown = answer[:80].decode(errors="replace")
        raise InvalidInput(f"{command!r} must print one whole number, but printed {shown!r}")
    return int(answer)
