"""Decides in which folder a runner runs a workflow's jobs, and after which setup commands."""

import logging
import os
import socket
from dataclasses import replace
from pathlib import Path

from torc.files.folders import sees_folder
from torc.model.context import KeptSetup
from torc.model.errors import Conflict
from torc.model.workflow import WorkflowSettings
from torc.runner.broker.workflow_run import WorkflowRun
from torc.runner.context.setup import Setup
from torc.runner.options import RunnerOptions

log = logging.getLogger(__name__)

WORK_FOLDER = "work"
"""Within a labeled daemon's output folder, it holds a folder for each workflow."""


def with_remembered_flags(options: RunnerOptions, workflow: WorkflowSettings) -> RunnerOptions:
    """Let the flags that a workflow keeps take the place of its own runner's configured ones."""
    if options.remote_folder:
        is_shared = workflow.folder_path and sees_folder(workflow)
        beside_jobs = Path(workflow.folder_path or "", options.output_dir)
        options = replace(options, output_dir=beside_jobs if is_shared else options.remote_folder)
    flags = workflow.run_flags
    is_other = flags.output_dir != os.path.abspath(options.output_dir)
    if (
        flags.output_dir
        and is_other
        and "output_dir" not in options.given
        and sees_folder(workflow)
    ):
        options = replace(options, output_dir=Path(flags.output_dir))
    # `--setup` took the place of `runner.setup`. An allocation needs both, for its modules.
    if _remembered_setup(options, workflow).commands and not options.pilot:
        options = replace(options, setup=())
    return options


def choose_folder(options: RunnerOptions, workflow: WorkflowRun) -> str | None:
    """Return the folder for the workflow's jobs, or None if this runner must not run them.

    A new folder, as of a labeled daemon, may not exist yet.
    """
    path = workflow.settings.folder_path
    if options.workdir:
        return os.path.abspath(options.workdir)
    if sees_folder(workflow.settings):
        return path
    if options.remote_folder:
        return os.path.join(options.remote_folder, WORK_FOLDER)
    if options.workflow_id is not None:
        return _own_folder(options, workflow.id, path)
    if options.labels:
        name = f"wf{workflow.id}-{workflow.created_at * 1000:.0f}"
        return os.path.join(options.output_dir, WORK_FOLDER, name)
    return None


def setups_of(options: RunnerOptions, workflow: WorkflowRun, folder: str) -> list[Setup]:
    """List what must run before the workflow's jobs, after the runner's own setup."""
    settings = workflow.settings
    kept = _remembered_setup(options, settings)
    variables = settings.env | {"TORC_WORKFLOW_ID": str(workflow.id)}
    setups = [
        Setup(
            f"the `--setup` that workflow {workflow.id} was run with",
            kept.commands,
            kept.folder if kept.folder and os.path.isdir(kept.folder) else folder,
        ),
        Setup(
            f"the setup of workflow {workflow.id}", settings.setup, folder, tuple(variables.items())
        ),
    ]
    return [setup for setup in setups if setup.commands]


def folder_inode(folder: str) -> tuple[int, int] | None:
    """Return what changes when a folder is replaced. It costs much less than `sees_folder`."""
    try:
        found = os.stat(folder)
    except OSError:
        return None
    return found.st_dev, found.st_ino


def _remembered_setup(options: RunnerOptions, workflow: WorkflowSettings) -> KeptSetup:
    is_own = options.workflow_id is not None
    if is_own and "setup" in options.given:
        return KeptSetup()
    host = socket.gethostname() if is_own and not options.pilot else None
    return workflow.run_flags.setup_for(options.labels, host)


def _own_folder(options: RunnerOptions, workflow_id: int, path: str | None) -> str:
    """Whoever starts a runner for one workflow has chosen the folder that it starts in."""
    here = os.getcwd()
    is_same_path = path is not None and os.path.realpath(path) == here
    if options.pilot and is_same_path:
        raise Conflict(
            f"{path} on this node is not the folder of workflow {workflow_id}, but another at the "
            "same path; submit from a file system that the nodes share"
        )
    if path:
        why = "is another folder here" if os.path.isdir(path) else "is not here"
        log.warning(
            "Jobs run in %s. The folder of workflow %d, %s, %s", here, workflow_id, path, why
        )
    return here
