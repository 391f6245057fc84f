"""Defines the command `torc jobs logs`."""

import codecs
import sys
import time
from collections.abc import Iterable
from io import IncrementalNewlineDecoder
from typing import Annotated

import typer

from torc.cli import context
from torc.cli.job_arguments import (
    InWorkflow,
    JobArgument,
    is_glob,
    look_up_jobs,
)
from torc.cli.render.output import note
from torc.model.errors import NotFound
from torc.model.records import Job
from torc.model.states import JobStatus
from torc.services.explain import why_job
from torc.services.logs.reader import AttemptLog
from torc.util.text import printable

_POLL_SECONDS = 0.25
_TO_COME = (JobStatus.UNINITIALIZED, JobStatus.BLOCKED, JobStatus.READY)


def command(
    job: JobArgument,
    workflow: InWorkflow = None,
    follow: Annotated[
        bool, typer.Option("-f", "--follow", help="Wait for it to start, and print until it ends.")
    ] = False,
    attempt: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Default: the newest.")
    ] = None,
    run: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="The workflow's run. Default: the newest."),
    ] = None,
    stderr: Annotated[bool, typer.Option("--stderr", help="Print stderr, not stdout.")] = False,
) -> None:
    """Print a job's output, from whichever machine ran it.

    A pipe gets the bytes as they are; a terminal gets control characters spelled out. The jobs
    of a glob are printed in turn, each after its name on stderr.

    Examples:
        torc jobs logs 42 -f
        torc jobs logs train_3 --attempt 1 --stderr
    """
    jobs = look_up_jobs(job, workflow)
    if not is_glob(job, jobs):
        _show(jobs[0], follow, attempt, run, stderr)
        return
    for each in jobs:
        note(f"==> {each.name} (job {each.id}) <==")
        try:
            _show(each, follow, attempt, run, stderr)
        except NotFound as error:
            note(str(error))


def _show(job: Job, follow: bool, attempt: int | None, run: int | None, stderr: bool) -> None:
    if follow and attempt is None and run is None:
        _wait_for_start(context.client().job(job.id))
    log = AttemptLog(context.store(), job.id, attempt, run)
    has_output = _print(log.read("stderr" if stderr else "stdout", follow=follow))
    if log.is_tail:
        note("The log is out of reach. This is the end of the output, as the broker keeps it.")
    elif not has_output:
        stream, other = ("stderr", "") if stderr else ("stdout", "; try --stderr")
        note(f"Job {job.id} has nothing on {stream}{other}.")


def _wait_for_start(job: Job) -> None:
    if job.status in _TO_COME:
        note(printable(why_job(context.store(), job.id).text))
    while job.status in _TO_COME:
        time.sleep(_POLL_SECONDS)
        job = context.client().job(job.id)


def _print(chunks: Iterable[bytes]) -> bool:
    is_terminal, has_output = sys.stdout.isatty(), False
    decoder = IncrementalNewlineDecoder(
        codecs.getincrementaldecoder("utf-8")("backslashreplace"), translate=True
    )
    for chunk in chunks:
        has_output = True
        if is_terminal:
            sys.stdout.write(printable(decoder.decode(chunk), multiline=True))
        else:
            sys.stdout.buffer.write(chunk)
        sys.stdout.flush()
    sys.stdout.write(printable(decoder.decode(b"", final=True), multiline=True))
    return has_output
