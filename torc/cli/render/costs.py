"""Makes the records and tables that compare requests with use."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from torc.cli import context
from torc.cli.render.output import Record, say, show_json, show_list
from torc.cli.render.tables import Column
from torc.model.units import format_duration, format_memory, format_time_limit
from torc.services.costs.allocations import AllocationUse
from torc.services.costs.amounts import Amounts
from torc.services.costs.jobs import GroupUse, JobUse


def _measured_memory(size: float) -> str:
    return f"{size / 2**20:,.0f}m" if size < 2**30 else f"{size / 2**30:,.1f}g"


def _measured_time(seconds: float) -> str:
    return f"{seconds:.1f}s" if seconds < 60 else format_duration(seconds)


_Show = Callable[[Any], str]
_RESOURCES: dict[str, tuple[str, _Show, _Show]] = {
    "cpus": ("CPU", str, "{:.1f}".format),
    "memory_bytes": ("Memory", format_memory, _measured_memory),
    "seconds": ("Runtime", format_time_limit, _measured_time),
}
"""For each field of `Amounts`: its name, and how a request and a measurement of it are shown."""
_HOURS = "{:,.3f}".format
_PERCENT = "{:.0f}%".format

GROUP_COLUMNS: list[str | Column] = [
    Column("name", "Sweep or Job"),
    Column("requirement", is_minor=True),
    "results",
    Column("failed", is_minor=True),
    *(
        Column(f"{stage}_{field}", title, measured if stage == "used" else declared)
        for field, (name, declared, measured) in _RESOURCES.items()
        for stage, title in (("asked", name), ("used", "Used"), ("fitting", "Fits"))
    ),
    Column("core_hours", "Core-hours", _HOURS, is_minor=True),
    Column("cpu_busy_percent", "Busy", _PERCENT, is_minor=True),
]
COMPARISON_COLUMNS = [
    *("job_id", "job_name", "resource_type", "specified", "peak_used", "over_utilization")
]
_ALLOCATION_COLUMNS: list[str | Column] = [
    Column("scheduler_id", "Allocation"),
    *("status", "nodes", "cpus"),
    Column("seconds", "Time", _measured_time),
    Column("attempts", is_minor=True),
    Column("granted_core_hours", "Core-hours", _HOURS),
    Column("core_hours_in_jobs", "In Jobs", _HOURS),
    Column("percent_in_jobs", "Share", _PERCENT),
    Column("timed_by", is_minor=True),
]


def group_record(group: GroupUse) -> Record:
    """Make the record of one sweep's requests and use."""
    stages = {"asked": group.asked, "used": group.used, "fitting": group.fits}
    return {
        "name": group.name or "(other jobs)",
        "requirement": group.requirement,
        "results": group.results,
        "failed": group.failed,
        **{
            f"{stage}_{field}": getattr(amounts, field)
            for field in Amounts._fields
            for stage, amounts in stages.items()
        },
        "core_hours": group.core_seconds / 3600,
        "cpu_busy_percent": _percent(group.cpu_seconds, group.core_seconds),
    }


def comparisons(use: JobUse) -> Iterator[tuple[float, Record]]:
    """Yield, for each amount that an attempt declared, its excess in percent and its record."""
    for field, percent in use.excess().items():
        name, declared, measured = _RESOURCES[field]
        yield (
            percent,
            {
                "job_id": use.job.id,
                "job_name": use.job.name,
                "resource_type": name,
                "specified": declared(getattr(use.asked, field)),
                "peak_used": measured(getattr(use.used, field)),
                "over_utilization": f"{percent:+.1f}%",
            },
        )


def failure_record(use: JobUse) -> Record:
    """Make the record of an attempt that did not complete."""
    measures = use.result.measures
    return {
        "job_id": use.job.id,
        "job_name": use.job.name,
        "return_code": measures.return_code,
        "exec_time_minutes": measures.exec_seconds / 60,
        "peak_memory_bytes": measures.peak_memory_bytes,
        "likely_oom": use.failure == "memory",
        "likely_timeout": use.failure == "time",
    }


def show_allocation_usage(workflow_id: int, uses: Sequence[AllocationUse]) -> None:
    """Print each allocation's core-hours, and their totals."""
    rows = [
        {
            "scheduler_id": use.id,
            "status": "active" if use.is_live else "ended",
            "nodes": use.nodes,
            "cpus": use.cpus,
            "seconds": use.seconds,
            "attempts": use.attempts,
            **_core_hours([use]),
            "timed_by": "scheduler" if use.is_from_scheduler else "runners",
        }
        for use in uses
    ]
    totals = _core_hours(uses)
    if context.output_format() == "json":
        node_hours = sum(use.nodes * use.seconds for use in uses) / 3600
        show_json({"workflow_id": workflow_id, "node_hours": node_hours, **totals, "items": rows})
        return
    show_list(rows, _ALLOCATION_COLUMNS, empty="No allocation of this workflow has started.")
    if totals["percent_in_jobs"] is not None and context.output_format() == "table":
        granted, in_jobs, percent = totals.values()
        say(
            f"\nJobs had {_HOURS(in_jobs)} of the {_HOURS(granted)} core-hours that were granted "
            f"({_PERCENT(percent)}).\n`torc workflows check-resources {workflow_id}` shows how "
            "much of that they used, and the requests that would fit."
        )


def _core_hours(uses: Sequence[AllocationUse]) -> Record:
    granted = sum(use.core_seconds for use in uses)
    in_jobs = sum(use.core_seconds_in_jobs for use in uses)
    return {
        "granted_core_hours": granted / 3600,
        "core_hours_in_jobs": in_jobs / 3600,
        "percent_in_jobs": _percent(in_jobs, granted),
    }


def _percent(part: float | None, whole: float) -> float | None:
    return None if part is None or not whole else part / whole * 100
