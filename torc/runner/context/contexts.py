"""Gives each workflow its folder and environment on a runner, and keeps jobs back until then."""

import logging
import os
from typing import Protocol

from torc.files.folders import place_of, sees_folder
from torc.runner.broker.workflow_run import WorkflowRun
from torc.runner.context.choices import choose_folder, folder_inode, setups_of
from torc.runner.context.setup import SetupFailed, SetupRun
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
    """The context of a runner of one workflow, which is settled before the runner joins.

    A later run may bring another setup, which it runs, or make the runner unfit for the workflow.
    """

    is_setting_up = False

    def __init__(self, options: RunnerOptions, workflow: WorkflowRun, env: dict[str, str]) -> None:
        """Choose the folder and run the workflow's setup in it. Raises SetupFailed."""
        folder = choose_folder(options, workflow)
        assert folder
        if options.remote_folder and folder != workflow.settings.folder_path:
            os.makedirs(folder, exist_ok=True)
            log.info("Jobs run in %s, and only their declared files travel", folder)
        self.folder = folder
        self._options, self._own_env = options, env
        self._setups = setups_of(options, workflow, folder)
        self.env = with_torc_on_path(SetupRun(self._setups, env).run())
        self._unfit: str | None = None
        self._settings = workflow.settings
        self._must_see = not options.workdir and sees_folder(workflow.settings)
        self._inode = folder_inode(folder)
        self._place = place_of(workflow.settings, folder)

    def prepare(self, workflow: WorkflowRun) -> bool:
        if not (workflow.workdir or self._unfit or workflow.settings is self._settings):
            self._unfit = self._follow(workflow)
        if fault := self.fault():
            raise HostFault(fault)
        if not workflow.workdir:
            workflow.workdir, workflow.env = self.folder, self.env
            workflow.is_away, workflow.sees_home = self._place
        return True

    def fault(self) -> str | None:
        if self._unfit:
            return self._unfit
        if self._must_see and (inode := folder_inode(self.folder)) != self._inode:
            if not sees_folder(self._settings):
                return f"the workflow's folder is no longer at {self.folder}"
            self._inode = inode
        return None

    def _follow(self, workflow: WorkflowRun) -> str | None:
        """Take on the context of a later run, or say why this runner cannot."""
        options, old, new = self._options, self._settings, workflow.settings
        if new.folder != old.folder:
            was_away, self._place = self._place[0], place_of(new, self.folder)
            if self._place[0] and not was_away:
                return f"the workflow's folder is now {new.folder_path}; start another runner"
        before, now = (each.run_flags.setup_for(options.labels) for each in (old, new))
        is_replaced = now.changed_at != before.changed_at and now.commands != options.setup
        if is_replaced and "setup" in options.given:
            return "the workflow has been given another `--setup`; start another runner"
        if (setups := setups_of(options, workflow, self.folder)) != self._setups:
            log.info("The setup of workflow %d has changed, and runs again", workflow.id)
            try:
                self.env = with_torc_on_path(SetupRun(setups, self._own_env).run())
            except SetupFailed as error:
                return str(error)
        self._settings, self._setups = new, setups
        return None
