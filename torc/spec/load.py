"""Loads a spec or a task file, from a path or from data."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from torc.model.graph import JobGraph
from torc.model.workflow import ResourceMonitor, SpecFile, TaskRun, WorkflowSettings
from torc.parsing.errors import SpecError
from torc.parsing.files import line_with, noting_digests
from torc.spec.build import Built, build_graph
from torc.spec.formats import Document, read_document
from torc.util.garbage import no_collection

_MOST_WARNINGS = 20


class ChecksFailed(SpecError):
    """The spec is sound, but fails a check that `--skip-checks` skips."""

    loaded: "LoadedSpec"


@dataclass
class LoadedSpec:
    """A spec's checked graph, with its warnings and the data that it was made from."""

    graph: JobGraph
    warnings: list[str]
    tree: Any = field(repr=False)
    """The data as written, before variables and expansion."""
    format: str
    is_task_file: bool
    _built: Built = field(repr=False)

    def entry_of(self, job: int) -> int:
        """The position in the spec's `jobs` of the entry that made a job."""
        return self._built.entry_of(job)

    @cached_property
    def summary(self) -> dict[str, Any]:
        """The counts and names that `torc create --dry-run` reports."""
        graph = self.graph
        return {
            "workflow_name": graph.settings.name,
            "workflow_description": graph.settings.description,
            "job_count": len(graph.jobs),
            "job_count_before_expansion": self._built.job_entries,
            "dependency_count": sum(map(len, graph.jobs.dependencies)),
            "file_count": len(graph.files),
            "file_count_before_expansion": self._built.file_entries,
            "user_data_count": len(graph.user_data),
            "resource_requirements_count": len(graph.requirements),
            "slurm_scheduler_count": len(graph.schedulers),
            "action_count": len(graph.actions),
            "has_schedule_nodes_action": any(
                action.action_type == "schedule_nodes" for action in graph.actions
            ),
            "job_names": graph.jobs.names,
            "scheduler_names": [scheduler.name for scheduler in graph.schedulers],
        }


def load_spec(
    source: str | Path,
    *,
    skip_checks: bool = False,
    resource_monitoring: bool = True,
    task_libraries: Sequence[Path] = (),
    tasks: Sequence[str] = (),
    edited: WorkflowSettings | None = None,
) -> LoadedSpec:
    """Read a file, or stdin for `-`. Raises SpecError.

    Of a task file, only `tasks` and what they need are read, with run directories in the working
    directory. To read it for a workflow that exists, give that workflow's settings as `edited`.
    """
    with no_collection(), noting_digests() as digests:
        document = read_document(source)
        file = SpecFile(os.path.realpath(source), digests) if digests else None
        return _load(
            document, skip_checks, resource_monitoring, task_libraries, file, tasks, edited
        )


def spec_from_data(
    tree: Mapping[str, Any],
    *,
    skip_checks: bool = False,
    resource_monitoring: bool = True,
    task_libraries: Sequence[Path] = (),
    edited: WorkflowSettings | None = None,
) -> LoadedSpec:
    """Read plain dicts and lists with the keys of a spec. Errors name a place, not a line."""
    with no_collection():
        document = Document("", Path(), "", "json", dict(tree))
        return _load(document, skip_checks, resource_monitoring, task_libraries, edited=edited)


def _load(
    document: Document,
    skip_checks: bool,
    resource_monitoring: bool,
    libraries: Sequence[Path],
    file: SpecFile | None = None,
    tasks: Sequence[str] = (),
    edited: WorkflowSettings | None = None,
) -> LoadedSpec:
    tree = document.tree
    warnings: list[str] = []
    if line := line_with(document.text, "\N{NO-BREAK SPACE}"):
        warnings.append(f"line {line} has a no-break space, which a shell does not take as a space")
    is_task_file = (
        isinstance(tree, dict) and "jobs" not in tree and bool({"tasks", "package"} & tree.keys())
    )
    with document.blamed():
        if is_task_file:
            from torc.spec.tasks import build_task_graph  # Few files need it.

            folder = (edited and edited.submission_dir) or os.getcwd()
            run = (edited and edited.task_run) or TaskRun(tuple(tasks))
            built = build_task_graph(document, libraries, folder, run, warnings)
        elif tasks:
            raise SpecError(f"{tasks[0]!r} would name a task, but this is a spec of jobs")
        else:
            drawn = edited.random_seeds if edited else None
            built = build_graph(tree, document.folder, warnings, drawn)
        graph = built.graph
        if not resource_monitoring and not tree.get("resource_monitor"):
            graph.settings = replace(graph.settings, resource_monitor=ResourceMonitor(jobs=None))
            file = file and replace(file, is_unmonitored=True)
        graph.spec_file = file
        loaded = LoadedSpec(graph, _abridged(warnings), tree, document.format, is_task_file, built)
        if built.failed_check and not skip_checks:
            failure = ChecksFailed(built.failed_check.cause, *built.failed_check.place)
            failure.loaded = loaded
            raise failure
    return loaded


def _abridged(warnings: list[str]) -> list[str]:
    distinct = list(dict.fromkeys(warnings))
    if (more := len(distinct) - _MOST_WARNINGS) > 0:
        distinct[_MOST_WARNINGS:] = [f"and {more:,} more like these"]
    return distinct
