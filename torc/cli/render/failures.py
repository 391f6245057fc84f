"""Prints the jobs that went wrong, at the end of a run."""

from collections.abc import Callable, Sequence

from torc.cli.render.tables import shortened
from torc.runner.options import Failure, RunSummary

_LAST_LINES = 10
_COMMAND_WIDTH = 200


def show_failures(failures: Sequence[Failure], total: int, show: Callable[..., None]) -> None:
    """Print each failure with the end of its output. `show` is `say` or `note`."""
    for failure in failures:
        show(str(failure), color="red")
        command = shortened(" ".join(failure.command.split()), _COMMAND_WIDTH, in_middle=True)
        for line in (f"$ {command}", *(failure.measures.tail or "").splitlines()[-_LAST_LINES:]):
            show(f"    {line}")
    if total > len(failures):
        show(f"... and {total - len(failures):,} more; see `torc results list --failed`")


def show_leftovers(summary: RunSummary, show: Callable[..., None]) -> None:
    """Name the completed jobs whose leftover processes this runner had to kill."""
    for job in summary.with_leftovers:
        note = (job.measures.tail or "").removeprefix("torc: ")
        show(f"Job {job.job_id} ({job.name}): {note}", color="yellow")
    if more := summary.leftover_count - len(summary.with_leftovers):
        show(f"... and the leftovers of {more:,} more jobs; see `torc results list`")
