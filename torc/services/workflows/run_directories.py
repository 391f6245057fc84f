"""Gives each unfinished workflow of a task file run directories that no other one uses."""

import itertools
import logging
import os
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace as replace_fields
from functools import partial

import msgspec
from msgspec.structs import replace

from torc.model.errors import NotFound
from torc.model.graph import JobGraph
from torc.model.value import Value
from torc.model.workflow import TaskRun
from torc.store import NAMESPACE, Store

_CREATION_SECONDS = 600
"""How long a reservation lasts if its workflow never appears."""

log = logging.getLogger(__name__)


class _Reservation(Value, frozen=True):
    """Records when a run directory was reserved, and for which workflow."""

    made_at: float
    workflow_id: int | None = None


def create_apart(
    store: Store, graph: JobGraph, run: TaskRun, create: Callable[[JobGraph], int]
) -> int:
    """Call `create` with the graph in the first free one of `rundir`, `rundir-2` and so on."""
    folder = graph.settings.submission_dir or ""
    for number in itertools.count(1):
        name = run.directory if number == 1 else f"{run.directory}-{number}"
        key = f"run_directory:{os.path.join(os.path.realpath(folder), name)}"
        earlier, reservation = store.documents.raw(NAMESPACE, key), _Reservation(store.now())
        if _is_free(store, earlier) and store.documents.swap(NAMESPACE, key, earlier, reservation):
            break
    if name != run.directory:
        log.warning("An unfinished workflow uses %s, so the tasks run in %s", run.directory, name)
        old, new = os.path.join(folder, run.directory, ""), os.path.join(folder, name, "")
        graph = _moved(graph, lambda text: text.replace(old, new))
        graph.settings = replace(graph.settings, task_run=replace(run, directory=name))
    kept = None
    try:
        workflow_id = create(graph)
        kept = replace(reservation, workflow_id=workflow_id)
    finally:
        store.documents.update(NAMESPACE, key, _Reservation, lambda _: kept)
    return workflow_id


def moved_tasks(graph: JobGraph, folder: str) -> JobGraph:
    """Return an imported graph whose tasks, if it has any, run in a copy of their old folder."""
    run, old = graph.settings.task_run, re.escape(graph.settings.submission_dir or "")
    if not (run and old):
        return graph
    # The folder counts before the run directories, or where a path starts, as in -I/include.
    below = re.escape(os.path.join(os.sep, run.directory, ""))
    path = re.compile(rf"{old}(?={below})|(?<![\w./~-])(-\w+)?{old}(?![\w.-])")
    graph = _moved(graph, partial(path.sub, lambda found: (found[1] or "") + folder))
    graph.settings = replace(graph.settings, submission_dir=folder)
    return graph


def _is_free(store: Store, stored: bytes | None) -> bool:
    if stored is None:
        return True
    reservation = msgspec.json.decode(stored, type=_Reservation)
    if reservation.workflow_id is None:
        return store.now() > reservation.made_at + _CREATION_SECONDS
    with suppress(NotFound):
        return store.workflows.get(reservation.workflow_id).is_complete
    return True


def _moved(graph: JobGraph, moved: Callable[[str], str]) -> JobGraph:
    """Return a copy in which `moved` has rewritten each text that may hold a task's paths."""
    details = [
        replace(
            own,
            workdir=own.workdir and moved(own.workdir),
            env=tuple((variable, moved(value)) for variable, value in own.env),
        )
        for own in graph.jobs.details
    ]
    commands = list(map(moved, graph.jobs.commands))
    return replace_fields(
        graph, jobs=replace_fields(graph.jobs, commands=commands, details=details)
    )
