"""Resolves `std.ResourceTag` against the runner settings, and remembers where values came from."""

import math
import re
from collections.abc import Iterable
from hashlib import sha256
from typing import Generic, NamedTuple, TypeVar

import msgspec
from msgspec.structs import replace

from torc.autoscale.allocations.ledger import Ledger
from torc.model.errors import InvalidInput
from torc.model.graph import JobProfile
from torc.model.resources import DEFAULT_REQUIREMENT, MIB, Requirement, ResourceTag
from torc.model.units import format_duration, format_memory, parse_memory, parse_tag_walltime
from torc.schedulers.registry import backend_for
from torc.schedulers.request import Placement, Site
from torc.settings.cluster import ResourceClass, RunnerSettings

T = TypeVar("T")
TAG = "tag"


class Sourced(NamedTuple, Generic[T]):
    """A value, and where it came from."""

    value: T
    source: str
    """`tag`, a flag, or the dotted key of a setting."""


class Resolved(NamedTuple):
    """All that a tag asks for, once the settings have filled it in."""

    cores: Sourced[int]
    memory_bytes: Sourced[int]
    gpus: Sourced[int]
    queue: Sourced[str]
    walltime_seconds: Sourced[int]
    project: Sourced[str]
    predicates: tuple[Sourced[str], ...]
    warnings: tuple[str, ...]

    @property
    def placement(self) -> Placement:
        """The kind of worker that runs such a job."""
        return Placement(
            cores=self.cores.value,
            memory_mib=-(-self.memory_bytes.value // MIB),
            gpus=self.gpus.value,
            queue=self.queue.value,
            predicates=tuple(predicate.value for predicate in self.predicates),
        )


def resolve(tag: ResourceTag | None, site: Site) -> Resolved:
    """Fill in a tag from its class and the site's settings."""
    tag, runner, backend = tag or ResourceTag(), site.runner, backend_for(site)
    section, predicate_key, kind = backend.settings, backend.predicates_key, site.kind
    if tag.resource_class:
        chosen = _find_class(tag.resource_class, runner)
        source = f"runner.resource_classes.{tag.resource_class}"
        memory = None if chosen.memory is None else parse_memory(chosen.memory, "MB")
        dropped = {"cores": tag.cores, "memory": tag.memory_bytes, "queue": tag.queue}
    else:
        chosen = ResourceClass(cores=tag.cores, queue=tag.queue or "")
        source, memory, dropped = TAG, tag.memory_bytes, {}

    def pick(given: T | None, fallback: T, key: str, source: str = source) -> Sourced[T]:
        return Sourced(given, source) if given else Sourced(fallback, f"runner.{key}")

    defaults = runner.defaults
    default_walltime = parse_tag_walltime(defaults.walltime)
    holders = {f"runner.{kind}.{predicate_key}": section, source: chosen}
    queue = pick(site.partition, section.queue, f"{kind}.queue", "--partition")
    return Resolved(
        cores=pick(chosen.cores, defaults.cores, "defaults.cores"),
        memory_bytes=pick(memory, parse_memory(defaults.memory, "MB"), "defaults.memory"),
        gpus=Sourced(chosen.gpus, source if chosen.gpus else ""),
        queue=Sourced(chosen.queue, source) if chosen.queue else queue,
        walltime_seconds=pick(tag.walltime_seconds, default_walltime, "defaults.walltime", TAG),
        project=Sourced(section.project, f"runner.{kind}.project"),
        predicates=tuple(
            Sourced(predicate, key)
            for key, holder in holders.items()
            for predicate in getattr(holder, predicate_key, ())
            if predicate.strip()
        ),
        warnings=tuple(
            f"class {tag.resource_class!r} replaces the {name} written on its tag"
            for name, value in dropped.items()
            if value
        ),
    )


class Placer:
    """Gives a workflow's jobs their placements.

    A job that declares nothing counts as having an empty tag if the workflow is `pooled`, has
    tags elsewhere, or runs where nodes are not filled; but not if its own schedulers run it.
    A job keeps the placement that it has, unless the `ledger` has that as open to change.
    """

    def __init__(
        self,
        site: Site,
        *,
        pooled: bool = False,
        has_schedulers: bool = False,
        ledger: Ledger | None = None,
    ) -> None:
        self.site = site
        self.redone = ledger.open_placements if ledger else set()
        self.has_work = not (ledger and ledger.is_resolved) or bool(self.redone)
        self.placements: dict[str, Placement] = {}
        self.warnings: list[str] = []
        backend = backend_for(site)
        self._takes_untagged = pooled or not backend.fills_nodes
        self._leaves_untagged = has_schedulers and backend.runs_spec_schedulers
        self._placed: dict[JobProfile, JobProfile] = {}

    def learn(self, profiles: Iterable[JobProfile]) -> bool:
        """Resolve all of a workflow's profiles, and say whether `place` changes any."""
        unique = distinct(profiles)
        self._takes_untagged |= any(profile.tag for profile in unique)
        return [self.place(profile) for profile in unique] != unique

    def resolve(self, profile: JobProfile) -> Resolved | None:
        """Resolve a job's tag. Returns None if no pool of workers is to run the job."""
        declares_nothing = profile.requirement == DEFAULT_REQUIREMENT and not profile.scheduler
        takes_untagged = self._takes_untagged and not self._leaves_untagged
        is_taken = profile.tag is not None or (takes_untagged and declares_nothing)
        if profile.placement:
            is_taken = profile.placement in self.redone
        if profile.labels or not is_taken:
            return None
        resolved = resolve(profile.tag, self.site)
        timeout = math.ceil(profile.timeout_seconds or 0)
        if profile.tag is None and timeout > resolved.walltime_seconds.value:
            return resolved._replace(walltime_seconds=Sourced(timeout, "timeout"))
        return resolved

    def place(self, profile: JobProfile) -> JobProfile:
        """Return a profile with its placement, if it is to have one."""
        if profile not in self._placed:
            self._placed[profile] = profile
            if resolved := self.resolve(profile):
                self._placed[profile] = placed(profile, resolved)
                self.placements[placement_name(resolved.placement)] = resolved.placement
                warnings = resolved.warnings if profile.tag else (_left_to_defaults(resolved),)
                self.warnings += [one for one in warnings if one not in self.warnings]
        return self._placed[profile]


def distinct(profiles: Iterable[JobProfile]) -> list[JobProfile]:
    """Drop repeated profiles. Equal ones are one object, so identities are compared."""
    return list({id(profile): profile for profile in profiles}.values())


def placed(profile: JobProfile, resolved: Resolved) -> JobProfile:
    """Return a profile that only a matching worker claims, and that is killed at its walltime."""
    name = placement_name(resolved.placement)
    return replace(
        profile,
        placement=name,
        requirement=Requirement(
            name=name,
            num_cpus=resolved.cores.value,
            memory_bytes=resolved.memory_bytes.value,
            num_gpus=resolved.gpus.value,
            runtime_seconds=resolved.walltime_seconds.value,
            limits=profile.requirement.limits,
        ),
    )


def placement_name(placement: Placement) -> str:
    """Name a placement as in `gpu-4c-16g-1gpu`, with a digest if that leaves something out."""
    queue = re.sub(r"[^A-Za-z0-9_]", "", placement.queue)
    parts = [
        queue,
        f"{placement.cores}c",
        format_memory(placement.memory_mib * MIB),
        f"{placement.gpus}gpu" if placement.gpus else "",
    ]
    if placement.predicates or queue != placement.queue:
        parts.append(sha256(msgspec.json.encode(placement)).hexdigest()[:8])
    return "-".join(filter(None, parts))


def _left_to_defaults(resolved: Resolved) -> str:
    memory = format_memory(resolved.memory_bytes.value)
    return (
        f"jobs that declare no resources get {resolved.cores.value} CPU(s), and are killed past "
        f"{memory} of memory or {format_duration(resolved.walltime_seconds.value)}; "
        "to change that, tag them or set runner.defaults"
    )


def _find_class(name: str, runner: RunnerSettings) -> ResourceClass:
    if name not in runner.resource_classes:
        available = ", ".join(sorted(runner.resource_classes)) or "(none)"
        raise InvalidInput(f"Unknown resource class {name!r}. Available classes: {available}")
    return runner.resource_classes[name]
