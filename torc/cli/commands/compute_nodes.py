"""List runners, with their labels, and take them out of service.

Example:
    torc compute-nodes list 1
"""

from collections.abc import Iterable
from typing import Annotated

import typer

from torc.cli import context
from torc.cli.options import NoPrompts, confirm
from torc.cli.render.listing import listing
from torc.cli.render.output import Record, show_record
from torc.cli.render.tables import Column
from torc.model.records import Runner
from torc.model.units import format_duration
from torc.services.broker import broker_time
from torc.services.fleet.runners import list_allocations
from torc.services.views import runner_record
from torc.util.text import counted

app = typer.Typer()

RunnerId = Annotated[int, typer.Argument(metavar="ID", help="The runner's id.")]

_COLUMNS = (
    "id",
    "hostname",
    Column("pid", "PID", is_minor=True),
    "status",
    "labels",
    Column("num_cpus", "CPUs"),
    Column("memory_gb", "Memory", lambda size: f"{round(size, 3):,g} GiB"),
    Column("num_gpus", "GPUs"),
    Column("running_jobs", "Running"),
    Column("compute_node_type", "Type", is_minor=True),
    Column("duration_seconds", "Duration", format_duration),
)


@app.command("list")
@listing(_COLUMNS, empty="No compute nodes found.")
def list_(
    workflow_id: Annotated[
        int | None, typer.Argument(metavar="[WF]", help="Without one: all active runners.")
    ] = None,
    scheduled_compute_node: Annotated[
        int | None, typer.Option(metavar="ID", help="Only in this allocation of the workflow.")
    ] = None,
    offset: Annotated[int, typer.Option("-o", "--offset", min=0, help="Skip this many.")] = 0,
    sort_by: Annotated[
        str | None, typer.Option("-s", "--sort-by", metavar="KEY", help="Sort by this JSON key.")
    ] = None,
    reverse_sort: Annotated[
        bool, typer.Option("-r", "--reverse-sort", help="Reverse the order.")
    ] = False,
) -> Iterable[Record]:
    """List the runners that served a workflow, and the daemons that could.

    Labels is empty for a runner that takes unlabeled jobs.

    Examples:
        torc compute-nodes list 1
        torc compute-nodes list
    """
    runners = context.client().runners(workflow_id)
    if scheduled_compute_node is not None:
        if workflow_id is None:
            raise typer.BadParameter("--scheduled-compute-node needs a workflow's id")
        allocations = list_allocations(context.store(), workflow_id)
        ids = {each.id for each in allocations if each.number == scheduled_compute_node} - {None}
        runners = [runner for runner in runners if runner.offer.allocation in ids]
    now = broker_time(context.store())
    return (runner_record(runner, now) for runner in runners)


@app.command()
def get(runner_id: RunnerId) -> None:
    """Show one runner.

    Example:
        torc compute-nodes get 2
    """
    _show(context.client().runner(runner_id))


@app.command()
def drain(runner_id: RunnerId) -> None:
    """Have a runner take no more jobs, and leave when its running ones have ended.

    Example:
        torc compute-nodes drain 2
    """
    runner = context.client().drain(runner_id)
    _show(runner, f"Runner {runner_id} leaves after {counted(runner.in_use.jobs, 'job')}")


@app.command()
def evict(runner_id: RunnerId, no_prompts: NoPrompts = False) -> None:
    """Vouch that a runner's machine is down, so that its jobs run elsewhere at once.

    If the jobs are in fact still executing, they will run twice at the same time.

    Example:
        torc compute-nodes evict 2
    """
    runner = context.client().runner(runner_id)
    jobs, silence = (
        counted(runner.in_use.jobs, "job"),
        broker_time(context.store()) - runner.seen_at,
    )
    confirm(
        f"Runner {runner_id} on {runner.offer.hostname} holds {jobs}, and was last heard "
        f"from {format_duration(silence)} ago. Is none of them executing?",
        no_prompts,
    )
    _show(context.client().evict(runner_id), f"Evicted runner {runner_id}, which held {jobs}")


def _show(runner: Runner, text: str | None = None) -> None:
    show_record(runner_record(runner, broker_time(context.store())), text)
