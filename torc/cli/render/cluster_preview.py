"""Prints the plan of a dry run, with the exact commands and scripts."""

from typing import Any

from torc.autoscale.planning.descriptions import describe_request
from torc.cli import context
from torc.cli.render.output import say, show_json, show_list
from torc.services.clusters.preview import PlannedAllocation
from torc.util.text import counted, printable


def show_plan(scheduler: str, planned: list[PlannedAllocation]) -> None:
    """Print the allocations that a scheduler would be asked for."""
    rows: list[dict[str, Any]] = [
        {
            "pool": request.pool,
            "count": copies,
            "when": when,
            "size": describe_request(request),
            "reasons": reasons,
            "command": submission.command,
            "script": submission.script,
            "shell": submission.as_shell(),
        }
        for request, copies, when, submission, reasons in planned
    ]
    total = sum(one.copies for one in planned if one.when == "now")
    match context.output_format():
        case "json":
            show_json({"scheduler": scheduler, "allocation_count": total, "allocations": rows})
        case "csv":
            show_list(rows, ["pool", "count", "when", "size"])
        case _:
            say(f"# Would submit {counted(total, 'allocation')} to {scheduler} now")
            for row in rows:
                heading = f"{row['count']} x {row['pool']}, {row['when']}: {row['size']}"
                comments = [heading, *(f"  {reason}" for reason in row["reasons"])]
                say("\n".join(["", *(f"# {printable(line)}" for line in comments), row["shell"]]))
