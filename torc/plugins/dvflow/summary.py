"""Words the failure groups of a run, for the end of `dfm`'s output."""

from torc.client.client import Client
from torc.util.text import counted

_GROUPS_SHOWN = 5


def summary(client: Client, workflow_id: int) -> str:
    """Return the largest groups with an example each, or nothing if no job has failed."""
    if not (groups := client.failures(workflow_id, limit=_GROUPS_SHOWN)):
        return ""
    workflow = client.workflow(workflow_id)
    outcome = workflow.halt_cause if workflow.is_halted else "has failed jobs"
    lines = [f"torc: workflow {workflow_id} {outcome}; see `torc failures {workflow_id}`"]
    for group in groups:
        values = (f"{name}={value}" for name, value in group.example.parameters.items())
        lines.append(f"  {counted(group.count, 'job')}: {group.message}")
        lines.append(" ".join(["    such as", group.example.name, *values]))
    return "\n".join(lines)
