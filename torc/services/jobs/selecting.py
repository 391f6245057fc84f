"""Finds the jobs that a person means by ids, names and globs."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice

from torc.model.errors import InvalidInput, NotFound, suggestion
from torc.model.records import Job
from torc.services.caller import Caller
from torc.services.checks import is_id
from torc.services.jobs.reading import indexes_named, jobs_by_workflow
from torc.services.workflows.lifecycle import get_workflow, list_workflows
from torc.store import Store

_MOST_COMPARED = 2000
_MOST_NAMED = 5


def find_jobs(
    store: Store,
    caller: Caller,
    references: Iterable[str],
    workflow_id: int | None = None,
    *,
    newest: bool = False,
) -> list[Job]:
    """List the jobs that ids, names and globs stand for, in the order of their ids.

    Each must stand for at least one. Without a `workflow_id`, names are looked up in the caller's
    workflows that are not archived: in the only one that has them all, or in the `newest`.
    """
    texts = list(dict.fromkeys(references))
    by_workflow = jobs_by_workflow(store, map(int, filter(is_id, texts)))
    found = {job.id: job for jobs in by_workflow.values() for job in jobs}
    if workflow_id is not None:
        get_workflow(store, workflow_id)
        for job in found.values():
            if job.workflow_id != workflow_id:
                raise NotFound(f"there is no job {job.id} in workflow {workflow_id}")
    if names := [text for text in texts if not is_id(text)]:
        if workflow_id is None:
            workflow_id = _workflow_with(store, caller, names, newest)
        indexes = set(_indexes(store, workflow_id, names))
        found |= {job.id: job for job in store.jobs.read(workflow_id, sorted(indexes))}
    return [found[job_id] for job_id in sorted(found)]


def _indexes(store: Store, workflow_id: int, names: list[str]) -> Iterator[int]:
    for name in names:
        if not (found := indexes_named(store, workflow_id, name)):
            first = islice(store.jobs.read(workflow_id), _MOST_COMPARED)
            hint = suggestion(name, (job.name for job in first))
            raise NotFound(f"no job of workflow {workflow_id} matches {name!r}{hint}")
        yield from found


def _workflow_with(store: Store, caller: Caller, names: list[str], newest: bool) -> int:
    own = [each.id for each in reversed(list_workflows(store, user=caller.user, archived=False))]
    if len(own) == 1:
        return own[0]
    matching = (each for each in own if _has_all(store, each, names))
    found = list(islice(matching, 1 if newest else _MOST_NAMED + 1))
    wanted = " and ".join(map(repr, names))
    if not found:
        raise NotFound(
            f"none of your workflows has a job that matches {wanted}; "
            "--workflow looks in one that is archived or someone else's"
        )
    if len(found) > 1:
        ids = ", ".join(map(str, found[:_MOST_NAMED])) + " and more" * (len(found) > _MOST_NAMED)
        raise InvalidInput(f"workflows {ids} have jobs that match {wanted}; choose with --workflow")
    return found[0]


def _has_all(store: Store, workflow_id: int, names: list[str]) -> bool:
    with suppress(NotFound):  # It was deleted since the list was read.
        return all(indexes_named(store, workflow_id, name) for name in names)
    return False
