"""Defines the models of a spawn. They stand apart because every orchestrator imports them."""

from typing import Any

from torc.compat.models.base import Model


class SpawnJobModel(Model):
    name: str
    command: str
    resource_requirements: str | None = None
    depends_on: list[str] | None = None
    priority: int | None = None
    cancel_on_blocking_job_failure: bool | None = None
    labels: list[str] | None = None


class SpawnJobsRequest(Model):
    jobs: list[SpawnJobModel]
    lineage: str | None = None
    state: Any = None


class SpawnJobsResponse(Model):
    spawned_job_ids: list[int]
    iteration: int
