"""Gives each workflow its folder and environment on a daemon, without holding up the others."""

import logging
import os
import threading
from dataclasses import replace
from pathlib import Path
from typing import Literal

from torc.files.folders import place_of, sees_folder
from torc.model.errors import BrokerError
from torc.runner.background_task import BackgroundTask
from torc.runner.broker.workflow_run import WorkflowRun
from torc.runner.context.choices import choose_folder, folder_inode, setups_of
from torc.runner.context.setup import Setup, SetupFailed, SetupRun
from torc.runner.jobs.environment import with_torc_on_path
from torc.runner.options import RunnerOptions
from torc.runner.processes.interface import HostFault
from torc.runner.wakeup import Wakeup
from torc.store import Session, Store

log = logging.getLogger(__name__)

_SETUPS_KEPT = 2048


class _BackgroundSetup:
    """The setup of one workflow on a daemon, on a thread of its own."""

    def __init__(self, run: SetupRun, run_id: int, task: BackgroundTask) -> None:
        self.env: dict[str, str] | None = None
        self.failure: str | None = None
        self.run_id: int | None = run_id
        """The run of the workflow for which a failure stands."""
        self._run = run
        threading.Thread(target=self._wait, args=(run, task), daemon=True).start()

    @property
    def is_running(self) -> bool:
        """Whether it has neither left an environment nor failed."""
        return self.env is None and self.failure is None

    def kill(self) -> None:
        """End it if it is running. That is no failure of the setup, so it may be run again."""
        if self.is_running:
            self.run_id = None
            self._run.kill()

    def _wait(self, run: SetupRun, task: BackgroundTask) -> None:
        try:
            self.env = with_torc_on_path(run.run())
        except SetupFailed as error:
            self.failure = str(error)
        task.run_soon()


class DaemonContexts:
    """The contexts of all the workflows whose jobs a daemon claims.

    While it cannot run a workflow's jobs, the daemon declines the workflow at the broker, so that
    those jobs neither hold its slots nor wait for it. `task` takes that back when it can.
    """

    def __init__(
        self,
        store: Store,
        session: Session,
        options: RunnerOptions,
        env: dict[str, str],
        wakeup: Wakeup,
    ) -> None:
        self.task = BackgroundTask(self._review_declined, wakeup.crashed)
        self._store, self._session, self._wakeup, self._env = store, session, wakeup, env
        # Paths that were given mean the same whatever becomes of the daemon's own folder.
        workdir = options.workdir and Path(os.path.abspath(options.workdir))
        output_dir = Path(os.path.abspath(options.output_dir))
        self._options = replace(options, workdir=workdir, output_dir=output_dir)
        self._setups: dict[tuple[str, tuple[Setup, ...]], _BackgroundSetup] = {}
        self._declined: dict[int, tuple[WorkflowRun, _BackgroundSetup | None]] = {}

    @property
    def is_setting_up(self) -> bool:
        return bool(self._declined) and any(setup for _, setup in list(self._declined.values()))

    def prepare(self, workflow: WorkflowRun) -> bool:
        if workflow.workdir and folder_inode(workflow.workdir) == workflow.workdir_inode:
            return True
        workflow.workdir = ""
        if (folder := self._existing_folder(workflow)) is None:
            return self._decline(workflow, None)
        env: dict[str, str] | None = self._env
        if setup := self._setup_of(workflow, folder):
            if setup.is_running:
                return self._decline(workflow, setup)
            env, workflow.setup_failure = setup.env, setup.failure
        if workflow.setup_failure:
            log.warning("The jobs of workflow %d fail: %s", workflow.id, workflow.setup_failure)
        workflow.workdir, workflow.workdir_inode = folder, folder_inode(folder)
        workflow.is_away, workflow.sees_home = place_of(workflow.settings, folder)
        workflow.env = env or self._env
        return True

    def fault(self) -> str | None:
        return None

    def kill_setups(self) -> None:
        """End the setups that are still running, as the daemon leaves."""
        for setup in list(self._setups.values()):
            setup.kill()

    def _existing_folder(self, workflow: WorkflowRun) -> str | None:
        folder = choose_folder(self._options, workflow)
        if folder and not os.path.isdir(folder):
            if self._options.workdir:
                raise HostFault(f"the working directory {folder} does not exist")
            try:
                os.makedirs(folder)
            except OSError as error:
                raise HostFault(f"cannot make the folder {folder}: {error.strerror}") from None
            log.info("The jobs of workflow %d run in %s", workflow.id, folder)
        return folder

    def _setup_of(self, workflow: WorkflowRun, folder: str) -> _BackgroundSetup | None:
        """Start the workflow's setup unless it has run. One that failed runs again in a new run."""
        if not (setups := tuple(setups_of(self._options, workflow, folder))):
            return None
        known = self._setups.get(key := (workflow.origin, setups))
        if known is None or (known.failure and known.run_id != workflow.run_id):
            if len(self._setups) >= _SETUPS_KEPT:
                self._setups = {key: each for key, each in self._setups.items() if each.is_running}
            run = SetupRun(setups, self._env)
            known = self._setups[key] = _BackgroundSetup(run, workflow.run_id, self.task)
        return known

    def _decline(self, workflow: WorkflowRun, setup: _BackgroundSetup | None) -> Literal[False]:
        self._session.decline(workflow.id, "setup" if setup else "folder")
        if not setup and workflow.id not in self._declined:
            log.info(
                "Leaving workflow %d to others: this daemon does not see its folder, %s",
                *(workflow.id, workflow.settings.folder_path or "as it has none"),
            )
        self._declined[workflow.id] = workflow, setup
        self.task.run_soon()
        return False

    def _review_declined(self) -> float | None:
        """Take back each decline whose cause has gone, or whose workflow has."""
        declined = self._declined.copy()
        stored = {each.id: each for each in self._store.workflows.read(list(declined))}
        for workflow_id, (workflow, setup) in declined.items():
            now = stored.get(workflow_id)
            if now is None or now.origin != workflow.origin or now.is_complete:
                if setup:
                    setup.kill()
            elif setup.is_running if setup else not sees_folder(now.settings):
                continue
            elif not setup:
                workflow.settings = now.settings  # The workflow may have been given a new folder.
            self._resume(workflow_id)
        return self._options.poll_seconds if self._declined else None

    def _resume(self, workflow_id: int) -> None:
        # In this order, a decline that the loop makes meanwhile is never left unreviewed.
        entry = self._declined.pop(workflow_id)
        try:
            self._session.decline(workflow_id, None)
        except BrokerError:
            self._declined.setdefault(workflow_id, entry)
            raise
        self._wakeup.request_poll()
