"""Runs the commands of a `run_commands` action, as carefully owned as a job's."""

import logging
import os
from collections.abc import Callable, Sequence

from torc.runner import logs
from torc.runner.launcher import Launcher
from torc.runner.processes import Launch, Processes, platform_processes
from torc.runner.roster import TOKEN_VARIABLE, Roster
from torc.runner.served import ServedWorkflow

log = logging.getLogger(__name__)

_WAIT_SECONDS = 0.2


class Interrupted(Exception):
    """The runner is leaving, so the action stays due."""


class ActionCommands:
    def __init__(self, launcher: Launcher, files: logs.LogFiles, roster: Roster, scratch: str):
        self._launcher = launcher
        self._files = files
        self._roster = roster
        self._scratch = scratch

    def run(
        self,
        workflow: ServedWorkflow,
        number: int,
        commands: Sequence[str],
        unwanted: Callable[[], bool],
    ) -> None:
        """In order, inside the output folder, until one fails."""
        path = f"{self._files.root}/action_wf{workflow.id}_r{workflow.run_id}_{number}.log"
        token = os.urandom(12).hex()
        env = self._launcher.action_environment(workflow) | {TOKEN_VARIABLE: token}
        stdout, stderr = self._files.open((path, path), fresh=False)
        processes = platform_processes(self._scratch)
        place = self._roster.add(token, suspendable=True)
        try:
            for command in commands:
                try:
                    pid = processes.start(Launch(command, env, self._files.root, stdout, stderr))
                except (OSError, ValueError) as error:
                    log.warning("Cannot start %r of action %d: %s", command, number, error)
                    return
                self._roster.set_pid(place, pid)
                if code := self._wait(processes, token, pid, unwanted):
                    said = logs.tail((path, None))
                    log.warning("%r of action %d exited with %d\n%s", command, number, code, said)
                    return
        finally:
            self._roster.remove(place)
            processes.close()
            os.close(stdout)
            os.close(stderr)
            logs.remove_empty((path, None))

    def _wait(
        self, processes: Processes, token: str, pid: int, unwanted: Callable[[], bool]
    ) -> int:
        """What a command leaves running is left alone, since actions may start services."""
        while not (exits := processes.wait(_WAIT_SECONDS)):
            if unwanted():
                from torc.runner import trees

                trees.kill_and_wait({token: pid})
                processes.wait(_WAIT_SECONDS)
                raise Interrupted
        processes.disown(pid)
        return exits[0].code
