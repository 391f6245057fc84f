"""Finds where each shape of job gets allocations: a placement, a scheduler or a partition."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from msgspec.structs import replace

from torc.autoscale.planning.tags import placement_name
from torc.model.errors import InvalidInput
from torc.model.resources import MIB, Shape
from torc.model.units import MAX_SECONDS, format_duration, format_memory, parse_memory
from torc.model.workflow import SlurmScheduler, WorkflowSettings
from torc.schedulers import profiles
from torc.schedulers.errors import SchedulerError
from torc.schedulers.registry import backend_for
from torc.schedulers.request import Placement, Request, Site
from torc.settings.cluster import Partition

NO_LIMIT = MAX_SECONDS


class Unservable(InvalidInput):
    """No allocation that torc could ask for would run a job."""


class Pool(NamedTuple):
    """A source of allocations."""

    largest: Request
    shrinks: bool = False
    """Whether an allocation can have fewer CPUs, GPUs and bytes than `largest`."""
    fixed_walltime: bool = False
    of_workers: bool = False
    """Whether each allocation is the size of one job, and the `pool` settings limit them."""
    room_for: int | None = None
    """How many of the largest allocations the partition could run at once."""

    @property
    def name(self) -> str:
        return self.largest.pool


class Pools:
    """The pools of one workflow. The cluster is asked about its nodes once, if at all."""

    def __init__(
        self,
        site: Site,
        workflow: WorkflowSettings,
        schedulers: Sequence[SlurmScheduler] = (),
        placements: Mapping[str, Placement] | None = None,
    ) -> None:
        self.site = site
        self.workflow = workflow
        self.backend = backend_for(site)
        self.schedulers = schedulers if self.backend.runs_spec_schedulers else ()
        self.placements = placements or {}
        self._known: dict[Shape, Pool] = {}
        self._discovery_error = ""

    @cached_property
    def partitions(self) -> tuple[Partition, ...]:
        """The cluster's kinds of node, or nothing if they cannot be learned."""
        try:
            return profiles.find_profile(self.site).partitions
        except SchedulerError as error:
            self._discovery_error = str(error)
            return ()

    @property
    def discovery_failed(self) -> bool:
        """Whether asking the scheduler for its nodes failed, so that a later try may know more."""
        return bool(self._discovery_error)

    @property
    def account(self) -> str:
        """The account to charge for the allocations that torc plans."""
        return str(
            self.backend.settings.project
            or self.workflow.slurm_defaults.get("account")
            or next((scheduler.account for scheduler in self.schedulers), "")
            or profiles.default_account(self.site.hpc)
        )

    def of(self, shape: Shape) -> Pool:
        """Return the pool for a shape of job, or raise Unservable."""
        if shape not in self._known:
            self._known[shape] = self._find(shape)
        return self._known[shape]

    def warnings(self, request: Request) -> list[str]:
        """Say why the scheduler might refuse a request, or leave it pending for ever."""
        if (unknown := self.queue_warnings(request.queue)) or not request.scheduler:
            return unknown
        kinds = self._kinds_in(request.queue)
        wish = Shape(num_nodes=request.nodes, runtime_seconds=request.walltime_seconds)
        nodes = sum(kind.total_nodes or request.nodes for kind in kinds)
        if not kinds or any(
            profiles.holds(replace(kind, total_nodes=nodes), wish) for kind in kinds
        ):
            return []
        return [
            f"scheduler {request.pool!r} asks for {request.nodes} node(s) for "
            f"{format_duration(request.walltime_seconds)} and may never start: {_offer(kinds[0])}"
        ]

    def queue_warnings(self, queue: str) -> list[str]:
        """Warn of a queue that the cluster does not list."""
        is_unknown = queue and self.partitions and not self._kinds_in(queue)
        return [self._no_partition(queue)] if is_unknown else []

    def _find(self, shape: Shape) -> Pool:
        if shape.placement:
            return self._of_placement(shape)
        if not self.backend.fills_nodes:
            return self._of_own_size(shape)
        if not self.site.partition and not self.site.walltime_seconds:
            by_preference = sorted(
                self.schedulers,
                key=lambda one: (one.name != shape.scheduler, bool(one.gres), one.nodes),
            )
            for scheduler in by_preference:
                request = self.of_scheduler(scheduler, shape)
                if request.holds(shape) and self._may_use(scheduler, shape):
                    return self._of_request(request, shape)
        return self._of_partition(shape)

    def _may_use(self, scheduler: SlurmScheduler, shape: Shape) -> bool:
        strict = self.backend.is_strict
        return not strict or shape.scheduler in ("", scheduler.name)

    def _of_request(self, request: Request, shape: Shape) -> Pool:
        name, kinds = _for_nodes(request.pool, shape), self._kinds_in(request.queue)
        nodes = sum(kind.total_nodes or 0 for kind in kinds)
        is_counted = request.cpu_request == "whole" and all(kind.total_nodes for kind in kinds)
        return Pool(
            replace(request, pool=name, nodes=shape.num_nodes),
            shrinks=request.cpu_request == "exact",
            fixed_walltime=True,
            room_for=nodes // shape.num_nodes if is_counted else None,
        )

    def of_scheduler(self, scheduler: SlurmScheduler, shape: Shape) -> Request:
        """Return the request of a spec's scheduler: whole nodes, unless it names a part of one."""
        queue = scheduler.partition or self.backend.settings.queue
        kinds = self._kinds_in(queue)
        node = profiles.choose(kinds, shape) or next(iter(kinds), None)
        has_cpus, has_memory, gpus = self.backend.user_options(self.workflow, scheduler)
        memory = node.memory_mb if node else None
        if scheduler.mem and scheduler.mem.strip() != "0":
            memory = parse_memory(scheduler.mem, "MB") // MIB
        is_part = node and node.shared and (has_memory or gpus)
        return Request(
            pool=scheduler.name,
            walltime_seconds=scheduler.walltime_seconds,
            nodes=scheduler.nodes,
            cpus=node.cpus_per_node if node else None,
            memory_mib=memory,
            gpus=gpus,
            cpu_request="unstated" if has_cpus else "exact" if is_part else "whole",
            reserved_mib=None if has_memory else 0,
            queue=queue,
            account=scheduler.account,
            predicates=self.backend.predicates,
            scheduler=scheduler,
        )

    def _of_partition(self, shape: Shape) -> Pool:
        site = self.site
        kinds = self._kinds_in(site.partition) if site.partition else self.partitions
        if not self.partitions:
            cause = self._discovery_error or "the scheduler lists none"
            raise Unservable(
                f"cannot learn what the cluster's nodes are like: {cause}\n"
                "Without a cluster, `torc run` runs the jobs here. If only that list is missing, "
                "describe the nodes under hpc.custom_profiles or give the spec slurm_schedulers."
            )
        if not kinds:
            raise Unservable(self._no_partition(site.partition))
        node = profiles.choose(kinds, shape, self.backend.settings.queue)
        if node is None:
            raise _too_large(shape, kinds)
        twins = [kind for kind in self.partitions if kind.name == node.name]
        name = node.name if node is twins[0] else f"{node.name}_{twins.index(node) + 1}"
        largest = Request(
            pool=_for_nodes(name, shape),
            walltime_seconds=self._walltime(node, shape),
            nodes=shape.num_nodes,
            cpus=node.cpus_per_node,
            memory_mib=node.memory_mb,
            gpus=node.gpus_per_node,
            cpu_request="exact" if node.shared else "whole",
            reserved_mib=0,
            queue=node.name,
            account=self.account,
            predicates=self.backend.predicates,
        )
        return Pool(
            largest,
            shrinks=node.shared,
            fixed_walltime=bool(site.walltime_seconds),
            room_for=node.total_nodes and node.total_nodes // shape.num_nodes,
        )

    def _of_placement(self, shape: Shape) -> Pool:
        if shape.placement not in self.placements:
            raise Unservable(f"the placement {shape.placement} is not known; submit the workflow")
        placement = self.placements[shape.placement]
        return self._of_workers(placement, shape)

    def _of_own_size(self, shape: Shape) -> Pool:
        """Give a job workers of its own size, where the scheduler has no whole nodes to fill."""
        if shape.num_nodes > 1:
            raise Unservable(
                f"a job of several nodes cannot run on {self.site.kind}: torc asks it for one host"
            )
        defaults = self.site.runner.defaults
        memory = parse_memory(defaults.memory, "MB") // MIB
        queue = self.site.partition or self.backend.settings.queue
        size = Placement(shape.num_cpus, memory, shape.num_gpus, queue, self.backend.predicates)
        return self._of_workers(size, shape)

    def _of_workers(self, size: Placement, shape: Shape) -> Pool:
        # `torc recover` may have raised the memory since the tag was resolved.
        if shape.memory_mib > 1:
            size = replace(size, memory_mib=shape.memory_mib)
        queue = size.queue or self.site.partition
        kinds = self._kinds_in(queue) if queue else self.partitions
        node = profiles.choose(kinds, shape)
        if kinds and node is None:
            raise _too_large(shape, kinds)
        is_all = self.backend.fills_nodes and node and size.memory_mib >= node.memory_mb
        largest = Request(
            pool=placement_name(size) + ("" if shape.placement else "-any"),
            walltime_seconds=self._walltime(node, shape),
            cpus=size.cores,
            memory_mib=size.memory_mib,
            gpus=size.gpus,
            reserved_mib=0 if is_all else size.memory_mib,
            queue=queue or (node.name if node else ""),
            account=self.account,
            predicates=size.predicates,
            placement=shape.placement,
        )
        return Pool(largest, fixed_walltime=bool(self.site.walltime_seconds), of_workers=True)

    def _walltime(self, node: Partition | None, shape: Shape) -> int:
        """Return the most time that an allocation for a job may ask for."""
        chosen = self.site.walltime_seconds or NO_LIMIT
        if shape.runtime_seconds > chosen:
            raise Unservable(
                f"a job of {describe(shape)} does not fit in --walltime {format_duration(chosen)}"
            )
        return min(chosen, (node and node.max_walltime_secs) or NO_LIMIT)

    def _kinds_in(self, queue: str) -> list[Partition]:
        if not queue:
            return [kind for kind in self.partitions if kind.is_default]
        return [kind for kind in self.partitions if kind.name in queue.split(",")]

    def _no_partition(self, name: str) -> str:
        known = ", ".join(dict.fromkeys(kind.name for kind in self.partitions))
        return f"torc knows of no partition named {name!r}, only of {known}"


def _too_large(shape: Shape, kinds: Sequence[Partition]) -> Unservable:
    offers = "; ".join(map(_offer, kinds[:6]))
    return Unservable(f"no partition can run a job of {describe(shape)}: {offers}")


def _offer(kind: Partition) -> str:
    nodes, seconds = kind.max_nodes or kind.total_nodes or 1, kind.max_walltime_secs or 0
    largest = Shape(kind.cpus_per_node, kind.memory_mb, kind.gpus_per_node, nodes, seconds)
    return f"{kind.name} has {describe(largest)}"


def describe(shape: Shape) -> str:
    """Describe a job's size in a few words."""
    parts = [
        f"{shape.num_nodes} nodes" if shape.num_nodes > 1 else "",
        f"{shape.num_cpus} CPU(s)",
        format_memory(shape.memory_mib * MIB),
        f"{shape.num_gpus} GPU(s)" if shape.num_gpus else "",
        format_duration(shape.runtime_seconds) if shape.runtime_seconds else "",
    ]
    return ", ".join(filter(None, parts))


def describe_request(request: Request) -> str:
    """Describe an allocation's size in a few words."""
    parts = [
        f"{request.nodes} nodes" if request.nodes > 1 else "",
        "whole nodes" if request.cpu_request == "whole" else "",
        f"{request.cpus} CPU(s)" if request.cpus and request.cpu_request != "unstated" else "",
        format_memory(request.memory_mib * MIB) if request.memory_mib else "",
        f"{request.gpus} GPU(s)" if request.gpus else "",
        format_duration(request.walltime_seconds),
    ]
    return ", ".join(filter(None, parts)) + (f" on {request.queue}" if request.queue else "")


def _for_nodes(name: str, shape: Shape) -> str:
    return name if shape.num_nodes == 1 else f"{name}_{shape.num_nodes}nodes"
