"""Runs the commands of a `run_commands` action, as carefully owned as a job's."""

import logging
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing

from torc.model.records import Workflow
from torc.model.states import FAILURES, JobStatus
from torc.runner.broker.workflow_run import WorkflowRun
from torc.runner.local_state import LocalState
from torc.runner.logs import files as log_files
from torc.runner.processes.interface import Launch, Processes
from torc.runner.processes.platform import platform_processes
from torc.runner.watchdog.process_table import TOKEN_VARIABLE

log = logging.getLogger(__name__)

_WAIT_SECONDS = 0.2


class Interrupted(Exception):
    """The runner is leaving, so the action stays due."""


def outcome_variables(workflow: Workflow) -> dict[str, str]:
    """Return the variables that tell a completion action how its workflow has ended."""
    counts = workflow.counts
    return {
        "TORC_WORKFLOW_STATUS": "completed" if workflow.has_succeeded else "failed",
        "TORC_JOBS_COMPLETED": str(counts[JobStatus.COMPLETED]),
        "TORC_JOBS_FAILED": str(sum(counts[status] for status in FAILURES)),
        "TORC_JOBS_CANCELED": str(counts[JobStatus.CANCELED]),
        "TORC_MAX_FAILURES_REACHED": str(int(workflow.is_halted)),
    }


def run_commands(
    local: LocalState,
    workflow: WorkflowRun,
    number: int,
    commands: Sequence[str],
    variables: Mapping[str, str],
    unwanted: Callable[[], bool],
) -> None:
    """Run commands in the output folder until one fails, and kill them once `unwanted`."""
    folder = local.files.root
    path = f"{folder}/action_{workflow.log_name}_r{workflow.run_id}_{number}.log"
    token = os.urandom(12).hex()
    env = local.launcher.action_environment(workflow) | {**variables, TOKEN_VARIABLE: token}
    with ExitStack() as cleanup:
        cleanup.callback(log_files.remove_empty, (path, None))
        streams = local.files.open((path, path), fresh=False)
        for stream in streams:
            cleanup.callback(os.close, stream)
        processes = cleanup.enter_context(closing(platform_processes(local.temp_folder.ensure)))
        entry = local.process_table.add(token, suspendable=True)
        cleanup.callback(local.process_table.remove, entry)
        # Named by position, since a command may hold a secret and others can read the log.
        for position, command in enumerate(commands, 1):
            try:
                pid = processes.start(Launch(command, env, folder, *streams))
            except (OSError, ValueError) as error:
                log.warning("Cannot start command %d of action %d: %s", position, number, error)
                return
            local.process_table.set_pid(entry, pid)
            if code := _wait(processes, token, pid, unwanted):
                said = log_files.tail((path, None))
                log.warning(
                    "Command %d of action %d exited with %d\n%s", position, number, code, said
                )
                return


def _wait(processes: Processes, token: str, pid: int, unwanted: Callable[[], bool]) -> int:
    """What a command leaves running is left alone, since actions may start services."""
    while not (exits := processes.wait(_WAIT_SECONDS)):
        if unwanted():
            from torc.runner.processes import trees

            trees.kill_and_wait({token: pid})
            processes.wait(_WAIT_SECONDS)
            raise Interrupted
    processes.disown(pid)
    return exits[0].code
