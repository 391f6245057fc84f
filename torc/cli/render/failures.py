"""The jobs that went wrong, as the end of a run lists them."""

from collections.abc import Callable, Sequence
from itertools import islice

from torc.cli import context
from torc.cli.render.tables import shortened
from torc.model.records import Workflow
from torc.model.states import FAILURES
from torc.runner.options import FAILURES_KEPT, Failure

_LAST_LINES = 10
_COMMAND_WIDTH = 200


def failures_of(workflow: Workflow, own_runner: int | None = None) -> list[Failure]:
    """The first few, whichever runner ran them."""
    store = context.store()
    first = islice(store.jobs.states(workflow.id).indexes(FAILURES), FAILURES_KEPT)
    newest = {result.index: result for result in store.results.read(workflow.id, first)}
    others = sorted({result.runner_id for result in newest.values()} - {own_runner})
    places = {r.id: f"runner {r.id} ({r.offer.hostname})" for r in store.runners.read(others)}
    jobs = store.jobs.read(workflow.id, newest)
    return [
        Failure(job.id, job.name, job.command, job.status, end.measures, places.get(end.runner_id))
        for job, end in zip(jobs, newest.values(), strict=True)
    ]


def show_failures(failures: Sequence[Failure], total: int, show: Callable[..., None]) -> None:
    """`show` is `say` or `note`."""
    for failure in failures:
        show(str(failure), color="red")
        command = shortened(" ".join(failure.command.split()), _COMMAND_WIDTH, in_middle=True)
        for line in (f"$ {command}", *(failure.measures.tail or "").splitlines()[-_LAST_LINES:]):
            show(f"    {line}")
    if total > len(failures):
        show(f"... and {total - len(failures):,} more; see `torc results list --failed`")
