"""Defines the command `torc compare`."""

from itertools import groupby
from typing import Annotated

import typer
from msgspec.structs import asdict

from torc.cli import context
from torc.cli.render.output import Record, say, show_list, warn
from torc.model.records import Workflow
from torc.model.states import JobStatus
from torc.services.triage.comparison import Change, OutcomeCounts
from torc.util.text import counted, printable

_COUNT_KEYS = [
    f"{side}_{key}" for side in ("before", "after") for key in OutcomeCounts.__struct_fields__
]
_COLUMNS = ("kind", "test", *_COUNT_KEYS, "seeds_differ", "message", "job_ids")
_WORSE = ("newly_failing", "failing_differently")


def command(
    before: Annotated[int, typer.Argument(metavar="A", help="The earlier workflow's id.")],
    after: Annotated[int, typer.Argument(metavar="B", help="The later workflow's id.")],
    seed_parameter: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Treat it as a seed, like a random:N one. Repeat."),
    ] = None,
    slower_by: Annotated[
        float, typer.Option(metavar="FACTOR", help="A slower test takes this many times as long.")
    ] = 2,
    min_slowdown: Annotated[
        float, typer.Option(metavar="SECONDS", help="A slower test also takes this much longer.")
    ] = 5,
    check: Annotated[
        bool,
        typer.Option(
            "--check", help="Exit 1 if a test fails newly or differently, or B did not run through."
        ),
    ] = False,
) -> None:
    """Show which tests newly fail, newly pass, are flaky or are much slower in B than in A.

    Jobs are matched by name. Jobs that differ only in their random seeds count as one test.

    Examples:
        torc compare 1 2
        torc compare 1 2 --check -f json
    """
    # Read first, so that a job which ends meanwhile cannot pass unseen.
    shortfall = _shortfall(context.client().workflow(after)) if check else None
    changes = context.client().compare(
        before,
        after,
        seed_parameters=seed_parameter or (),
        slower_by=slower_by,
        min_slowdown_seconds=min_slowdown,
    )
    if context.output_format() == "table":
        _show(changes, before, after)
    else:
        show_list(map(_record, changes), _COLUMNS)
    if shortfall:
        warn(f"workflow {after} {shortfall}, so the check fails")
    if shortfall or (check and any(change.kind in _WORSE for change in changes)):
        raise typer.Exit(1)


def _shortfall(workflow: Workflow) -> str | None:
    """Say why some of a workflow's tests may not have had their chance to fail."""
    if workflow.is_canceled:
        return "was canceled"
    if workflow.is_halted and workflow.counts[JobStatus.CANCELED]:
        return workflow.halt_cause
    return None if workflow.is_complete else "has not ended"


def _record(change: Change) -> Record:
    record = asdict(change)
    for side in ("before", "after"):
        record |= {f"{side}_{key}": value for key, value in asdict(record.pop(side)).items()}
    return record


def _show(changes: list[Change], before: int, after: int) -> None:
    for kind, group in groupby(changes, lambda change: change.kind):
        lines = list(map(_line, group))
        heading = f"{kind.replace('_', ' ').capitalize()}: {counted(len(lines), 'test')}"
        say(heading, color="red" if kind in _WORSE else None)
        say("\n".join(lines))
    if not changes:
        say(f"No test of workflow {after} fails, is flaky, or has changed since workflow {before}.")
    elif any(change.seeds_differ for change in changes):
        say("* Its seeds differ, so the change may be chance.")


def _line(change: Change) -> str:
    old, new = change.before, change.after
    if change.kind == "slower":
        text = f"{old.seconds:,.1f}s -> {new.seconds:,.1f}s"
    else:
        text = f"{_outcome(old)} -> {_outcome(new)}"
    example = f"job {change.job_ids[0]}" + (f": {change.message}" if change.message else "")
    return printable(f"    {change.test}{' *' * change.seeds_differ}  {text}  ({example})")


def _outcome(ended: OutcomeCounts) -> str:
    counts = {
        "failed": ended.failed,
        "flaky": ended.flaky,
        "passed": ended.passed - ended.flaky,
        "not run": ended.not_run,
    }
    if (total := sum(counts.values())) <= 1:
        return max(counts, key=counts.__getitem__) if total else "absent"
    return ", ".join(f"{count:,} {word}" for word, count in counts.items() if count)
