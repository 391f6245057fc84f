"""Prints the jobs that went wrong, at the end of a run."""

from collections.abc import Callable

from torc.cli import context
from torc.cli.render.tables import shortened
from torc.model.records import Workflow
from torc.model.states import FAILURES
from torc.runner.options import Failure, RunSummary
from torc.services.triage.failures import FailureGroup, peek_failure_groups
from torc.util.text import counted

_GROUPS_SHOWN = 10
_LAST_LINES = 10
_COMMAND_WIDTH = 200


def show_failure_groups(
    workflow: Workflow, show: Callable[..., None], own_runner: int | None = None
) -> list[Failure]:
    """Print a workflow's largest failure groups, and return the example of each.

    `show` is `say` or `note`.
    """
    total = sum(workflow.counts[status] for status in FAILURES)
    groups = peek_failure_groups(context.store(), workflow.id, _GROUPS_SHOWN) if total else []
    examples = []
    for group in groups:
        text = group.signature if group.count > 1 else group.message
        show(f"{counted(group.count, 'job')}: {text}", color="red")
        if example := _example(group, own_runner):
            show(f"  {example}")
            _show_output(example, show)
            examples.append(example)
    if groups:
        _show_rest(total - sum(group.count for group in groups), workflow.id, show)
    return examples


def show_own_failures(summary: RunSummary, total: int, show: Callable[..., None]) -> None:
    """Print the first failures of a runner that has done only a part of the work."""
    for failure in summary.failures:
        show(str(failure), color="red")
        _show_output(failure, show)
    _show_rest(total - len(summary.failures), summary.workflow_id or "WF", show)


def _example(group: FailureGroup, own_runner: int | None) -> Failure | None:
    job, result = group.example, group.result
    if result is None:
        return None
    is_elsewhere = group.host and result.runner_id != own_runner
    place = f"runner {result.runner_id} ({group.host})" if is_elsewhere else None
    return Failure(job.id, job.name, job.command, job.status, result.measures, place)


def _show_output(failure: Failure, show: Callable[..., None]) -> None:
    command = shortened(" ".join(failure.command.split()), _COMMAND_WIDTH, in_middle=True)
    for line in (f"$ {command}", *(failure.measures.tail or "").splitlines()[-_LAST_LINES:]):
        show(f"    {line}")


def _show_rest(count: int, workflow: int | str, show: Callable[..., None]) -> None:
    if count > 0:
        show(f"... and {count:,} more; see `torc failures {workflow}`")


def show_leftovers(summary: RunSummary, show: Callable[..., None]) -> None:
    """Name the completed jobs whose leftover processes this runner had to kill."""
    for job in summary.with_leftovers:
        note = (job.measures.tail or "").removeprefix("torc: ")
        show(f"Job {job.job_id} ({job.name}): {note}", color="yellow")
    if more := summary.leftover_count - len(summary.with_leftovers):
        show(f"... and the leftovers of {more:,} more jobs; see `torc results list`")
