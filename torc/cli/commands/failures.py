"""Defines the command `torc failures`."""

from torc.cli import context
from torc.cli.options import Limit, OptionalWorkflowId, pick_workflow
from torc.cli.render.output import say, show_list
from torc.services.triage.failures import FailureGroup, group_record
from torc.util.text import counted, first_few, printable

_COLUMNS = ("count", "signature", "example_job_id", "example_job_name", "message", "return_code")
_IDS_SHOWN = 10


def command(workflow_id: OptionalWorkflowId = None, limit: Limit = None) -> None:
    """Group a workflow's failed jobs by their messages, the largest group first.

    Numbers, times and paths in the messages are masked. Each group has a count and one example.

    Examples:
        torc failures 1
        torc failures 1 --limit 3 -f json
    """
    workflow_id = pick_workflow(workflow_id)
    groups = context.client().failures(workflow_id, limit=limit)
    if context.output_format() != "table":
        show_list(map(group_record, groups), _COLUMNS)
        return
    for group in groups:
        say(f"{counted(group.count, 'job')}: {printable(group.signature)}", color="red")
        say(_details(group))
    if not groups and limit != 0:
        say(f"No job of workflow {workflow_id} has failed.")


def _details(group: FailureGroup) -> str:
    job, others = group.example, group.job_ids[1:]
    lines = [f"Job {job.id} ({printable(job.name)}): {printable(group.message)}"]
    if others:
        lines.append(f"Also {first_few(others, _IDS_SHOWN)}")
    return "\n".join(f"    {line}" for line in lines)
