"""Shows a runner's progress in one line of a terminal."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from torc.cli import context
from torc.model.attempts import Outcome
from torc.model.records import Workflow
from torc.model.states import UNSUCCESSFUL, JobStatus
from torc.runner.options import FAILURES, RunSummary
from torc.services.running import peek_workflow
from torc.util.text import printable

_FRAME_SECONDS = 0.25
_IDLE_FRAMES = 12
"""Between two questions to the broker, while nothing happens on this runner."""


@contextmanager
def live_progress(summary: RunSummary) -> Iterator[None]:
    """Show a runner's progress on stderr while the block runs."""
    done = threading.Event()
    thread = threading.Thread(target=_show, args=(summary, done), daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join(2)


def _show(summary: RunSummary, done: threading.Event) -> None:
    if done.wait(_FRAME_SECONDS):
        return  # A short run is spared the import.
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    bar = [BarColumn(bar_width=24)] if summary.workflow_id else []
    display = Progress(
        *bar,
        TextColumn("{task.description}", markup=False),
        TimeElapsedColumn(),
        console=Console(stderr=True),
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,
    )
    with suppress(OSError), display:
        task, shown, quiet_frames = display.add_task("", total=None), None, 0
        told = 0
        while not done.is_set():
            # A daemon logs its failures.
            for failure in summary.failures[told:] if summary.workflow_id else ():
                display.console.out(printable(str(failure)), style="red", highlight=False)
                told += 1
            state = (summary.attempts, summary.running)
            quiet_frames = quiet_frames + 1 if state == shown else 0
            shown = state
            if summary.workflow_id is None:
                display.update(task, description=_of_daemon(summary))
            elif quiet_frames % _IDLE_FRAMES == 0 and (
                workflow := peek_workflow(context.store(), summary.workflow_id)
            ):
                total = workflow.total_jobs
                finished = total - workflow.unfinished_jobs
                text = f"{finished:,}/{total:,} done{_of_workflow(workflow)}"
                display.update(task, total=total, completed=finished, description=text)
            if quiet_frames % 4 == 0:
                display.refresh()
            done.wait(_FRAME_SECONDS)


def _of_workflow(workflow: Workflow) -> str:
    statuses = (JobStatus.RUNNING, JobStatus.READY, *sorted(UNSUCCESSFUL))
    return "".join(f", {workflow.counts[s]:,} {s}" for s in statuses if workflow.counts[s])


def _of_daemon(summary: RunSummary) -> str:
    completed = summary.outcomes[Outcome.COMPLETED]
    failed = sum(summary.outcomes[outcome] for outcome in FAILURES)
    return f"{summary.running:,} running, {completed:,} completed, {failed:,} failed"
