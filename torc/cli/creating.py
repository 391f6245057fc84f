"""Loads a spec and stores its workflow, for every command that takes a spec."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from msgspec.structs import replace

from torc.cli import context
from torc.cli.options import confirm
from torc.cli.render.output import warn
from torc.model.errors import InvalidInput
from torc.model.failure_limit import failure_limit
from torc.model.graph import JobGraph
from torc.model.workflow import WorkflowSettings
from torc.services.checks import is_id
from torc.services.workflows.context import flags_of
from torc.services.workflows.creation import create_workflow

if TYPE_CHECKING:
    from torc.runner.options import RunnerOptions
    from torc.spec import LoadedSpec
    from torc.store.workflows.creation import Progress

_JOBS_WORTH_A_BAR = 50_000


def load(
    source: str,
    *,
    skip_checks: bool = False,
    resource_monitoring: bool = True,
    tasks: Sequence[str] | None = None,
    edited: WorkflowSettings | None = None,
) -> "LoadedSpec":
    """Load a spec and print its warnings. On a terminal, the user may overrule a failed check."""
    from torc.spec import ChecksFailed, load_spec

    try:
        loaded = load_spec(
            source,
            skip_checks=skip_checks,
            resource_monitoring=resource_monitoring,
            task_libraries=context.settings().task_libraries,
            tasks=tasks or (),
            edited=edited,
        )
    except ChecksFailed as error:
        if source == "-" or not (sys.stdin.isatty() and sys.stderr.isatty()):
            raise
        confirm(f"{error}\nGo on anyway?", no_prompts=False)
        loaded = error.loaded
    for warning in loaded.warnings:
        warn(warning)
    return loaded


def source_of(target: str, tasks: Sequence[str] | None, *, skip_checks: bool) -> int | JobGraph:
    """Read a SPEC|ID argument, with the names of tasks that follow it."""
    if not is_id(target):
        return load(target, tasks=tasks, skip_checks=skip_checks).graph
    if tasks:
        raise InvalidInput(f"{tasks[0]!r} would name a task, but {target} is a workflow's id")
    return int(target)


def set_max_failures(source: int | JobGraph, flag: str | None) -> None:
    """Apply `--max-failures`, if it was given, to a stored workflow or to one that is not yet."""
    if flag is None:
        return
    if isinstance(source, int):
        context.client().update_workflow(source, max_failures=flag)
    else:
        source.settings = replace(source.settings, max_failures=failure_limit(flag))


def create(graph: JobGraph, *, hold: bool = False, to_run: bool = False) -> int:
    """Store a workflow. If it is `to_run` now, a missing input is an error."""
    with progress_bar(len(graph.jobs)) as progress:
        return context.client().create(graph, hold=hold, require_inputs=to_run, progress=progress)


def create_to_run(graph: JobGraph, options: "RunnerOptions", *, share: bool) -> int:
    """Store a workflow for a runner with these options, unless that runner could not run it."""
    from torc.runner.jobs.launcher import check_folders

    check_folders(str(options.output_dir), options.workdir)
    with progress_bar(len(graph.jobs)) as progress:
        return create_workflow(
            context.store(),
            caller := context.caller(),
            graph,
            require_inputs=True,
            workdir=options.workdir,
            share=share,
            run_flags=flags_of(caller, options),
            progress=progress,
        )


@contextmanager
def progress_bar(jobs: int) -> Iterator["Progress | None"]:
    """Show a bar while a large workflow is stored, if there is a terminal."""
    if jobs < _JOBS_WORTH_A_BAR or not sys.stderr.isatty():
        yield None
        return
    from rich import progress
    from rich.console import Console

    with progress.Progress(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(f"Creating {jobs:,} jobs", total=jobs)
        yield lambda done, total: bar.update(task, completed=done, total=total)
