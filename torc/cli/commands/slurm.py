"""Plan Slurm schedulers for a spec or a workflow, and ask for nodes by hand.

Example:
    torc slurm generate spec.yaml --account chip -o planned.yaml
"""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import msgspec
import typer

from torc.cli import cluster_options as shared
from torc.cli import context
from torc.cli.options import DryRun, OptionalWorkflowId, WorkflowId, pick_workflow
from torc.cli.render.listing import listing
from torc.cli.render.output import Record, note, show_list, warn
from torc.model.errors import Conflict, InvalidInput
from torc.model.units import format_walltime
from torc.util.replacing import write_private

if TYPE_CHECKING:
    from torc.autoscale.planning.stages import Proposal
    from torc.services.clusters.spec_schedulers import PlanOptions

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

_SLURM = "slurm"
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
    from torc.autoscale.planning.stages import planned_spec
    from torc.cli.cluster_run import site_of
    from torc.cli.creating import load
    from torc.services.clusters import spec_schedulers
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
    options = _options(
        group_by, walltime_strategy, single_allocation, walltime_multiplier, account, profile
    )
    proposals = spec_schedulers.generate(graph, site_of(None, _SLURM), options)
    if dry_run:
        _show(proposals)
        return
    tree = planned_spec(loaded.tree, proposals, None if no_actions else graph.jobs.names)
    is_json = (
        ".json" in output.suffix.lower()
        if output
        else context.output_format() == "json" or "json" in loaded.format
    )
    text = dump_spec(tree, "json" if is_json else "yaml")
    if output:
        write_private(output.resolve(), text.encode())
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
    from torc.cli.cluster_run import site_of
    from torc.services.clusters import spec_schedulers

    store = context.store()
    options = _options(
        group_by, walltime_strategy, single_allocation, walltime_multiplier, account, profile
    )
    planned_for = site_of(workflow_id, _SLURM, partition=partition, walltime=walltime)
    proposals = spec_schedulers.regenerate(store, workflow_id, planned_for, options)
    _show(proposals)
    if dry_run:
        return
    if submit:
        site = site_of(workflow_id, _SLURM, output_dir=output_dir)
        site = spec_schedulers.charged_to(site, account, profile)
        spec_schedulers.submit_proposals(
            store, context.caller(), context.settings(), workflow_id, site, proposals
        )
    else:
        spec_schedulers.add_schedulers(store, workflow_id, proposals)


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
    from torc.cli import cluster_run
    from torc.model.workflow import Action
    from torc.services.clusters import spec_schedulers

    store, settings, workflow_id = context.store(), context.settings(), pick_workflow(workflow_id)
    site = cluster_run.site_of(workflow_id, _SLURM, output_dir=output)
    schedulers = spec_schedulers.list_schedulers(store, workflow_id)
    names = [one.name for id, one in schedulers.items() if scheduler_config_id in (None, id)]
    if len(names) != 1:
        raise InvalidInput(
            f"choose a scheduler of `torc slurm list {workflow_id}` with --scheduler-config-id; "
            f"`torc slurm regenerate {workflow_id}` adds some"
        )
    action = Action(
        "on_workflow_start",
        "schedule_nodes",
        scheduler=names[0],
        num_allocations=num_hpc_jobs,
        start_one_worker_per_node=start_one_worker_per_node,
        max_parallel_jobs=max_parallel_jobs,
    )
    if dry_run:
        from torc.cli.render.cluster_preview import show_plan
        from torc.services.clusters.preview import preview_action

        show_plan(site.kind, preview_action(store, settings, workflow_id, site, action))
        return
    submitted = spec_schedulers.schedule_nodes(
        *(store, context.caller(), settings, workflow_id, site, action),
        job_prefix=job_prefix,
        suppress_actions=suppress_actions,
    )
    cluster_run.show_submitted(submitted)


@app.command("list")
@listing(["id", *_COLUMNS, "qos"], empty="The workflow has no schedulers.")
def list_schedulers(workflow_id: OptionalWorkflowId = None) -> list[Record]:
    """List a workflow's schedulers.

    Example:
        torc slurm list 7
    """
    from torc.services.clusters import spec_schedulers

    workflow_id = pick_workflow(workflow_id)
    return [
        {"id": id, "workflow_id": workflow_id, "walltime": format_walltime(one.walltime_seconds)}
        | msgspec.structs.asdict(one)
        for id, one in spec_schedulers.list_schedulers(context.store(), workflow_id).items()
    ]


@app.command()
def usage(workflow_id: OptionalWorkflowId = None) -> None:
    """Compare the core-hours that each allocation was granted with those that its jobs had.

    It covers every run of the workflow, on Slurm or on any other scheduler.

    Example:
        torc slurm usage 7
    """
    from torc.cli.render.costs import show_allocation_usage
    from torc.services.costs.allocations import allocation_usage

    workflow_id = pick_workflow(workflow_id)
    show_allocation_usage(workflow_id, allocation_usage(context.store(), workflow_id))


def _options(
    group_by: str,
    walltime_strategy: str,
    single_allocation: bool,
    walltime_multiplier: float,
    account: str | None,
    profile: str | None,
) -> "PlanOptions":
    from torc.autoscale.planning.stages import Sizing
    from torc.services.clusters.spec_schedulers import PlanOptions

    is_longest = walltime_strategy == "max-partition-time"
    sizing = Sizing(group_by != "partition", is_longest, single_allocation)
    return PlanOptions(sizing, walltime_multiplier, account, profile)


def _show(proposals: "list[Proposal]") -> None:
    rows = (
        one.scheduler_entry()
        | {"num_allocations": one.action.num_allocations, "jobs": one.stage.backlog.total()}
        for one in proposals
    )
    show_list(rows, [*_COLUMNS, "num_allocations", "jobs"], empty="No job needs a scheduler.")
