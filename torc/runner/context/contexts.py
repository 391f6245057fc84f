"""Gives each workflow its folder and environment on a runner, and keeps jobs back until then."""

import logging
import os
from typing import Protocol

from torc.files.folders import place_of, sees_folder
from torc.runner.broker.workflow_run import WorkflowRun
from torc.runner.context.choices import choose_folder, folder_inode, setups_of
from torc.runner.context.setup import SetupRun
from torc.runner.jobs.environment import with_torc_on_path
from torc.runner.options import RunnerOptions
from torc.runner.processes.interface import HostFault

log = logging.getLogger(__name__)


class Contexts(Protocol):
    """What the loop asks before it starts a job."""

    @property
    def is_setting_up(self) -> bool:
        """Whether a workflow's setup is running, so that the runner is not idle."""

    def prepare(self, workflow: WorkflowRun) -> bool:
        """Set the workflow's `workdir` and `env`, and say whether its jobs may start now.

        Raises HostFault or BrokerError, and may then be called again.
        """

    def fault(self) -> str | None:
        """Say why the runner can run no job at all, if that is so."""


class OwnContext:
    """The context of a runner of one workflow, which is settled before the runner joins."""

    is_setting_up = False

    def __init__(self, options: RunnerOptions, workflow: WorkflowRun, env: dict[str, str]) -> None:
        """Choose the folder and run the workflow's setup in it. Raises SetupFailed."""
        folder = choose_folder(options, workflow)
        assert folder
        if options.remote_folder and folder != workflow.settings.folder_path:
            os.makedirs(folder, exist_ok=True)
            log.info("Jobs run in %s, and only their declared files travel", folder)
        self.folder = folder
        self.env = with_torc_on_path(SetupRun(setups_of(options, workflow, folder), env).run())
        self._settings = workflow.settings
        self._must_see = not options.workdir and sees_folder(workflow.settings)
        self._inode = folder_inode(folder)
        self._place = place_of(workflow.settings, folder)

    def prepare(self, workflow: WorkflowRun) -> bool:
        if fault := self.fault():
            raise HostFault(fault)
        workflow.workdir, workflow.env = self.folder, self.env
        workflow.is_away, workflow.sees_home = self._place
        return True

    def fault(self) -> str | None:
        if self._must_see and (inode := folder_inode(self.folder)) != self._inode:
            if not sees_folder(self._settings):
                return f"the workflow's folder is no longer at {self.folder}"
            self._inode = inode
        return None
