"""Implements the API's methods for a script that acts as a runner."""

from __future__ import annotations

import os
import socket

from torc.compat import models
from torc.compat.connection import endpoint
from torc.compat.jobs import JobMethods
from torc.model.attempts import Measures, Offer, Outcome
from torc.model.errors import Conflict, InvalidInput, NotFound
from torc.model.resources import Capacity
from torc.model.states import FAILURES, JobStatus
from torc.model.units import parse_duration
from torc.services.checks import checked_labels, whole
from torc.services.jobs.claiming import ClaimedJobs, has_ready_jobs
from torc.services.workflows.schedulers import Schedulers

_ANY_AMOUNT = 2**20


class ClaimMethods(JobMethods):
    """Claims jobs and reports their ends, for a script that acts as a runner."""

    @endpoint
    def claim_next_jobs(
        self, id: int, limit: int | None = None, labels: str | None = None
    ) -> models.ClaimJobsResponse:
        """Claim up to `limit` jobs of any size: unlabeled ones, or those that `labels` cover."""
        most = 1 if limit is None else whole("limit", limit, 0)
        capacity = Capacity(None, None, _ANY_AMOUNT, max_parallel_jobs=most)
        return self._claim(id, capacity, labels.split(",") if labels else [])

    @endpoint
    def claim_jobs_based_on_resources(
        self,
        id: int,
        limit: int,
        compute_nodes_resources: models.ComputeNodesResources,
        strict_scheduler_match: bool | None = None,
    ) -> models.ClaimJobsResponse:
        """Claim up to `limit` jobs that fit these resources together."""
        has = models.ComputeNodesResources.model_validate(compute_nodes_resources)
        amounts = {
            "num_cpus": has.num_cpus,
            "memory_gb, in MiB,": int(min(has.memory_gb, _ANY_AMOUNT) * 1024),
            "num_gpus": has.num_gpus,
            "num_nodes": has.num_nodes,
            "limit": limit,
        }
        cpus, memory_mib, gpus, nodes, most = (whole(*each, 0) for each in amounts.items())
        capacity = Capacity(cpus, memory_mib, gpus, nodes, most)
        scheduler = ""
        if has.scheduler_config_id is not None:
            scheduler = Schedulers(self.store).get_in(id, has.scheduler_config_id).value.name
        seconds_left = parse_duration(has.time_limit) if has.time_limit else None
        is_strict = bool(strict_scheduler_match)
        return self._claim(id, capacity, has.labels or [], seconds_left, scheduler, is_strict)

    @endpoint
    def start_job(self, id: int, run_id: int, compute_node_id: int) -> models.JobModel:
        """A claim has already made the job `running`."""
        self._held(id, run_id)
        return self.get_job(id)

    @endpoint
    def complete_job(
        self, id: int, status: JobStatus, run_id: int, result_model: models.ResultModel
    ) -> models.JobModel:
        """End a claimed job with a result."""
        ends = (JobStatus.COMPLETED, *FAILURES)
        if status not in ends:
            raise InvalidInput(f"a job ends as {', '.join(ends)}, and not as {status}")
        result = models.ResultModel.model_validate(result_model)
        usage = {key: value for key, value in result if key.startswith(("peak_", "avg_"))}
        measures = Measures(result.return_code, result.exec_time_minutes * 60, **usage)
        return self._report(id, run_id, Outcome(status), measures)

    @endpoint
    def retry_job(self, id: int, run_id: int, max_retries: int) -> models.JobModel:
        """Count the attempt as failed, and make the job ready again."""
        if self._held(id, run_id).claims[id].retries_used >= max_retries:
            raise InvalidInput(f"job {id} has used all {max_retries} of its retries")
        return self._report(id, run_id, Outcome.RETRY, Measures(1))

    @endpoint
    def batch_complete_jobs(
        self, id: int, batch_complete_jobs_request: models.BatchCompleteJobsRequest
    ) -> models.BatchCompleteJobsResponse:
        """Complete several jobs. One that is refused does not keep the others from ending."""
        request = models.BatchCompleteJobsRequest.model_validate(batch_complete_jobs_request)
        answer = models.BatchCompleteJobsResponse(completed=[], errors=[])
        for each in request.completions:
            try:
                self._job_of(id, each.job_id)
                self.complete_job(each.job_id, each.status, each.run_id, each.result)
                answer.completed.append(each.job_id)
            except (NotFound, models.ApiException) as error:
                message = getattr(error, "message", str(error))
                answer.errors.append(models.JobCompletionError(job_id=each.job_id, message=message))
        return answer

    @property
    def _holders(self) -> dict[int, ClaimedJobs]:
        return self._shared.holders

    def _claim(
        self,
        workflow_id: int,
        capacity: Capacity,
        labels: list[str],
        seconds_left: float | None = None,
        scheduler: str = "",
        is_strict: bool = False,
    ) -> models.ClaimJobsResponse:
        if not has_ready_jobs(self.store, workflow_id):
            return models.ClaimJobsResponse(jobs=[], reason="no job is ready")
        offer = Offer(
            capacity,
            checked_labels(labels),
            workflow_id=workflow_id,
            scheduler=scheduler,
            strict_scheduler=is_strict,
            hostname=socket.gethostname(),
            pid=os.getpid(),
        )
        holder = ClaimedJobs(self.store, offer, seconds_left)
        self._holders.update(dict.fromkeys(holder.claims, holder))
        reason = None if holder.claims else "no ready job suits the labels and fits"
        return models.ClaimJobsResponse(jobs=list(map(self.get_job, holder.claims)), reason=reason)

    def _held(self, id: int, run_id: int) -> ClaimedJobs:
        self._job_in_run(id, run_id)
        if id not in self._holders:
            raise Conflict(
                f"job {id} was not claimed through this API object or server; "
                "manage_status_change ends a job without a result"
            )
        return self._holders[id]

    def _report(
        self, id: int, run_id: int, outcome: Outcome, measures: Measures
    ) -> models.JobModel:
        holder = self._held(id, run_id)
        try:
            holder.report(id, outcome, measures)
        finally:
            if id not in holder.claims:
                self._holders.pop(id, None)
        return self.get_job(id)
