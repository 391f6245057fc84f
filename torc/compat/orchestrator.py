"""Defines `Orchestrator`, with which a job decides, round by round, which jobs come next."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import Any, Self

from torc.compat import models
from torc.compat.default_api import DefaultApi


class Orchestrator:
    """Lets a running job spawn the next round of a loop, and carry a state between rounds."""

    def __init__(self, api: DefaultApi, workflow_id: int, job_id: int, lineage: str) -> None:
        self.api = api
        self.workflow_id = workflow_id
        self.job_id = job_id
        self.lineage = lineage
        self._generation: int | None = None

    @classmethod
    def from_env(cls, *, lineage_fallback: str | None = None) -> Self:
        """Make the calling job's orchestrator. A seed job has no lineage, and must name one."""
        url, workflow_id, job_id = map(_variable, ("API_URL", "WORKFLOW_ID", "JOB_ID"))
        lineage = os.environ.get("TORC_ORCHESTRATOR_LINEAGE_ID") or lineage_fallback
        if not lineage:
            raise RuntimeError(
                "no lineage: TORC_ORCHESTRATOR_LINEAGE_ID is set only in spawned jobs, so the seed "
                "must pass lineage_fallback"
            )
        if not (workflow_id.isdecimal() and job_id.isdecimal()):
            raise RuntimeError("TORC_WORKFLOW_ID and TORC_JOB_ID must be whole numbers")
        return cls(DefaultApi(url), int(workflow_id), int(job_id), lineage)

    @property
    def generation(self) -> int:
        """0 for the seed, else the iteration that spawned this job; after `spawn`, the new one.

        A job that runs again sees the same numbers, and so builds the same names.
        """
        if self._generation is None:
            self._generation = self.api.get_generation(self.job_id, self.lineage)
        return self._generation

    @property
    def state(self) -> Any:
        """The state that was stored with this generation. None for the seed."""
        return self.api.get_lineage_state(self.job_id, self.lineage, self.generation)

    def spawn(
        self, jobs: Iterable[models.SpawnJobModel], *, state: Any = None
    ) -> models.SpawnJobsResponse:
        """Add jobs that start once this one has ended."""
        request = models.SpawnJobsRequest(jobs=list(jobs), lineage=self.lineage, state=state)
        response = self.api.spawn_jobs(self.job_id, request)
        if request.jobs:
            self._generation = response.iteration
        return response

    def converge(self, *, state: Any = None) -> models.SpawnJobsResponse:
        """End the lineage, and store its final state if one is given."""
        return self.spawn([], state=state)


def _variable(name: str) -> str:
    if value := os.environ.get(f"TORC_{name}"):
        return value
    raise RuntimeError(f"TORC_{name} is not set; an orchestrator runs as a job of a workflow")
