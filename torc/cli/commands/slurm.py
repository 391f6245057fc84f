"""Plan Slurm schedulers for a spec or a workflow, and ask for nodes by hand.

Example:
    torc slurm generate spec.yaml --account chip -o planned.yaml
"""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import msgspec
import typer
from msgspec.structs import replace

from torc.cli import cluster_options as shared
from torc.cli import context
from torc.cli.options import DryRun, OptionalWorkflowId, WorkflowId, pick_workflow
from torc.cli.render.listing import listing
from torc.cli.render.output import Record, note, show_list, warn
from torc.model.errors import Conflict, InvalidInput
from torc.model.units import format_walltime

if TYPE_CHECKING:
    from torc.autoscale.planning.planner import Planner
    from torc.autoscale.planning.stages import Proposal
    from torc.model.workflow import SlurmScheduler, WorkflowSettings
    from torc.schedulers.request import Site

app = typer.Typer()

SingleAllocation = Annotated[
    bool, typer.Option("--single-allocation", help="One allocation of N nodes, not N of one.")
]
GroupBy = Annotated[
    Literal["partition", "resource-requirements"], typer.Option(help="What shares a scheduler.")
]
WalltimeStrategy = Annotated[
    Literal["max-job-runtime", "max-partition-time"],
    typer.Option(help="Short allocations side by side, or fewer long ones."),
]
WalltimeMultiplier = Annotated[
    float,
    typer.Option(min=1, max=1000, help="Walltime over the longest runtime."),
]

_COLUMNS = ["name", "account", "partition", "nodes", "walltime", "mem", "gres"]


@app.command()
def generate(
    spec: Annotated[str, typer.Argument(metavar="SPEC", help="A spec file, or `-` for stdin.")],
    account: shared.Account = None,
    profile: shared.Profile = None,
    output: Annotated[
        Path | None, typer.Option("-o", "--output", help="A .yaml or .json file. Default: stdout.")
    ] = None,
    single_allocation: SingleAllocation = False,
    group_by: GroupBy = "partition",
    walltime_strategy: WalltimeStrategy = "max-job-runtime",
    walltime_multiplier: WalltimeMultiplier = 1.5,
    no_actions: Annotated[bool, typer.Option("--no-actions", help="Add schedulers only.")] = False,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace the schedulers that the spec has.")
    ] = False,
    dry_run: DryRun = False,
) -> None:
    """Print a spec with the schedulers and actions that its jobs need.

    Example:
        torc slurm generate spec.yaml --account chip | torc submit -
    """
    from torc.autoscale.planning import stages
    from torc.cli.cluster_run import site_of
    from torc.cli.creating import load
    from torc.spec.dump import dump_spec

    if output and output.suffix.lower() not in (".yaml", ".yml", ".json", ".json5"):
        raise InvalidInput(f"{output}: a planned spec is written as .yaml or .json")
    loaded = load(spec, skip_checks=True)
    graph = loaded.graph
    if loaded.is_task_file:
        raise InvalidInput(
            "a task file has no schedulers; `torc submit` runs it in pools of workers"
        )
    if graph.schedulers and not overwrite:
        raise Conflict("the spec has slurm_schedulers already; --overwrite replaces them")
    if any(one.tag for one in graph.jobs.profiles):
        warn("tagged jobs are left out: `torc submit` gives them pools of workers")
    site = _chosen(site_of(None, "slurm"), account, profile)
    planner = _planner(site, graph.settings, graph.schedulers, walltime_multiplier)
    sizing = stages.Sizing(
        group_by != "partition", walltime_strategy == "max-partition-time", single_allocation
    )
    proposals = list(
        stages.proposals(stages.stages_of(graph.jobs, planner, sizing), planner, sizing)
    )
    if dry_run:
        _show(proposals)
        return
    tree = stages.planned_spec(loaded.tree, proposals, None if no_actions else graph.jobs.names)
    is_json = (
        ".json" in output.suffix.lower()
        if output
        else context.output_format() == "json" or "json" in loaded.format
    )
    text = dump_spec(tree, "json" if is_json else "yaml")
    if output:
        output.write_text(text, encoding="utf-8")
        note(f"Wrote {output}")
    else:
        sys.stdout.buffer.write(text.encode())


@app.command()
def regenerate(
    workflow_id: WorkflowId,
    account: shared.Account = None,
    profile: shared.Profile = None,
    single_allocation: SingleAllocation = False,
    group_by: GroupBy = "partition",
    walltime_strategy: WalltimeStrategy = "max-job-runtime",
    walltime_multiplier: WalltimeMultiplier = 1.5,
    partition: shared.Partition = None,
    walltime: shared.Walltime = None,
    submit: Annotated[
        bool, typer.Option("--submit", help="Also ask for the nodes of the jobs that are ready.")
    ] = False,
    output_dir: shared.OutputDir = None,
    dry_run: DryRun = False,
    poll_interval: shared.RunnerPoll = None,
) -> None:
    """Add schedulers to a workflow for the jobs that have yet to run.

    Example:
        torc slurm regenerate 7 --submit
    """
    from torc.autoscale import scheduling
    from torc.autoscale.planning import stages
    from torc.autoscale.scaler import Scaler
    from torc.cli import cluster_run
    from torc.services.clusters import submission

    store = context.store()
    site = cluster_run.site_of(workflow_id, "slurm", output_dir=output_dir)
    stored = [row.value for row in store.schedulers.all(workflow_id)]
    choice = cluster_run.site_of(workflow_id, "slurm", partition=partition, walltime=walltime)
    settings = store.workflows.get(workflow_id).settings
    planner = _planner(_chosen(choice, account, profile), settings, stored, walltime_multiplier)
    sizing = stages.Sizing(
        group_by != "partition", walltime_strategy == "max-partition-time", single_allocation
    )
    left = stages.stages_left(store, workflow_id, planner, sizing)
    proposals = list(stages.proposals(left, planner, sizing, [one.name for one in stored]))
    if not dry_run:
        if submit:
            cluster_run.hand_over(workflow_id, _chosen(site, account, profile), refuses=False)
        if proposals:
            store.schedulers.add(workflow_id, [one.scheduler for one in proposals])
    _show(proposals)
    if submit and not dry_run:
        scheduling.spend_actions(store, workflow_id)
        scaler = Scaler(store, workflow_id)
        for one in proposals:
            if not one.stage.after:
                scheduling.schedule_nodes(store, scaler, one.action, one.scheduler.name)
        submission.set_scope(store, workflow_id, "all")


@app.command()
def schedule_nodes(
    workflow_id: OptionalWorkflowId = None,
    num_hpc_jobs: Annotated[
        int, typer.Option("-n", "--num-hpc-jobs", min=1, max=10_000, help="How many allocations.")
    ] = 1,
    scheduler_config_id: Annotated[
        int | None, typer.Option(help="From `torc slurm list`. Needed if there are several.")
    ] = None,
    job_prefix: Annotated[
        str, typer.Option("-j", "--job-prefix", help="For Slurm's job names.")
    ] = "",
    max_parallel_jobs: shared.MaxParallelJobs = None,
    output: Annotated[
        Path | None, typer.Option("-o", "--output", help="The folder for logs.")
    ] = None,
    start_one_worker_per_node: Annotated[
        bool, typer.Option("--start-one-worker-per-node", help="Not one for the allocation.")
    ] = False,
    suppress_actions: Annotated[
        bool, typer.Option("--suppress-actions", help="Keep schedule_nodes actions from firing.")
    ] = False,
    dry_run: DryRun = False,
    poll_interval: shared.RunnerPoll = None,
    keep_submission_scripts: Annotated[
        bool, typer.Option("--keep-submission-scripts", hidden=True)
    ] = False,
) -> None:
    """Ask for allocations of one of a workflow's schedulers.

    Example:
        torc slurm schedule-nodes 7 -n 4
    """
    import secrets

    from torc.autoscale import scheduling
    from torc.autoscale.allocations.ledger import read_ledger
    from torc.autoscale.scaler import Scaler
    from torc.cli import cluster_run
    from torc.model.workflow import Action
    from torc.services.clusters import submission

    store, workflow_id = context.store(), pick_workflow(workflow_id)
    site = cluster_run.site_of(workflow_id, "slurm", output_dir=output)
    rows = [
        row for row in store.schedulers.all(workflow_id) if scheduler_config_id in (None, row.id)
    ]
    if len(rows) != 1:
        raise InvalidInput(
            f"choose a scheduler of `torc slurm list {workflow_id}` with --scheduler-config-id; "
            f"`torc slurm regenerate {workflow_id}` adds some"
        )
    action = Action(
        "on_workflow_start",
        "schedule_nodes",
        scheduler=rows[0].value.name,
        num_allocations=num_hpc_jobs,
        start_one_worker_per_node=start_one_worker_per_node,
        max_parallel_jobs=max_parallel_jobs,
    )
    if dry_run:
        from torc.cli.render.cluster_preview import show_action

        show_action(workflow_id, site, action)
        return
    cluster_run.hand_over(workflow_id, site, refuses=False)
    ledger = read_ledger(store, workflow_id)
    if ledger.placements and ledger.scope == "none":
        submission.set_scope(store, workflow_id, "tagged")
    if suppress_actions:
        scheduling.spend_actions(store, workflow_id)
    origin = f"schedule-nodes ({secrets.token_hex(4)})"
    scaler = Scaler(store, workflow_id)
    submitted = scheduling.schedule_nodes(store, scaler, action, origin, job_prefix)
    cluster_run.show_submitted(workflow_id, submitted)


@app.command("list")
@listing(["id", *_COLUMNS, "qos"], empty="The workflow has no schedulers.")
def list_schedulers(workflow_id: OptionalWorkflowId = None) -> list[Record]:
    """List a workflow's schedulers.

    Example:
        torc slurm list 7
    """
    store = context.store()
    workflow_id = store.workflows.get(pick_workflow(workflow_id)).id
    return [
        {
            "id": row.id,
            "workflow_id": workflow_id,
            "walltime": format_walltime(row.value.walltime_seconds),
        }
        | msgspec.structs.asdict(row.value)
        for row in store.schedulers.all(workflow_id)
    ]


def _chosen(site: "Site", account: str | None, profile: str | None) -> "Site":
    slurm = replace(site.runner.slurm, project=account or site.runner.slurm.project)
    hpc = replace(site.hpc, profile=profile or site.hpc.profile)
    return replace(site, runner=replace(site.runner, slurm=slurm), hpc=hpc)


def _planner(
    site: "Site", workflow: "WorkflowSettings", old: "list[SlurmScheduler]", slack: float
) -> "Planner":
    """Plans from partitions alone. The `old` schedulers give only their account."""
    from torc.autoscale.planning.planner import Planner
    from torc.autoscale.planning.pools import Pools

    account = Pools(site, workflow, old).account
    if not account:
        raise InvalidInput(
            "a scheduler needs an account: give --account, or set hpc.default_account"
        )
    return Planner(Pools(_chosen(site, account, None), workflow), slack)


def _show(proposals: "list[Proposal]") -> None:
    rows = (
        one.scheduler_entry()
        | {"num_allocations": one.action.num_allocations, "jobs": one.stage.backlog.total()}
        for one in proposals
    )
    show_list(rows, [*_COLUMNS, "num_allocations", "jobs"], empty="No job needs a scheduler.")
