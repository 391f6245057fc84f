"""Implements the API's methods for compute nodes, allocations, SSH hosts and limits."""

from __future__ import annotations

from collections.abc import Iterator

from torc.compat import models
from torc.compat.connection import Connection, Paging, Record, endpoint, model_of, page
from torc.model.errors import Conflict, NotFound
from torc.model.records import Limit, Runner
from torc.services.access.ownership import NUMBERS_PER_WORKFLOW
from torc.services.broker import broker_time
from torc.services.views import runner_record
from torc.services.workflows.notes import Notes


class NodeMethods(Connection):
    """Reads and changes what runs jobs. A compute node is a runner, or a script's own record."""

    @endpoint
    def create_compute_node(
        self, compute_node_model: models.ComputeNodeModel
    ) -> models.ComputeNodeModel:
        """Record a machine on which a script runs jobs. torc sends it none."""
        model = models.ComputeNodeModel.model_validate(compute_node_model)
        fields = self._fields(model, "id", "workflow_id")
        return model_of(models.ComputeNodeModel, self._nodes.add(model.workflow_id or 0, fields))

    @endpoint
    def get_compute_node(self, id: int) -> models.ComputeNodeModel:
        """Return a runner, or a node that a script has recorded."""
        if record := self._nodes.find(id):
            return model_of(models.ComputeNodeModel, record)
        return self._runner_model(self.client.runner(id))

    @endpoint
    def list_compute_nodes(
        self,
        workflow_id: int,
        offset: int | None = None,
        limit: int | None = None,
        sort_by: str | None = None,
        reverse_sort: bool | None = None,
        hostname: str | None = None,
        is_active: bool | None = None,
        scheduled_compute_node_id: int | None = None,
    ) -> models.Page[models.ComputeNodeModel]:
        """List the runners that served a workflow or could now, and the nodes that it records."""
        runners, recorded = self.client.runners(workflow_id), self._nodes.all(workflow_id)
        if scheduled_compute_node_id is not None:
            allocation = self._allocation(scheduled_compute_node_id)["allocation"]
            runners = [
                each for each in runners if allocation and each.offer.allocation == allocation
            ]
            recorded = []
        now, paging = broker_time(self.store), Paging(offset, limit, sort_by, reverse_sort)
        records = [runner_record(runner, now) for runner in runners] + recorded
        records.sort(key=lambda record: record["id"])
        return page(
            models.ComputeNodeModel, records, paging, hostname=hostname, is_active=is_active
        )

    @endpoint
    def update_compute_node(
        self, id: int, compute_node_model: models.ComputeNodeModel
    ) -> models.ComputeNodeModel:
        """Change a node that a script has recorded."""
        model = models.ComputeNodeModel.model_validate(compute_node_model)
        fields = self._fields(model, "id", "workflow_id")
        return model_of(models.ComputeNodeModel, self._nodes.update(self._recorded(id), fields))

    @endpoint
    def delete_compute_node(self, id: int) -> models.ComputeNodeModel:
        """Delete a node that a script has recorded."""
        return model_of(models.ComputeNodeModel, self._nodes.delete(self._recorded(id)))

    @endpoint
    def delete_compute_nodes(self, workflow_id: int) -> models.DeleteCountResponse:
        """Delete the nodes that scripts have recorded. Runners stay."""
        return models.DeleteCountResponse(count=self._nodes.delete_all(workflow_id))

    @endpoint
    def drain_compute_node(self, id: int) -> models.ComputeNodeModel:
        """Let a runner finish its jobs and leave, claiming no more."""
        return self._runner_model(self.client.drain(id))

    @endpoint
    def evict_compute_node(self, id: int) -> models.ComputeNodeModel:
        """Vouch that none of a runner's jobs is executing, so that they can run elsewhere now."""
        return self._runner_model(self.client.evict(id))

    @endpoint
    def get_scheduled_compute_node(self, id: int) -> models.ScheduledComputeNodesModel:
        """Return an allocation, as of the last time that torc asked its scheduler."""
        return model_of(models.ScheduledComputeNodesModel, self._allocation(id))

    @endpoint
    def list_scheduled_compute_nodes(
        self,
        workflow_id: int,
        offset: int | None = None,
        limit: int | None = None,
        sort_by: str | None = None,
        reverse_sort: bool | None = None,
        scheduler_id: str | None = None,
        scheduler_config_id: str | None = None,
        status: str | None = None,
    ) -> models.Page[models.ScheduledComputeNodesModel]:
        """List a workflow's allocations, as of the last time that torc asked their scheduler."""
        kept = (
            each
            for each in self._allocations(workflow_id)
            if scheduler_id in (None, str(each["scheduler_id"]))
            and scheduler_config_id in (None, str(each["scheduler_config_id"]))
        )
        paging = Paging(offset, limit, sort_by, reverse_sort)
        return page(models.ScheduledComputeNodesModel, kept, paging, status=status)

    @endpoint
    def create_remote_workers(
        self, id: int, request_body: list[str]
    ) -> list[models.RemoteWorkerModel]:
        """Add SSH hosts to a workflow, for `torc remote run`."""
        from torc.schedulers.ssh.hosts import parse_hosts
        from torc.services.remote.workers import add_workers

        hosts = parse_hosts(request_body)
        add_workers(self.store, id, hosts)
        return [models.RemoteWorkerModel(worker=host.address, workflow_id=id) for host in hosts]

    @endpoint
    def list_remote_workers(self, id: int) -> list[models.RemoteWorkerModel]:
        """List a workflow's SSH hosts."""
        from torc.services.remote.workers import list_workers

        workers = list_workers(self.store, id)
        return [models.RemoteWorkerModel(worker=each.address, workflow_id=id) for each in workers]

    @endpoint
    def delete_remote_worker(self, id: int, worker: str) -> models.RemoteWorkerModel:
        """Take a host that has no runner off a workflow's list."""
        from torc.services.remote.workers import remove_worker

        remove_worker(self.store, id, worker)
        return models.RemoteWorkerModel(worker=worker, workflow_id=id)

    @endpoint
    def list_limits(self) -> list[models.LimitModel]:
        """List the counted limits, with how much of each is in use."""
        return list(map(_limit_model, self.client.limits()))

    @endpoint
    def set_limit(self, name: str, total: int) -> models.LimitModel:
        """Create a limit or change its total. Lowering it stops no job."""
        return _limit_model(self.client.set_limit(name, total))

    @endpoint
    def delete_limit(self, name: str) -> models.MessageResponse:
        """Delete a limit. Jobs that need it wait until it is set again."""
        self.client.delete_limit(name)
        return models.MessageResponse(message=f"deleted the limit {name}")

    @property
    def _nodes(self) -> Notes:
        return Notes(self.store, "compute_nodes")

    def _recorded(self, id: int) -> int:
        if not self._nodes.find(id):
            runner = self.client.runner(id)
            raise Conflict(f"runner {runner.id} keeps its own record; drain or evict it")
        return id

    def _runner_model(self, runner: Runner) -> models.ComputeNodeModel:
        return model_of(models.ComputeNodeModel, runner_record(runner, broker_time(self.store)))

    def _allocation(self, id: int) -> Record:
        for record in self._allocations(id // NUMBERS_PER_WORKFLOW):
            if record["id"] == id:
                return record
        raise NotFound(f"there is no scheduled compute node {id}")

    def _allocations(self, workflow_id: int) -> Iterator[Record]:
        from torc.autoscale.allocations.ledger import read_ledger
        from torc.services.workflows.schedulers import Schedulers

        schedulers = {row.value.name: row.id for row in Schedulers(self.store).all(workflow_id)}
        ledger = read_ledger(self.store, workflow_id)
        for one in ledger.allocations:
            scheduler = one.request.scheduler
            yield {
                "id": workflow_id * NUMBERS_PER_WORKFLOW + one.number,
                "workflow_id": workflow_id,
                "allocation": one.id,
                "scheduler_id": int(one.id) if one.id and one.id.isdecimal() else 0,
                "scheduler_config_id": schedulers.get(scheduler.name, 0) if scheduler else 0,
                "scheduler_type": ledger.site.kind if ledger.site else "",
                "status": "pending" if one.state == "submitting" else one.state,
            }


def _limit_model(limit: Limit) -> models.LimitModel:
    return models.LimitModel(name=limit.name, total=limit.total, used=limit.used)
