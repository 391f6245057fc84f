"""Holds what a runner knows of one run of a workflow whose jobs it takes."""

import logging
from functools import cached_property

from torc.autoscale.triggers import Triggers
from torc.model.attempts import Claim
from torc.model.records import Workflow
from torc.model.workflow import FailureHandler
from torc.runner.broker.http_url import HttpUrls
from torc.runner.broker.job_records import Declared, JobRecords
from torc.runner.logs.names import LARGE_WORKFLOW, log_name
from torc.store import Store

log = logging.getLogger(__name__)


class WorkflowRun:
    """One run of a workflow, with all that a runner has fetched or chosen for its jobs."""

    def __init__(
        self, store: Store, root: str, workflow: Workflow, run_id: int | None = None
    ) -> None:
        """`root` is the output folder. Without `run_id`, it is the current run."""
        self.id = workflow.id
        self.run_id = run_id or workflow.run_id
        self.origin = workflow.origin
        self.created_at = workflow.created_at
        self.settings = workflow.settings
        self.workdir = ""
        """Where its jobs run on this runner, unless they name a folder of their own."""
        self.workdir_inode: tuple[int, int] | None = None
        self.is_away = False
        """Whether `workdir` is not the workflow's folder, so that its files have to travel."""
        self.sees_home = False
        """Whether this runner sees the workflow's folder, wherever it works."""
        self.env: dict[str, str] = {}
        """What its jobs inherit on this runner, after all setup commands."""
        self.setup_failure: str | None = None
        """Why none of its jobs can start here."""
        self.triggers = Triggers(store, workflow.id)
        self.handlers: dict[str, FailureHandler] = {}
        self.records = JobRecords(store, workflow.id)
        self.http_urls = HttpUrls(store)
        self._store = store
        self._root = root
        self._size = workflow.size

    @cached_property
    def log_name(self) -> str:
        """The workflow's part of its log files' names."""
        name = log_name(self._root, self.id, self.created_at, reserve=True)
        if name != f"wf{self.id}":
            log.info("Logs are named %s, as %s has another workflow %d", name, self._root, self.id)
        return name

    def is_large(self, claim: Claim) -> bool:
        """Whether its logs go into subfolders. It may have grown since it was read."""
        return self._size > LARGE_WORKFLOW or claim.index >= LARGE_WORKFLOW

    def prepare(self, claim: Claim) -> Declared | None:
        """Fetch all that the job will need, and return its files and user data, if it has any."""
        self.http_urls.look()
        handler = claim.profile.failure_handler
        if handler and handler not in self.handlers:
            rows = self._store.failure_handlers.all(self.id)
            self.handlers = {row.value.name: row.value for row in rows}
        return self.records.declared(claim) if claim.details.has_records else None
