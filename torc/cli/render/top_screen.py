"""Lays out the screen of `torc top` for a terminal of any size."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from rich.cells import cell_len
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from torc.cli.render.tables import shortened
from torc.model.records import Runner
from torc.model.resources import GIB, MIB
from torc.model.states import FAILURES, JobStatus
from torc.model.units import format_duration
from torc.services.explain import Reason
from torc.services.fleet.routing import Failure, Route
from torc.services.fleet.snapshot import Progress, Snapshot
from torc.util.text import counted, printable

_BAR_CELLS = 12
_NAME_CELLS = 20
_STATE_CELLS = 56
"""The last column says what is wrong, so optional ones give way until it has this many."""

Cell = str | tuple[str, str]
"""Text, or text and its style."""


class _Section(NamedTuple):
    """One table of the screen, with the text that it shows when it has no rows."""

    headings: Sequence[str]
    """A narrow terminal leaves out those that end in `?`. The last column takes what is left."""
    rows: list[list[Cell]]
    empty: str


def render(snapshot: Snapshot, width: int, height: int | None) -> RenderableType:
    """Lay out a snapshot in so many cells, or without a limit on rows if `height` is None."""
    sections = [
        _Section(
            ("WORKFLOW", "NAME", "PROGRESS?", "DONE", "RUN?", "READY?", "FAIL", "STATE"),
            list(map(_workflow_row, snapshot.workflows)),
            "No workflows. `torc create SPEC` makes one.",
        ),
        _Section(
            ("LABELS", "READY", "OLDEST?", "RUNNERS?", "STATE"),
            list(map(_route_row, snapshot.routes)),
            "No job is waiting.",
        ),
        _Section(
            ("RUNNER", "HOST", "LABELS", "JOBS", "CPUS?", "MEMORY?", "GPUS?", "STATE"),
            list(map(_runner_row, snapshot.runners)),
            "No runner is active.",
        ),
        _Section(
            ("FAILED JOB", "NAME", "EXIT", "AGO?", "LAST OUTPUT"),
            [_failure_row(failure, snapshot.time) for failure in snapshot.failures],
            "No failures.",
        ),
    ]
    running = sum(runner.in_use.jobs for runner in snapshot.runners)
    summary = (
        f"torc {snapshot.namespace}: {counted(snapshot.open_workflows, 'open workflow')}, "
        f"{counted(len(snapshot.runners), 'runner')}, {running:,} running, "
        f"{sum(route.ready for route in snapshot.routes):,} ready"
    )
    parts: list[RenderableType] = [Text(summary, style="bold", no_wrap=True), Text()]
    most = _rows_that_fit(sections, height)
    for section in sections:
        hidden = len(section.rows) - most
        gap = Text(f"… and {hidden:,} more" if hidden > 0 else "", style="dim")
        parts += [_table(section, width, most), gap]
    return Group(*parts)


def _gist(reason: Reason) -> str:
    """Without the opening, which only repeats the row's other columns."""
    return re.sub(r"^Workflow \d+ (is )?|^[\d,]+ jobs? .*?ready, but ", "", reason.text).rstrip(".")


def _workflow_row(workflow: Progress) -> list[Cell]:
    counts, reason = workflow.jobs_by_status, workflow.reason
    done, total = counts[JobStatus.COMPLETED], sum(counts.values())
    failed = sum(counts[status] for status in FAILURES)
    filled = _BAR_CELLS * done // total if total else _BAR_CELLS
    state = _gist(reason)
    if workflow.seconds_left:
        state = f"about {format_duration(max(workflow.seconds_left, 1))} left"
    return [
        str(workflow.id),
        workflow.name,
        ("█" * filled + "░" * (_BAR_CELLS - filled), "green"),
        f"{done:,}/{total:,}",
        f"{counts[JobStatus.RUNNING]:,}",
        f"{counts[JobStatus.READY]:,}",
        (f"{failed:,}", "red" if failed else ""),
        (state, "yellow" if reason.is_stuck else ""),
    ]


def _route_row(route: Route) -> list[Cell]:
    cause = "; ".join(dict.fromkeys(map(_gist, route.reasons)))
    return [
        ",".join(route.labels) or "(none)",
        f"{route.ready:,}",
        format_duration(route.oldest_seconds) if route.ready else "",
        f"{len(route.runner_ids):,}",
        (f"{route.stranded:,} stranded: {cause}", "bold red") if route.stranded else cause,
    ]


def _runner_row(runner: Runner) -> list[Cell]:
    has, uses = runner.offer.capacity.pooled, runner.in_use
    memory = f"/{has.memory_mib * MIB / GIB:.1f}" if has.memory_mib else ""
    return [
        str(runner.id),
        runner.offer.hostname,
        ",".join(runner.offer.labels),
        _share(uses.jobs, has.max_parallel_jobs),
        _share(uses.num_cpus, has.num_cpus),
        f"{uses.memory_mib * MIB / GIB:.1f}{memory}g",
        _share(uses.num_gpus, has.num_gpus) if has.num_gpus else "",
        (runner.note, "red") if runner.note else runner.activity,
    ]


def _share(used: int, total: int | None) -> str:
    return f"{used}/{total}" if total else str(used)


def _failure_row(failure: Failure, now: float) -> list[Cell]:
    job, result = failure.job, failure.result
    lines = (result.measures.tail or "").splitlines()
    ago = format_duration(now - result.finished_at)
    last = lines[-1] if lines else result.measures.cause or ""
    return [str(job.id), job.name, (str(result.measures.return_code), "red"), ago, last]


def _rows_that_fit(sections: list[_Section], height: int | None) -> int:
    """The most lines that a section may have under its heading."""
    most = max(len(section.rows) for section in sections)
    if height is None:
        return most
    room, most = height - 2 - 2 * len(sections), min(most, height)
    while most > 1 and sum(min(len(section.rows), most) for section in sections) > room:
        most -= 1
    return most


def _table(section: _Section, width: int, most: int) -> RenderableType:
    if not section.rows:
        return Text(section.empty, style="dim")
    rows = [
        [(cell, "") if isinstance(cell, str) else cell for cell in row]
        for row in section.rows[:most]
    ]
    widths = _widths(section.headings, rows, width)
    kept = list(widths)
    table = Table(box=None, pad_edge=False, expand=True, header_style="bold dim")
    for at in kept:
        is_last = at == kept[-1]
        table.add_column(
            section.headings[at].rstrip("?"),
            no_wrap=True,
            ratio=1 if is_last else None,
            max_width=None if is_last else widths[at],
        )
    for row in rows:
        cells = []
        for at in kept:
            text, is_name = printable(row[at][0]), section.headings[at] == "NAME"
            text = shortened(text, widths[at], in_middle=True) if is_name else text
            cells.append(Text(text, style=row[at][1]))
        table.add_row(*cells)
    return table


def _widths(
    headings: Sequence[str], rows: list[list[tuple[str, str]]], width: int
) -> dict[int, int]:
    """Of the columns that stay, by their place."""
    longest = [
        max(len(heading.rstrip("?")), *(cell_len(printable(row[at][0])) for row in rows))
        for at, heading in enumerate(headings)
    ]
    widths = {at: min(cells, max(width // 5, 10)) for at, cells in enumerate(longest)}
    widths[len(headings) - 1] = min(longest[-1], _STATE_CELLS)

    def spare() -> int:
        return width - sum(widths.values()) - 2 * (len(widths) - 1)

    optional = (at for at, heading in enumerate(headings) if heading.endswith("?"))
    for at in sorted(optional, key=lambda at: -widths[at]):
        if spare() < sum(max(0, min(longest[n], _NAME_CELLS) - widths[n]) for n in widths):
            del widths[at]
    for at in widths:
        widths[at] = min(longest[at], widths[at] + max(spare(), 0))
    return widths
