"""Plans `slurm_schedulers` for a spec or a workflow, and asks for their nodes by hand."""

import secrets
from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from torc.autoscale import scheduling
from torc.autoscale.allocations.ledger import read_ledger
from torc.autoscale.planning import stages
from torc.autoscale.planning.planner import Planner
from torc.autoscale.planning.pools import Pools
from torc.autoscale.planning.sizing import SLACK
from torc.autoscale.planning.stages import Proposal, Sizing
from torc.autoscale.scaler import Scaler
from torc.model.errors import InvalidInput
from torc.model.graph import JobGraph
from torc.model.workflow import Action, SlurmScheduler, WorkflowSettings
from torc.schedulers.request import Site
from torc.services.caller import Caller
from torc.services.clusters import submission
from torc.services.workflows.lifecycle import get_workflow
from torc.settings import Settings
from torc.store import Store


class PlanOptions(NamedTuple):
    """How schedulers are planned."""

    sizing: Sizing
    slack: float = SLACK
    """An allocation's walltime over its longest job's runtime."""
    account: str | None = None
    profile: str | None = None


def list_schedulers(store: Store, workflow_id: int) -> dict[int, SlurmScheduler]:
    """Return a workflow's schedulers, by id."""
    return {row.id: row.value for row in store.schedulers.all(get_workflow(store, workflow_id).id)}


def generate(graph: JobGraph, site: Site, options: PlanOptions) -> list[Proposal]:
    """Propose a scheduler and an action for each stage of a graph."""
    planner = _planner(site, graph.settings, graph.schedulers, options)
    planned = stages.stages_of(graph.jobs, planner, options.sizing)
    return list(stages.proposals(planned, planner, options.sizing))


def regenerate(store: Store, workflow_id: int, site: Site, options: PlanOptions) -> list[Proposal]:
    """Propose schedulers for those of a stored workflow's jobs that have yet to run."""
    stored = list(list_schedulers(store, workflow_id).values())
    planner = _planner(site, store.workflows.get(workflow_id).settings, stored, options)
    left = stages.stages_left(store, workflow_id, planner, options.sizing)
    return list(stages.proposals(left, planner, options.sizing, [one.name for one in stored]))


def add_schedulers(store: Store, workflow_id: int, proposals: Sequence[Proposal]) -> None:
    """Add proposed schedulers to a workflow."""
    if proposals:
        store.schedulers.add(workflow_id, [one.scheduler for one in proposals])


def submit_proposals(
    store: Store,
    caller: Caller,
    settings: Settings,
    workflow_id: int,
    site: Site,
    proposals: Sequence[Proposal],
) -> None:
    """Add proposed schedulers, and ask for the nodes of those whose jobs are ready."""
    submission.hand_over(store, caller, settings, workflow_id, site, refuses=False)
    add_schedulers(store, workflow_id, proposals)
    scheduling.spend_actions(store, workflow_id)
    scaler = Scaler(store, workflow_id)
    for one in proposals:
        if not one.stage.after:
            scheduling.schedule_nodes(store, scaler, one.action, one.scheduler.name)
    submission.set_scope(store, workflow_id, "all")


def schedule_nodes(
    store: Store,
    caller: Caller,
    settings: Settings,
    workflow_id: int,
    site: Site,
    action: Action,
    *,
    job_prefix: str = "",
    suppress_actions: bool = False,
) -> submission.Submitted:
    """Ask for the allocations of an action that is not the workflow's own."""
    submission.hand_over(store, caller, settings, workflow_id, site, refuses=False)
    ledger = read_ledger(store, workflow_id)
    if ledger.placements and ledger.scope == "none":
        submission.set_scope(store, workflow_id, "tagged")
    if suppress_actions:
        scheduling.spend_actions(store, workflow_id)
    origin, scaler = f"schedule-nodes ({secrets.token_hex(4)})", Scaler(store, workflow_id)
    allocations = scheduling.schedule_nodes(store, scaler, action, origin, job_prefix)
    return submission.outcome(store, workflow_id, allocations)


def charged_to(site: Site, account: str | None, profile: str | None = None) -> Site:
    """Return a site with another account or HPC profile, where one is given."""
    section = getattr(site.runner, site.kind)
    section = replace(section, project=account or section.project)
    hpc = replace(site.hpc, profile=profile or site.hpc.profile)
    return replace(site, runner=replace(site.runner, **{site.kind: section}), hpc=hpc)


def _planner(
    site: Site, workflow: WorkflowSettings, old: Sequence[SlurmScheduler], options: PlanOptions
) -> Planner:
    """Plan from partitions alone. The `old` schedulers give only their account."""
    site = charged_to(site, options.account, options.profile)
    account = Pools(site, workflow, old).account
    if not account:
        raise InvalidInput(
            "a scheduler needs an account: give --account, or set hpc.default_account"
        )
    return Planner(Pools(charged_to(site, account), workflow), options.slack)
