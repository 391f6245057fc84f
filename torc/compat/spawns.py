"""The API's methods for orchestrators."""

from __future__ import annotations

from typing import Any

from torc import openapi_client as models
from torc.client.lineages import Lineage
from torc.client.spawning import SpawnJob, SpawnRequest, spawn
from torc.compat.connection import Connection, endpoint


class SpawnMethods(Connection):
    @endpoint
    def spawn_jobs(
        self, id: int, spawn_jobs_request: models.SpawnJobsRequest
    ) -> models.SpawnJobsResponse:
        request = models.SpawnJobsRequest.model_validate(spawn_jobs_request)
        jobs = tuple(map(self._spawn_job, request.jobs))
        answer = spawn(self.store, id, SpawnRequest(jobs=jobs, **self._fields(request, "jobs")))
        return models.SpawnJobsResponse(
            spawned_job_ids=answer.spawned_job_ids, iteration=answer.iteration
        )

    @endpoint
    def get_generation(self, id: int, lineage: str) -> int:
        """The job's own generation in a lineage, which is the same in all its attempts."""
        return Lineage(self.store, self.store.jobs.get(id), lineage).generation

    @endpoint
    def get_lineage_state(self, id: int, lineage: str, generation: int) -> Any:
        """The state that was stored when a generation was spawned, or None."""
        return Lineage(self.store, self.store.jobs.get(id), lineage).state_of(generation)

    def _spawn_job(self, model: models.SpawnJobModel) -> SpawnJob:
        return SpawnJob(
            depends_on=tuple(model.depends_on or ()),
            labels=tuple(model.labels or ()),
            **self._fields(model, "depends_on", "labels"),
        )
