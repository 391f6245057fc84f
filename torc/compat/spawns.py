"""Implements the API's methods for orchestrators."""

from __future__ import annotations

from typing import Any

from torc.compat import models
from torc.compat.connection import Connection, endpoint
from torc.services.jobs.lineages import Lineage
from torc.services.jobs.spawning import SpawnRequest, spawn
from torc.spec.job_spec import NewJob
from torc.util.garbage import no_collection


class SpawnMethods(Connection):
    """Spawns jobs and reads lineages, for orchestrators."""

    @endpoint
    def spawn_jobs(
        self, id: int, spawn_jobs_request: models.SpawnJobsRequest
    ) -> models.SpawnJobsResponse:
        request = models.SpawnJobsRequest.model_validate(spawn_jobs_request)
        with no_collection():
            jobs = tuple(NewJob(**self._job_fields(job)) for job in request.jobs)
        answer = spawn(
            self.store,
            self.client.caller,
            id,
            SpawnRequest(jobs=jobs, **self._fields(request, "jobs")),
        )
        return models.SpawnJobsResponse(
            spawned_job_ids=answer.spawned_job_ids, iteration=answer.iteration
        )

    @endpoint
    def get_generation(self, id: int, lineage: str) -> int:
        """The job's own generation in a lineage, which is the same in all its attempts."""
        return self._lineage(id, lineage).generation

    @endpoint
    def get_lineage_state(self, id: int, lineage: str, generation: int) -> Any:
        """The state that was stored when a generation was spawned, or None."""
        return self._lineage(id, lineage).state_of(generation)

    def _lineage(self, job_id: int, name: str) -> Lineage:
        return Lineage(self.store, self.client.job(job_id), name)
