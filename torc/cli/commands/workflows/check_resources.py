"""Defines the command `torc workflows check-resources`."""

from typing import Annotated

import typer

from torc.cli import context
from torc.cli.options import OptionalWorkflowId, pick_workflow
from torc.cli.render.output import say, show_json, show_list

_MOST_SHOWN = 20


def command(
    workflow_id: OptionalWorkflowId = None,
    run_id: Annotated[
        int | None, typer.Option("-r", "--run-id", help="Every attempt of this run.")
    ] = None,
    show_all: Annotated[
        bool, typer.Option("-a", "--all", help="List every job, not only those that used more.")
    ] = False,
    include_failed: Annotated[
        bool, typer.Option("--include-failed", help="List jobs that did not complete too.")
    ] = False,
    min_over_utilization: Annotated[
        float, typer.Option(metavar="PERCENT", min=0, help="List only a larger excess.")
    ] = 1,
) -> None:
    """Compare the CPUs, memory and time that each sweep asked for with the most that a job used.

    It shows the request that would fit, and then the jobs that used more than they asked for.

    Example:
        torc workflows check-resources 1
    """
    from torc.cli.render import costs
    from torc.services.costs.jobs import check_resources

    workflow_id = pick_workflow(workflow_id)
    report = check_resources(context.store(), workflow_id, run_id=run_id, all_jobs=show_all)
    groups = list(map(costs.group_record, report.groups))
    uses = [use for use in report.jobs if include_failed or not use.failure]
    compared = [pair for use in uses for pair in costs.comparisons(use)]
    violations = [record for percent, record in compared if percent > min_over_utilization]
    listed = [record for _, record in compared] if show_all else violations
    failures = [costs.failure_record(use) for use in uses if use.failure]
    if context.output_format() == "json":
        show_json(
            {
                "workflow_id": workflow_id,
                "run_id": run_id,
                "total_results": sum(group.results for group in report.groups),
                "sweeps": groups,
                "over_utilization_count": len(violations),
                "violations": listed,
                "failed_jobs_count": len(failures),
                "failed_jobs": failures,
            }
        )
        return
    show_list(groups, costs.GROUP_COLUMNS, empty="No job has a result yet.")
    if context.output_format() != "table":
        return
    if listed:
        say("\nEach job:" if show_all else "\nJobs that used more than they asked for:")
        show_list(listed if show_all else listed[:_MOST_SHOWN], costs.COMPARISON_COLUMNS)
        if not show_all and len(listed) > _MOST_SHOWN:
            say(f"and {len(listed) - _MOST_SHOWN:,} more, which `-f json` lists")
    if failures:
        say("\nJobs that did not complete:")
        show_list(failures, ["job_id", "job_name", "return_code", "likely_oom", "likely_timeout"])
