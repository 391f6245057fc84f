"""Finds where each shape of job gets allocations: a placement, a scheduler or a partition."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property

from msgspec.structs import replace

from torc.autoscale.planning.descriptions import describe, describe_kind
from torc.autoscale.planning.pool import Pool
from torc.autoscale.planning.tags import placement_name
from torc.model.errors import InvalidInput
from torc.model.resources import MIB, Shape
from torc.model.units import MAX_SECONDS, format_duration, parse_memory
from torc.model.workflow import SlurmScheduler, WorkflowSettings
from torc.schedulers import profiles
from torc.schedulers.errors import SchedulerError
from torc.schedulers.registry import backend_for
from torc.schedulers.request import Placement, Request, Site
from torc.settings.cluster import Partition

NO_LIMIT = MAX_SECONDS


class Unservable(InvalidInput):
    """No allocation that torc could ask for would run a job."""


class Pools:
    """The pools of one workflow. The cluster is asked about its nodes once, if at all."""

    def __init__(
        self,
        site: Site,
        workflow: WorkflowSettings,
        schedulers: Sequence[SlurmScheduler] = (),
        placements: Mapping[str, Placement] | None = None,
        timeouts: Mapping[Shape, float] | None = None,
    ) -> None:
        self.site = site
        self.workflow = workflow
        self.backend = backend_for(site)
        self.schedulers = schedulers if self.backend.runs_spec_schedulers else ()
        self.placements = placements or {}
        self.timeouts = timeouts or {}
        self._options = self.backend.user_options(workflow, None)
        self._known: dict[Shape, Pool] = {}
        self._discovery_error = ""

    @cached_property
    def partitions(self) -> tuple[Partition, ...]:
        """The cluster's kinds of node, or nothing if they cannot be learned."""
        try:
            cluster = self._options.cluster.partition(",")[0]
            return profiles.find_profile(self.site, cluster=cluster).partitions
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
        ignored = self.backend.warnings(self.workflow, request)
        if self._is_elsewhere(request.scheduler):
            return ignored
        if (unknown := self.queue_warnings(request.queue)) or not request.scheduler:
            return ignored + unknown
        kinds = self._kinds_in(request.queue)
        wish = Shape(num_nodes=request.nodes, runtime_seconds=request.walltime_seconds)
        if not kinds or any(profiles.holds(kind, wish, kinds) for kind in kinds):
            return ignored
        return [
            *ignored,
            f"scheduler {request.pool!r} asks for {request.nodes} node(s) for "
            f"{format_duration(request.walltime_seconds)} and may never start: "
            f"{describe_kind(kinds[0])}",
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
        options = self.backend.user_options(self.workflow, scheduler)
        kinds = [] if self._is_elsewhere(scheduler) else self._kinds_in(queue, scheduler)
        # Any node that holds the job will do, so the smallest of those is what can be counted on.
        size = Shape(shape.num_cpus, shape.memory_mib, shape.num_gpus, scheduler.nodes)
        usable = [
            kind
            for kind in kinds
            if any(profiles.covers(kind, one) and profiles.holds(one, size, kinds) for one in kinds)
        ] or kinds
        cpus = min((kind.cpus_per_node for kind in usable), default=None)
        memory = min((kind.memory_mb for kind in usable), default=None)
        is_any_node = len(usable) == len(kinds)
        reserved = 0 if is_any_node and not any(k.memory_is_capped for k in kinds) else memory
        if scheduler.mem and scheduler.mem.strip() != "0":
            memory = parse_memory(scheduler.mem, "MB") // MIB
        names_part = options.has_memory or options.memory_per_cpu_mib or options.gpus
        is_part = kinds and kinds[0].shared and names_part
        return Request(
            pool=scheduler.name,
            walltime_seconds=scheduler.walltime_seconds,
            nodes=scheduler.nodes,
            cpus=cpus,
            memory_mib=memory,
            gpus=options.gpus,
            cpu_request="unstated" if options.has_cpus else "exact" if is_part else "whole",
            reserved_mib=None if options.has_memory else reserved,
            queue=queue,
            account=scheduler.account,
            predicates=self.backend.predicates,
            scheduler=scheduler,
            min_cpus=0 if is_any_node else cpus or 0,
        )

    def _is_elsewhere(self, scheduler: SlurmScheduler | None) -> bool:
        """Say whether a scheduler names another cluster than the one whose nodes are known."""
        return self.backend.user_options(self.workflow, scheduler).cluster != self._options.cluster

    def _of_partition(self, shape: Shape) -> Pool:
        site = self.site
        kinds = self._kinds_in(site.partition or None)
        if not self.partitions:
            cause = self._discovery_error or "the scheduler lists none"
            raise Unservable(
                f"cannot learn what the cluster's nodes are like: {cause}\n"
                "Without a cluster, `torc run` runs the jobs here. If only that list is missing, "
                "describe the nodes under hpc.custom_profiles or give the spec slurm_schedulers."
            )
        if not kinds:
            raise Unservable(self._no_partition(site.partition))
        timeout = math.ceil(self.timeouts.get(shape, 0))
        longest = replace(shape, runtime_seconds=max(shape.runtime_seconds, timeout))
        preferred = self.backend.settings.queue
        node = profiles.choose(kinds, shape, preferred)
        if node is None:
            raise _too_large(shape, kinds)
        if node.name != preferred:
            node = profiles.choose(kinds, longest) or node
        siblings = [kind for kind in kinds if kind.name == node.name]
        name = node.name if node == siblings[0] else f"{node.name}_{siblings.index(node) + 1}"
        lesser = [kind for kind in siblings if kind != node and profiles.covers(node, kind)]
        smaller = (
            self._of_kind(name, kind, shape, siblings)._replace(room_for=kind.total_nodes)
            for kind in sorted(lesser, key=lambda one: (-one.cpus_per_node, -one.memory_mb))
            if kind.total_nodes and shape.num_nodes == 1 and not profiles.covers(kind, node)
        )
        return self._of_kind(name, node, shape, siblings)._replace(smaller=tuple(smaller))

    def _of_kind(
        self, name: str, node: Partition, shape: Shape, siblings: Sequence[Partition]
    ) -> Pool:
        has_fewer_cpus = any(kind.cpus_per_node < node.cpus_per_node for kind in siblings)
        largest = Request(
            pool=_for_nodes(name, shape),
            walltime_seconds=self._walltime(node, shape),
            nodes=shape.num_nodes,
            cpus=node.cpus_per_node,
            memory_mib=node.memory_mb,
            gpus=node.gpus_per_node,
            cpu_request="exact" if node.shared else "whole",
            reserved_mib=_all_memory(node, siblings),
            queue=node.name,
            account=self.account,
            predicates=self.backend.predicates,
            min_cpus=node.cpus_per_node if has_fewer_cpus else 0,
        )
        nodes = profiles.nodes_like(node, siblings)
        return Pool(
            largest,
            shrinks=node.shared,
            fixed_walltime=bool(self.site.walltime_seconds),
            room_for=nodes and nodes // shape.num_nodes,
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
        kinds = self._kinds_in(queue or None)
        node = profiles.choose(kinds, shape)
        if kinds and node is None:
            raise _too_large(shape, kinds)
        reserved = size.memory_mib
        if self.backend.fills_nodes and node and size.memory_mib >= node.memory_mb:
            reserved = _all_memory(node, kinds)
        largest = Request(
            pool=placement_name(size) + ("" if shape.placement else "-any"),
            walltime_seconds=self._walltime(node, shape),
            cpus=size.cores,
            memory_mib=size.memory_mib,
            gpus=size.gpus,
            reserved_mib=reserved,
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

    def _kinds_in(
        self, queue: str | None, scheduler: SlurmScheduler | None = None
    ) -> list[Partition]:
        """List the kinds of node in a queue, in the default one if it is empty, or in all."""
        options = (
            self.backend.user_options(self.workflow, scheduler) if scheduler else self._options
        )
        return [
            profiles.with_memory_per_cpu(kind, options.memory_per_cpu_mib)
            for kind in self.partitions
            if queue is None or (kind.name in queue.split(",") if queue else kind.is_default)
        ]

    def _no_partition(self, name: str) -> str:
        known = ", ".join(dict.fromkeys(kind.name for kind in self.partitions))
        return f"torc knows of no partition named {name!r}, only of {known}"


def _all_memory(node: Partition, others: Sequence[Partition]) -> int:
    """Return the `reserved_mib` for all of a node. 0 might bring a smaller node, or be refused."""
    has_smaller = any(one.name == node.name and one.memory_mb < node.memory_mb for one in others)
    return node.memory_mb if has_smaller or node.memory_is_capped else 0


def _too_large(shape: Shape, kinds: Sequence[Partition]) -> Unservable:
    offers = "; ".join(map(describe_kind, kinds[:6]))
    return Unservable(f"no partition can run a job of {describe(shape)}: {offers}")


def _for_nodes(name: str, shape: Shape) -> str:
    return name if shape.num_nodes == 1 else f"{name}_{shape.num_nodes}nodes"
