"""Provides a broker in memory, for unit tests of orchestrators. It runs torc's Lua on fakeredis."""

import os
import secrets
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, Self
from unittest.mock import patch

from torc.client.builder import WorkflowBuilder
from torc.client.client import Client
from torc.compat.connection import IN_MEMORY
from torc.compat.default_api import DefaultApi
from torc.model.attempts import Claim, Measures, Outcome
from torc.model.errors import Conflict
from torc.model.records import Job
from torc.runner.jobs.environment import LINEAGE_VARIABLE
from torc.services.broker import open_in_memory
from torc.services.jobs.claiming import claim_next_job, has_ready_jobs
from torc.settings import Settings


class RunnerLost(BaseException):
    """Raise this while playing a job to have it killed there. It is then ready to run again."""


class MemoryBroker:
    """While it is open as a context manager, `make_api` and `Orchestrator.from_env` reach it."""

    def __init__(self) -> None:
        self.url = f"memory://{secrets.token_hex(8)}"
        self.store = open_in_memory(self.url)
        self._client = Client(store=self.store, settings=Settings(), force=True)
        self.api = DefaultApi(self.url)
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        self._cleanup.enter_context(patch.dict(IN_MEMORY, {self.url: self.store}))
        self._cleanup.enter_context(_variables({"TORC_API_URL": self.url}))
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()
        self._client.close()

    def create(self, spec: str | Path | Mapping[str, Any] | WorkflowBuilder) -> int:
        """Create and start a workflow, from a spec's path or its data. Returns its id."""
        workflow_id = self._client.create(spec, hold=True)
        self._client.start(workflow_id, force=True)  # No command will look for its inputs.
        return workflow_id

    def jobs(self, workflow_id: int) -> dict[str, Job]:
        """Return the workflow's jobs by name, in the order of their creation."""
        return {job.name: job for job in self._client.jobs(workflow_id)}

    def run(self, workflow_id: int, play: Callable[[Claim], object]) -> list[str]:
        """Call `play` in place of each job until none is ready. Returns their names in order."""
        names = []
        while has_ready_jobs(self.store, workflow_id):
            with self.next_job(workflow_id) as job:
                names.append(job.name)
                play(job)
        return names

    @contextmanager
    def next_job(self, workflow_id: int) -> Iterator[Claim]:
        """Play the next ready job, whatever its labels, with its variables in `os.environ`.

        The job fails on `sys.exit` with an error, and on any other exception, which is raised on.
        """
        claimed = claim_next_job(self.store, workflow_id)
        [claim] = claimed.claims.values()
        outcome, code, began = Outcome.FAILED, 1, time.monotonic()
        try:
            with _variables(self._environment(claim)):
                yield claim
            outcome, code = Outcome.COMPLETED, 0
        except SystemExit as stop:
            code = stop.code if isinstance(stop.code, int) else int(stop.code is not None)
            outcome = Outcome.FAILED if code else Outcome.COMPLETED
        except RunnerLost:
            outcome = Outcome.LOST
        finally:
            with suppress(Conflict):  # The job was canceled while it was played.
                claimed.report(claim.job_id, outcome, Measures(code, time.monotonic() - began))

    def _environment(self, claim: Claim) -> dict[str, str | None]:
        settings = self._client.workflow(claim.workflow_id).settings
        return {
            **settings.env,
            **dict(claim.profile.env + claim.details.env),
            "TORC_WORKFLOW_ID": str(claim.workflow_id),
            "TORC_JOB_ID": str(claim.job_id),
            "TORC_JOB_NAME": claim.name,
            "TORC_RUN_ID": str(claim.run_id),
            "TORC_ATTEMPT_ID": str(claim.attempt_id),
            LINEAGE_VARIABLE: claim.details.lineage,
        }


@contextmanager
def _variables(values: Mapping[str, str | None]) -> Iterator[None]:
    """None removes a variable."""
    with patch.dict(os.environ):
        for name, value in values.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
        yield
