"""Turns what `Client.create` is given into a graph."""

import logging
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeAlias

from msgspec import structs

from torc.model.graph import JobGraph
from torc.model.workflow import WorkflowSettings
from torc.services.caller import Caller
from torc.settings import Settings

if TYPE_CHECKING:
    from torc.client.builder import WorkflowBuilder

Source: TypeAlias = "str | os.PathLike[str] | Mapping[str, Any] | WorkflowBuilder | JobGraph"

log = logging.getLogger(__name__)


def graph_of(
    source: Source,
    settings: Settings,
    caller: Caller | None,
    tasks: Sequence[str] = (),
    edited: WorkflowSettings | None = None,
) -> JobGraph:
    """Return the graph of a builder or a spec. A spec's path starts at the folder of a `caller`."""
    if isinstance(source, JobGraph):
        return source
    if not isinstance(source, str | os.PathLike | Mapping):
        return source.graph()
    from torc.spec import load_spec, spec_from_data

    libraries = settings.task_libraries
    if isinstance(source, Mapping):
        loaded = spec_from_data(source, task_libraries=libraries, edited=edited)
    else:
        path = caller.path(source) if caller else os.fspath(source)
        loaded = load_spec(path, task_libraries=libraries, tasks=tasks, edited=edited)
    for warning in loaded.warnings:
        log.warning("%s", warning)
    if loaded.is_task_file:
        return loaded.graph  # Its run directories are in this process's folder.
    # The reader notes this process's folder, where the caller's is meant.
    return replace(
        loaded.graph, settings=structs.replace(loaded.graph.settings, submission_dir=None)
    )
