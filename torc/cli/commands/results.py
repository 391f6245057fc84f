"""Show the result of each attempt at a job.

Example:
    torc results list 1 --failed
"""

import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated, Literal

import typer

from torc.cli import context
from torc.cli.job_arguments import (
    look_up_jobs,
)
from torc.cli.options import (
    Limit,
    Offset,
    OptionalWorkflowId,
    ReverseSort,
    RowId,
    StatusFilter,
    pick_workflow,
)
from torc.cli.render.listing import Columns, Exclude, marking_flaky, without
from torc.cli.render.output import Record, say, show_list, show_record
from torc.cli.render.tables import Column, local_time
from torc.model.units import format_duration
from torc.services.checks import window
from torc.services.results.reading import JobResult
from torc.services.results.table import ResultTable
from torc.services.views import REQUESTED_KEYS, result_record
from torc.util.text import printable

app = typer.Typer()


def _took(minutes: float) -> str:
    return f"{minutes * 60:.2f}s" if minutes < 1 else format_duration(minutes * 60)


def _columns(all_runs: bool, include_logs: bool, own: Iterable[str]) -> Columns:
    return [
        "job_id",
        "job_name",
        Column("run_id", "Run", is_minor=not all_runs),
        Column("attempt_id", "Attempt", is_minor=not all_runs),
        "status",
        Column("return_code", "Code"),
        Column("cause", is_minor=True),
        Column("exec_time_minutes", "Took", _took),
        Column("peak_memory_bytes", "Peak Memory", lambda size: f"{size / 2**20:,.1f} MiB"),
        Column("peak_cpu_percent", "Peak CPU", "{:.0f}%".format, is_minor=True),
        Column("compute_node_id", "Runner", is_minor=True),
        Column("completion_time", "Ended", local_time, is_minor=True),
        Column("id", "Result ID", is_minor=True),
        *(["job_stdout", "job_stderr"] if include_logs else []),
        *(("flaky", *REQUESTED_KEYS) if context.output_format() == "csv" else ()),
        *(Column(name, printable(name)) for name in own),
    ]


@app.command("list")
def list_(
    workflow_id: OptionalWorkflowId = None,
    job: Annotated[
        str | None, typer.Option("-j", "--job-id", metavar="JOB", help="Only of this job or glob.")
    ] = None,
    run_id: Annotated[
        int | None, typer.Option("-r", "--run-id", help="Every attempt of this run.")
    ] = None,
    all_runs: Annotated[
        bool, typer.Option("--all-runs", help="Every attempt of every run.")
    ] = False,
    status: StatusFilter = None,
    return_code: Annotated[int | None, typer.Option(help="Only with this code.")] = None,
    failed: Annotated[bool, typer.Option("--failed", help="Only with a code but 0.")] = False,
    compute_node: Annotated[
        int | None, typer.Option(metavar="ID", help="Only from this runner.")
    ] = None,
    include_logs: Annotated[
        bool, typer.Option("--include-logs", help="Add the paths of the logs that exist.")
    ] = False,
    output_dir: Annotated[
        Path | None, typer.Option("-o", "--output-dir", help="Default: each runner's own.")
    ] = None,
    where: Annotated[
        list[str] | None,
        typer.Option(metavar="CONDITION", help="Only those that meet it, as in 'lr<0.1'. Repeat."),
    ] = None,
    limit: Limit = None,
    offset: Offset = 0,
    sort_by: Annotated[
        str | None, typer.Option(metavar="KEY", help="Sort by this JSON key, parameter or metric.")
    ] = None,
    reverse_sort: ReverseSort = False,
    exclude: Exclude = None,
    format: Annotated[
        Literal["table", "json", "csv", "junit"] | None,
        typer.Option("-f", "--format", help="How to print them. junit is XML for CI servers."),
    ] = None,
) -> None:
    """List each job's current result, with its parameters and metrics.

    Examples:
        torc results list 1 --failed
        torc results list 1 --job-id 5 --all-runs
        torc results list 1 --where 'lr<0.1' --sort-by loss --limit 5
        torc results list 1 -f junit
    """
    if format:
        context.set_flag("format", "json" if format == "junit" else format)
    sort_by = None if sort_by == "id" else sort_by
    is_selected = bool(where or sort_by)
    jobs = [] if job is None else look_up_jobs(job, workflow_id)
    workflow_id = jobs[0].workflow_id if jobs else pick_workflow(workflow_id)
    results: Iterable[JobResult] = context.client().results(
        workflow_id,
        job_id=[each.id for each in jobs] or None,
        all_runs=all_runs,
        run_id=run_id,
        status=status or (),
        return_code=return_code,
        failed=failed,
        runner_id=compute_node,
        offset=0 if is_selected else offset,
        limit=None if is_selected else limit,
        reverse=reverse_sort and not sort_by,
    )
    is_flat = context.output_format() != "json"
    table = ResultTable(results if is_selected or is_flat else ())
    if is_selected:
        table.keep(where or ())
        if sort_by:
            table.sort(sort_by, reverse=reverse_sort)
        results = list(window(table.results, offset, limit))
    elif is_flat:
        results = table.results
    if format == "junit":
        filters = (job, run_id, status, return_code, compute_node, limit)
        is_part = is_selected or all_runs or failed or offset or any(f is not None for f in filters)
        report = context.client().junit_report(workflow_id, results if is_part else None)
        sys.stdout.buffer.write(report)
        return
    records = _with_logs(results, output_dir) if include_logs else map(result_record, results)
    if is_flat and table.columns:
        pairs = zip(records, map(table.cells, results), strict=True)
        records = ({**record, **cells} for record, cells in pairs)
    columns = _columns(all_runs, include_logs, table.columns)
    show_list(marking_flaky(records), without(columns, exclude or []), empty="No results found.")


@app.command()
def get(result_id: RowId) -> None:
    """Show one result, with the end of its output if it did not succeed.

    Example:
        torc results get 50001
    """
    record = result_record(context.client().result(result_id))
    tail = record.pop("output_tail", None) if context.output_format() == "table" else None
    show_record(record)
    if tail:
        say(f"\n{tail}")


def _with_logs(results: Iterable[JobResult], output_dir: Path | None) -> Iterator[Record]:
    from torc.services.logs.paths import log_paths

    folders = str(output_dir) if output_dir else None, str(context.settings().output_dir)
    for result, stdout, stderr in log_paths(context.store(), results, *folders):
        yield result_record(result) | {"job_stdout": stdout, "job_stderr": stderr}
