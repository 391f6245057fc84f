"""Gives jobs that ran out of memory or time more of it, and makes them ready again."""

import math
import subprocess
from collections.abc import Callable, Iterator, Sequence
from typing import Literal, NamedTuple

from msgspec.structs import replace

from torc.autoscale import scheduling
from torc.autoscale.allocations.ledger import Allocation, read_ledger
from torc.autoscale.allocations.tracker import Allocations
from torc.autoscale.planning.pools import Unservable
from torc.autoscale.scaler import Scaler
from torc.model.errors import Conflict, InvalidInput, TorcError
from torc.model.graph import JobProfile
from torc.model.records import Job, Result
from torc.model.resources import DEFAULT_REQUIREMENT, GIB, MIB, Requirement
from torc.model.states import FAILURES
from torc.model.units import (
    MAX_MEMORY_BYTES,
    MAX_SECONDS,
    format_duration,
    format_memory,
    format_time_limit,
)
from torc.model.workflow import ExecutionConfig
from torc.schedulers.request import Site
from torc.services.caller import Caller
from torc.services.clusters.submission import launch, set_scope
from torc.services.reruns.resets import reset
from torc.services.workflows.lifecycle import get_workflow
from torc.settings import Settings
from torc.store import Edit, Store
from torc.store.connection.endpoints import child_environment

Cause = Literal["memory", "time", "unknown"]


class Policy(NamedTuple):
    """Which failed jobs run again, and with how much more."""

    memory_multiplier: float = 1.5
    runtime_multiplier: float = 1.5
    retry_unknown: bool = False
    hook: str | None = None
    """A shell command that runs first when a cause is unknown. Those jobs then run again too."""


class Remedy(NamedTuple):
    """A failed job, why it failed, and the profile with which it should run again."""

    job: Job
    cause: Cause
    profile: JobProfile | None
    """None if the job is not to run again."""
    obstacle: str = ""

    @property
    def change(self) -> str:
        """What would change, or why nothing would."""
        old, new = self.job.profile, self.profile
        if new is None:
            return self.obstacle or "left alone; --retry-unknown runs it again"
        amounts = {
            "memory": [format_memory(p.requirement.memory_bytes) for p in (old, new)],
            "runtime": [format_duration(p.requirement.runtime_seconds) for p in (old, new)],
            "timeout": [format_time_limit(p.timeout_seconds or 0) for p in (old, new)],
        }
        raised = (f"{name} {was} -> {now}" for name, (was, now) in amounts.items() if was != now)
        return ", ".join(raised) or "unchanged"


class Recovery(NamedTuple):
    """What a recovery found and did."""

    remedies: list[Remedy]
    rerun: int = 0
    """How many failed jobs are ready again."""
    allocations: list[Allocation] | None = None
    """Those that were asked for, if the workflow was submitted again."""


def recover(
    store: Store,
    caller: Caller,
    settings: Settings,
    workflow_id: int,
    site: Site,
    policy: Policy,
    *,
    dry_run: bool = False,
    review: Callable[[list[Remedy]], None] = lambda remedies: None,
) -> Recovery:
    """Rerun the jobs that ran out of memory or time, and submit again what was on a cluster.

    `review` sees the remedies before any job changes, and may raise to prevent that.
    """
    if get_workflow(store, workflow_id).is_canceled:
        raise Conflict(f"workflow {workflow_id} is canceled; `torc rerun {workflow_id}` resumes it")
    allocations = Allocations(store, workflow_id)
    is_on_cluster = allocations.ledger.site is not None
    if is_on_cluster and not dry_run:
        scheduling.require_scheduler(site)
        scheduling.attach(store, settings, workflow_id, site)
        allocations.refresh(must_ask=True)
    remedies = remedies_for(store, workflow_id, policy)
    review(remedies)
    if dry_run:
        return Recovery(remedies)
    rerun = apply_remedies(store, caller, workflow_id, remedies, policy)
    if remedies and not rerun:
        raise TorcError("none of the failed jobs can be recovered")
    # With no failed job, there may still be some that a vanished allocation left behind.
    is_stalled = not (allocations.ledger.live or store.workflows.get(workflow_id).is_complete)
    if not (is_on_cluster and (rerun or is_stalled)):
        return Recovery(remedies, rerun)
    scheduling.spend_actions(store, workflow_id)
    return Recovery(remedies, rerun, launch(store, workflow_id, "all").allocations)


def remedies_for(store: Store, workflow_id: int, policy: Policy) -> list[Remedy]:
    """Find what would cure each failed job, unless its cluster has no room for the cure."""
    if not all(
        1 < factor <= 100 for factor in (policy.memory_multiplier, policy.runtime_multiplier)
    ):
        raise InvalidInput("a multiplier must be more than 1, and at most 100")
    remedies = list(_diagnose(store, workflow_id, policy))
    scaler = Scaler(store, workflow_id)
    if scaler.allocations.ledger.site is None:
        return remedies
    pools = scaler.planner(store.workflows.get(workflow_id)).pools
    for at, remedy in enumerate(remedies):
        try:
            if remedy.profile and not remedy.profile.labels:
                pools.of(remedy.profile.shape)
        except Unservable as error:
            remedies[at] = remedy._replace(profile=None, obstacle=str(error))
    return remedies


def apply_remedies(
    store: Store, caller: Caller, workflow_id: int, remedies: Sequence[Remedy], policy: Policy
) -> int:
    """Rerun the jobs with a remedy, and those that their failure canceled. Returns how many."""
    by_profile: dict[JobProfile, list[int]] = {}
    for remedy in remedies:
        if remedy.profile:
            by_profile.setdefault(remedy.profile, []).append(remedy.job.index)
    if not by_profile:
        return 0
    if policy.hook and any(remedy.cause == "unknown" for remedy in remedies):
        _run_hook(store, caller, workflow_id, policy.hook)
    known = {row.value.name for row in store.requirements.all(workflow_id)}
    needs = {profile.requirement for profile in by_profile if not profile.placement}
    added = [one for one in needs if one.name not in known and one != DEFAULT_REQUIREMENT]
    if added:
        store.requirements.add(workflow_id, added)
    for profile, indexes in by_profile.items():
        store.jobs.edit(workflow_id, indexes, _setting(profile))
    cured = [remedy.job.id for remedy in remedies if remedy.profile]
    # Forced, since jobs that did not fail may still be running.
    reset(store, caller, workflow_id, job_ids=cured, start=True, force=True)
    # The spec's actions were sized for the jobs as they were, so the scaler takes over.
    if read_ledger(store, workflow_id).site:
        scheduling.spend_actions(store, workflow_id)
        set_scope(store, workflow_id, "all")
    return len(cured)


def _diagnose(store: Store, workflow_id: int, policy: Policy) -> Iterator[Remedy]:
    config = store.workflows.get(workflow_id).settings.execution_config
    failed = list(store.jobs.states(workflow_id).indexes(FAILURES))
    latest = {result.index: result for result in store.results.read(workflow_id, failed)}
    for job in store.jobs.read(workflow_id, failed):
        result = latest.get(job.index)
        cause = failure_cause(result, config)
        if result and cause != "unknown":
            yield Remedy(job, cause, _with_more(job.profile, cause, result, policy))
        else:
            yield Remedy(job, cause, job.profile if policy.retry_unknown or policy.hook else None)


def _setting(profile: JobProfile) -> Edit:
    return Edit(profile=lambda _: profile)


def failure_cause(result: Result | None, config: ExecutionConfig) -> Cause:
    """Tell whether a failed attempt ran out of memory or of time."""
    if result is None:
        return "unknown"
    cause, code = result.measures.cause, result.measures.return_code
    # The kernel's own memory killer leaves nothing but the code.
    if cause == "memory" or (cause is None and code == config.oom_exit_code):
        return "memory"
    if cause in ("timeout", "end_time") or (cause is None and code == config.timeout_exit_code):
        return "time"
    return "unknown"


def _with_more(profile: JobProfile, cause: Cause, result: Result, policy: Policy) -> JobProfile:
    needs, measures = profile.requirement, result.measures
    declares_nothing = needs == DEFAULT_REQUIREMENT
    peak = measures.peak_memory_bytes or 0
    memory, runtime = float(needs.memory_bytes), float(needs.runtime_seconds)
    if declares_nothing:
        runtime = max(measures.exec_seconds * policy.runtime_multiplier, 3600)
    if cause == "memory":
        least = GIB if memory <= DEFAULT_REQUIREMENT.memory_bytes else 0
        memory = max(least, max(memory, peak) * policy.memory_multiplier)
        return replace(profile, requirement=_raised(needs, memory, runtime))
    timeout = profile.timeout_seconds
    if measures.cause == "timeout" and timeout:
        profile = replace(profile, timeout_seconds=timeout * policy.runtime_multiplier)
        if declares_nothing or runtime >= timeout * policy.runtime_multiplier:
            return profile
    if not declares_nothing:
        runtime = max(runtime, measures.exec_seconds) * policy.runtime_multiplier
    return replace(profile, requirement=_raised(needs, memory, runtime))


def _raised(needs: Requirement, memory: float, runtime: float) -> Requirement:
    size = min(math.ceil(memory / MIB) * MIB, MAX_MEMORY_BYTES)
    seconds = min(math.ceil(runtime), MAX_SECONDS)
    name = f"{needs.name.partition('+')[0]}+{format_memory(size)}+{seconds}s"
    return replace(needs, name=name, memory_bytes=size, runtime_seconds=seconds)


def _run_hook(store: Store, caller: Caller, workflow_id: int, hook: str) -> None:
    run_id = store.workflows.get(workflow_id).run_id
    identity = {"TORC_WORKFLOW_ID": str(workflow_id), "TORC_RUN_ID": str(run_id)}
    code = subprocess.call(
        f"{hook} {workflow_id}",
        shell=True,
        env=child_environment(store.endpoint) | identity,
        cwd=caller.folder,
        stdout=2,
    )
    if code:
        raise TorcError(f"the recovery hook exited with {code}, so no job was changed")
