"""Implements the API's methods for the records that torc keeps for scripts, and does not use."""

from __future__ import annotations

from torc.compat import models
from torc.compat.connection import Connection, Paging, endpoint, model_of, page
from torc.services.workflows.notes import Notes

_IDS = ("id", "workflow_id")


class NoteMethods(Connection):
    """Keeps local schedulers and Slurm statistics."""

    @endpoint
    def create_local_scheduler(
        self, local_scheduler_model: models.LocalSchedulerModel
    ) -> models.LocalSchedulerModel:
        """Record a local scheduler. A runner takes its capacity from `torc run`, not from this."""
        model = models.LocalSchedulerModel.model_validate(local_scheduler_model)
        record = self._local_schedulers.add(model.workflow_id, self._fields(model, *_IDS))
        return model_of(models.LocalSchedulerModel, record)

    @endpoint
    def get_local_scheduler(self, id: int) -> models.LocalSchedulerModel:
        """Return a local scheduler."""
        return model_of(models.LocalSchedulerModel, self._local_schedulers.get(id))

    @endpoint
    def list_local_schedulers(
        self,
        workflow_id: int,
        offset: int | None = None,
        limit: int | None = None,
        sort_by: str | None = None,
        reverse_sort: bool | None = None,
        memory: str | None = None,
        num_cpus: int | None = None,
    ) -> models.Page[models.LocalSchedulerModel]:
        """List a workflow's local schedulers."""
        records = self._local_schedulers.all(workflow_id)
        paging = Paging(offset, limit, sort_by, reverse_sort)
        return page(models.LocalSchedulerModel, records, paging, memory=memory, num_cpus=num_cpus)

    @endpoint
    def update_local_scheduler(
        self, id: int, local_scheduler_model: models.LocalSchedulerModel
    ) -> models.LocalSchedulerModel:
        """Change the fields of a local scheduler that are given."""
        model = models.LocalSchedulerModel.model_validate(local_scheduler_model)
        record = self._local_schedulers.update(id, self._fields(model, *_IDS))
        return model_of(models.LocalSchedulerModel, record)

    @endpoint
    def delete_local_scheduler(self, id: int) -> models.LocalSchedulerModel:
        """Delete a local scheduler, and return it."""
        return model_of(models.LocalSchedulerModel, self._local_schedulers.delete(id))

    @endpoint
    def delete_local_schedulers(self, workflow_id: int) -> models.DeleteCountResponse:
        """Delete a workflow's local schedulers."""
        return models.DeleteCountResponse(count=self._local_schedulers.delete_all(workflow_id))

    @endpoint
    def create_slurm_stats(
        self, slurm_stats_model: models.SlurmStatsModel
    ) -> models.SlurmStatsModel:
        """Record what Slurm measured of an attempt. torc's runners put that in its result."""
        model = models.SlurmStatsModel.model_validate(slurm_stats_model)
        self._job_of(model.workflow_id, model.job_id)
        record = Notes(self.store, "slurm_stats").add(model.workflow_id, self._fields(model, *_IDS))
        return model_of(models.SlurmStatsModel, record)

    @endpoint
    def list_slurm_stats(
        self,
        workflow_id: int,
        job_id: int | None = None,
        run_id: int | None = None,
        attempt_id: int | None = None,
        offset: int | None = None,
        limit: int | None = None,
    ) -> models.Page[models.SlurmStatsModel]:
        """List the statistics that scripts have recorded."""
        records = Notes(self.store, "slurm_stats").all(workflow_id)
        wanted = {"job_id": job_id, "run_id": run_id, "attempt_id": attempt_id}
        return page(models.SlurmStatsModel, records, Paging(offset, limit), **wanted)

    @property
    def _local_schedulers(self) -> Notes:
        return Notes(self.store, "local_schedulers")
