"""Turning a spec or a builder into a stored workflow."""

import logging
import os
from collections.abc import Mapping
from dataclasses import replace as replace_fields
from typing import TYPE_CHECKING, Any, TypeAlias

from msgspec.structs import replace

from torc.model.graph import JobGraph
from torc.services.checks import as_stored
from torc.services.connected import Connected, current_user
from torc.services.reruns.links import Links, MissingInputs
from torc.store.workflows.creation import Progress

if TYPE_CHECKING:
    from torc.client.builder import WorkflowBuilder

log = logging.getLogger(__name__)

Source: TypeAlias = "str | os.PathLike[str] | Mapping[str, Any] | WorkflowBuilder | JobGraph"


class Creating(Connected):
    def create(
        self,
        source: Source,
        *,
        hold: bool = False,
        require_inputs: bool = False,
        workdir: str | os.PathLike[str] | None = None,
        progress: Progress | None = None,
    ) -> int:
        """Store a workflow and return its id. `source` is a builder, a spec's path or its data.

        Its jobs become ready at once, unless it is held or an input is missing; `start` then
        releases them. With `require_inputs`, a missing input is an error and nothing is stored.
        `workdir` is where to look for inputs, if the jobs will not run in this folder.
        """
        graph = self._graph_of(source)
        settings = replace(
            graph.settings,
            user=current_user(),
            submission_dir=graph.settings.submission_dir or os.getcwd(),
        )
        settings = as_stored(settings, "workflow")
        graph = replace_fields(graph, settings=settings, files=graph.files.copy())
        links = Links.of_graph(graph, workdir)
        missing = links.missing()
        if missing and require_inputs:
            raise MissingInputs(missing)
        for position, modified_at in links.source_times().items():
            if graph.files[position].st_mtime is None:
                graph.files[position] = replace(graph.files[position], st_mtime=modified_at)
        is_held = hold or bool(missing)
        workflow_id = self.store.workflows.create(graph, hold=is_held, progress=progress)
        if missing and not hold:
            advice = f"; workflow {workflow_id} waits for `torc run`, `submit` or `workflows init`"
            log.warning("%s", MissingInputs(missing, advice))
        return workflow_id

    def _graph_of(self, source: Source) -> JobGraph:
        if isinstance(source, JobGraph):
            return source
        if not isinstance(source, str | os.PathLike | Mapping):
            return source.graph()
        from torc.spec import load_spec, spec_from_data

        libraries = self.settings.task_libraries
        if isinstance(source, Mapping):
            loaded = spec_from_data(source, task_libraries=libraries)
        else:
            loaded = load_spec(os.fspath(source), task_libraries=libraries)
        for warning in loaded.warnings:
            log.warning("%s", warning)
        return loaded.graph
