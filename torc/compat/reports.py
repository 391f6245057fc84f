"""Implements the API's methods for results, what runs now, and the links between jobs."""

from __future__ import annotations

import math
from collections import Counter

from torc.compat import models
from torc.compat.connection import Connection, M, Paging, endpoint, model_of, page
from torc.model.attempts import Offer
from torc.model.states import JobStatus
from torc.model.units import format_iso_duration
from torc.services.checks import job_statuses
from torc.services.jobs.paging import paged_dependencies
from torc.services.jobs.reading import running_jobs
from torc.services.jobs.relationships import Kind, paged_relationships
from torc.services.results.reading import ResultFilter, paged_results
from torc.services.views import dependency_record, result_record, timestamp
from torc.services.workflows.schedulers import Schedulers


class ReportMethods(Connection):
    """Reads results, running and ready jobs, and the links between jobs."""

    @endpoint
    def get_result(self, id: int) -> models.ResultModel:
        return model_of(models.ResultModel, result_record(self.client.result(id)))

    @endpoint
    def list_results(
        self,
        workflow_id: int,
        job_id: int | None = None,
        run_id: int | None = None,
        return_code: int | None = None,
        status: JobStatus | str | None = None,
        compute_node_id: int | None = None,
        offset: int | None = None,
        limit: int | None = None,
        sort_by: str | None = None,
        reverse_sort: bool | None = None,
        all_runs: bool | None = None,
    ) -> models.Page[models.ResultModel]:
        """List each job's current result; with `all_runs` or a `run_id`, that of every attempt."""
        paging = Paging(offset, limit, sort_by, reverse_sort)
        statuses = frozenset(job_statuses(status or ()))
        wanted = ResultFilter(
            job_id, bool(all_runs), run_id, statuses, return_code, runner_id=compute_node_id
        )
        field = paging.sort_field(models.ResultModel, "id", "workflow_id", "job_id")
        results = paged_results(self.store, self._shared.lists, workflow_id, wanted, field)
        return paging.page(models.ResultModel, results, result_record)

    @endpoint
    def get_running_jobs(
        self, id: int, offset: int | None = None, limit: int | None = None
    ) -> models.Page[models.RunningJobModel]:
        """List a workflow's running jobs, each with where it runs."""
        offers = self._offers(id)
        records = (
            {
                "job_id": job.id,
                "job_name": job.name,
                "start_time": timestamp(job.started_at),
                "compute_node_name": offer.hostname,
                "scheduler_type": offer.kind,
                "scheduler_job_id": offer.allocation,
            }
            for job, _, _ in running_jobs(self.store, id)
            if (offer := offers.get(job.runner_id or 0))
        )
        return page(models.RunningJobModel, records, Paging(offset, limit))

    @endpoint
    def get_slurm_job_correlations(
        self, id: int, offset: int | None = None, limit: int | None = None
    ) -> models.Page[models.SlurmJobCorrelationModel]:
        """List each job with each Slurm allocation in which an attempt at it has ended."""
        offers = self._offers(id).items()
        slurm_ids = {at: o.allocation for at, o in offers if o.kind == "slurm" and o.allocation}
        found = {
            (slurm_ids[result.runner_id], result.job_id): result.job_name
            for result in (self.client.results(id, all_runs=True) if slurm_ids else ())
            if result.runner_id in slurm_ids
        }
        records = (
            {"slurm_job_id": slurm_id, "job_id": job_id, "job_name": name}
            for (slurm_id, job_id), name in sorted(found.items())
        )
        return page(models.SlurmJobCorrelationModel, records, Paging(offset, limit))

    @endpoint
    def get_ready_job_requirements(
        self, id: int, scheduler_config_id: int | None = None
    ) -> models.GetReadyJobRequirementsResponse:
        """Sum what the ready jobs need, or those of them that prefer a scheduler."""
        ready = [(each.shape, each.ready) for each in self.client.status(id).queues if each.ready]
        if scheduler_config_id is not None:
            name = Schedulers(self.store).get_in(id, scheduler_config_id).value.name
            profiles = (job.profile for job in self.client.jobs(id, status=JobStatus.READY))
            ready = list(Counter(each.shape for each in profiles if each.scheduler == name).items())
        longest = max((shape.runtime_seconds for shape, _ in ready), default=0)
        return models.GetReadyJobRequirementsResponse(
            num_jobs=sum(count for _, count in ready),
            num_cpus=sum(count * shape.num_cpus for shape, count in ready),
            num_gpus=math.ceil(sum(count * shape.gpus for shape, count in ready)),
            memory_gb=sum(count * shape.memory_mib for shape, count in ready) / 1024,
            max_num_nodes=max((shape.num_nodes for shape, _ in ready), default=0),
            max_runtime=format_iso_duration(longest),
        )

    @endpoint
    def list_job_dependencies(
        self,
        id: int,
        offset: int | None = None,
        limit: int | None = None,
        sort_by: str | None = None,
        reverse_sort: bool | None = None,
    ) -> models.Page[models.JobDependencyModel]:
        """Implied ones are among them once the workflow has been initialized."""
        paging = Paging(offset, limit, sort_by, reverse_sort)
        field = paging.sort_field(models.JobDependencyModel, "workflow_id", "job_id")
        pairs = paged_dependencies(self.store, self._shared.lists, id, field)
        return paging.page(models.JobDependencyModel, pairs, lambda p: dependency_record(*p))

    @endpoint
    def list_job_file_relationships(
        self,
        id: int,
        offset: int | None = None,
        limit: int | None = None,
        sort_by: str | None = None,
        reverse_sort: bool | None = None,
    ) -> models.Page[models.JobFileRelationshipModel]:
        """List each file with each job that writes it and each that reads it."""
        paging = Paging(offset, limit, sort_by, reverse_sort)
        return self._relationships(models.JobFileRelationshipModel, id, "file", paging)

    @endpoint
    def list_job_user_data_relationships(
        self,
        id: int,
        offset: int | None = None,
        limit: int | None = None,
        sort_by: str | None = None,
        reverse_sort: bool | None = None,
    ) -> models.Page[models.JobUserDataRelationshipModel]:
        """List each user data record with each job that writes it and each that reads it."""
        paging = Paging(offset, limit, sort_by, reverse_sort)
        return self._relationships(models.JobUserDataRelationshipModel, id, "user_data", paging)

    def _relationships(
        self, model: type[M], workflow_id: int, kind: Kind, paging: Paging
    ) -> models.Page[M]:
        field = paging.sort_field(model, "workflow_id", f"{kind}_id")
        records = paged_relationships(self.store, self._shared.lists, workflow_id, kind, field)
        return paging.page(model, records, lambda record: record)

    def _offers(self, workflow_id: int) -> dict[int, Offer]:
        return {runner.id: runner.offer for runner in self.client.runners(workflow_id)}
