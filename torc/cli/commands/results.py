"""Show what each attempt at a job came to.

Example:
    torc results list 1 --failed
"""

import os
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Annotated, Any

import typer

from torc.cli import context
from torc.cli.options import OptionalWorkflowId, RowId, StatusFilter, pick_workflow
from torc.cli.render.listing import WHOLE, Columns, Page, listing
from torc.cli.render.output import Record, say, show_record
from torc.cli.render.tables import Column, local_time
from torc.model.units import format_duration
from torc.services.jobs.results import JobResult
from torc.services.views import result_record

app = typer.Typer()


def _took(minutes: float) -> str:
    return f"{minutes * 60:.2f}s" if minutes < 1 else format_duration(minutes * 60)


def _columns(arguments: dict[str, Any]) -> Columns:
    return [
        "job_id",
        "job_name",
        Column("run_id", "Run", is_minor=not arguments["all_runs"]),
        Column("attempt_id", "Attempt", is_minor=not arguments["all_runs"]),
        "status",
        Column("return_code", "Code"),
        Column("cause", is_minor=True),
        Column("exec_time_minutes", "Took", _took),
        Column("peak_memory_bytes", "Peak Memory", lambda size: f"{size / 2**20:,.1f} MiB"),
        Column("peak_cpu_percent", "Peak CPU", "{:.0f}%".format, is_minor=True),
        Column("compute_node_id", "Runner", is_minor=True),
        Column("completion_time", "Ended", local_time, is_minor=True),
        Column("id", "Result ID", is_minor=True),
        *(["job_stdout", "job_stderr"] if arguments["include_logs"] else []),
    ]


@app.command("list")
@listing(_columns, empty="No results found.")
def list_(
    workflow_id: OptionalWorkflowId = None,
    job_id: Annotated[int | None, typer.Option("-j", "--job-id", help="Only this job's.")] = None,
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
    page: Page = WHOLE,
) -> Iterable[Record]:
    """List each job's current result.

    Examples:
        torc results list 1 --failed
        torc results list 1 --job-id 5 --all-runs
    """
    client = context.client()
    if workflow_id is None and job_id is not None:
        workflow_id = client.job(job_id).workflow_id
    results = client.results(
        pick_workflow(workflow_id),
        job_id=job_id,
        all_runs=all_runs,
        run_id=run_id,
        status=status or (),
        return_code=return_code,
        failed=failed,
        runner_id=compute_node,
        **page,
    )
    return _with_logs(results, output_dir) if include_logs else map(result_record, results)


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
    from torc.runner.logs.names import SUFFIXES, log_folder, log_name, log_stem

    @cache
    def name_in(root: str, workflow_id: int) -> str:
        return log_name(root, workflow_id, context.store().workflows.get(workflow_id).created_at)

    roots: dict[int, str] = {}
    for result in results:
        if result.runner_id not in roots:
            runners = context.store().runners.read([result.runner_id])
            own = runners[0].offer.output_dir if runners else context.settings().output_dir
            roots[result.runner_id] = str(output_dir or own)
        name = name_in(roots[result.runner_id], result.workflow_id)
        stem = log_stem(name, result.job_id, result.run_id, result.attempt_id)
        folders = (log_folder(result.workflow_id, result.job_id, large) for large in (False, True))
        bases = [os.path.join(roots[result.runner_id], folder, stem) for folder in folders]
        record = result_record(result)
        for key, *suffixes in zip(
            ("job_stdout", "job_stderr"), SUFFIXES["separate"], SUFFIXES["combined"], strict=True
        ):
            paths = (f"{base}{suffix}" for base in bases for suffix in suffixes)
            record[key] = next(filter(os.path.exists, paths), None)
        yield record
