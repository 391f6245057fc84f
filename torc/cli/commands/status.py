"""Defines the command `torc status`."""

import msgspec

from torc.autoscale.allocations.ledger import Ledger
from torc.cli import context
from torc.cli.options import OptionalWorkflowId, pick_workflow
from torc.cli.render.output import Record, say, show_record
from torc.model.units import format_duration
from torc.services.explain import Situation
from torc.services.views import status_record
from torc.services.workflows.status import Status
from torc.util.text import printable


def command(workflow_id: OptionalWorkflowId = None) -> None:
    """Show how far a workflow has come, and what holds it up.

    Examples:
        torc status 1
        torc status 1 -f json
    """
    status = context.client().status(pick_workflow(workflow_id))
    record = status_record(status)
    situation = Situation(context.store(), *status[:3], status.ledger or Ledger())
    reason = situation.leading_reason()
    record["reason"] = msgspec.structs.asdict(reason)
    record["estimated_seconds_left"] = (left := situation.seconds_left()) and round(left, 1)
    show_record(record, _text(status, record))
    if context.output_format() == "table":
        for warning in _warnings(status, record):
            say(f"⚠ {printable(warning)}", color="yellow")


def _text(status: Status, record: Record) -> str:
    workflow = status.workflow
    counts = ", ".join(f"{count:,} {name}" for name, count in workflow.counts.items() if count)
    allocations = "{active_scheduled_nodes} active, {pending_scheduled_nodes} pending"
    left, reason = record["estimated_seconds_left"], record["reason"]
    lines = {
        "User": workflow.settings.user,
        "State": f"{record['state']} (run {workflow.run_id})",
        "Jobs": f"{workflow.total_jobs:,}" + (f" ({counts})" if counts else ""),
        "Flaky": workflow.flaky_jobs and f"{workflow.flaky_jobs:,}, which passed only on a retry",
        "Runners": f"{len(status.runners)} active",
        "Allocations": status.ledger and allocations.format_map(record),
        "Elapsed": record.get("walltime_formatted"),
        "Job time": workflow.exec_seconds >= 1 and record["total_exec_time_formatted"],
        "Finish": left and f"in about {format_duration(left)}",
        "Now": record["state"] != "completed" and f"{reason['text']} {reason['advice']}".strip(),
    }
    body = (f"  {name + ':':<12} {printable(str(value))}" for name, value in lines.items() if value)
    return "\n".join([f"Workflow {workflow.id}: {printable(workflow.settings.name)}", *body])


def _warnings(status: Status, record: Record) -> list[str]:
    warnings = [
        f"{count} ready job(s) with labels '{labels}' but no active runner has all of them"
        for labels, count in status.unserved_ready_labels.items()
    ]
    if blocked := record["runtime_blocked_ready_jobs"]:
        longest = format_duration(record["longest_ready_runtime_seconds"])
        warnings.append(f"{blocked} ready job(s) need up to {longest}, more than runners have left")
    return warnings + (status.ledger.pauses + status.ledger.unreachable if status.ledger else [])
