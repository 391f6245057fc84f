"""Stores a new workflow."""

import logging
import os
from dataclasses import replace as replace_fields
from functools import partial

from msgspec.structs import replace

from torc.model.context import RunFlags
from torc.model.graph import JobGraph
from torc.services.caller import Caller
from torc.services.checks import as_stored
from torc.services.reruns.links import Links, MissingInputs
from torc.services.reruns.run_folders import run_folder
from torc.services.workflows.context import folder_at
from torc.services.workflows.files import sync_file_store
from torc.services.workflows.run_directories import create_apart
from torc.store import Store
from torc.store.workflows.creation import Progress

log = logging.getLogger(__name__)


def create_workflow(
    store: Store,
    caller: Caller,
    graph: JobGraph,
    *,
    hold: bool = False,
    require_inputs: bool = False,
    workdir: str | os.PathLike[str] | None = None,
    share: bool = True,
    run_flags: RunFlags | None = None,
    progress: Progress | None = None,
) -> int:
    """Store a graph as the caller's workflow and return its id. See `Client.create`."""
    submission_dir = graph.settings.submission_dir or caller.folder
    settings = replace(
        graph.settings,
        user=caller.user,
        submission_dir=submission_dir,
        folder=folder_at(caller, workdir or submission_dir),
        run_flags=run_flags or RunFlags(),
        spec_file=graph.spec_file,
    )
    settings = as_stored(settings, "workflow")
    graph = replace_fields(graph, settings=settings, files=graph.files.copy())
    if graph.files:
        from torc.spec.jobs import linked_in  # Commands that read no spec start without it.

        graph = linked_in(graph, settings.folder_path)
    links = Links.of_graph(graph, run_folder(settings, caller, workdir))
    missing = links.missing()
    if missing and require_inputs:
        raise MissingInputs(missing)
    for position, modified_at in links.source_times().items():
        if graph.files[position].st_mtime is None:
            graph.files[position] = replace(graph.files[position], st_mtime=modified_at)
    is_held = hold or bool(missing)
    create = partial(store.workflows.create, hold=is_held, share=share, progress=progress)
    run = settings.task_run
    workflow_id = create_apart(store, graph, run, create) if run else create(graph)
    if settings.file_store:
        sync_file_store(store, workflow_id)
    if missing and not hold:
        advice = f"; workflow {workflow_id} waits for `torc run`, `submit` or `workflows init`"
        log.warning("%s", MissingInputs(missing, advice))
    return workflow_id
