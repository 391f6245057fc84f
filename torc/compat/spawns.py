"""The API's methods for orchestrators."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from torc import openapi_client as models
from torc.compat.connection import Connection, endpoint

if TYPE_CHECKING:
    from torc.services.jobs.lineages import Lineage


class SpawnMethods(Connection):
    @endpoint
    def spawn_jobs(
        self, id: int, spawn_jobs_request: models.SpawnJobsRequest
    ) -> models.SpawnJobsResponse:
        from torc.services.jobs.spawning import SpawnJob, SpawnRequest, spawn

        request = models.SpawnJobsRequest.model_validate(spawn_jobs_request)
        jobs = tuple(
            SpawnJob(
                depends_on=tuple(job.depends_on or ()),
                labels=tuple(job.labels or ()),
                **self._fields(job, "depends_on", "labels"),
            )
            for job in request.jobs
        )
        answer = spawn(self.store, id, SpawnRequest(jobs=jobs, **self._fields(request, "jobs")))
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
        from torc.services.jobs.lineages import Lineage

        return Lineage(self.store, self.store.jobs.get(job_id), name)
