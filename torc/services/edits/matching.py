"""Matches the jobs of an edited spec with a workflow's, by name."""

from collections.abc import Iterator
from typing import NamedTuple

from torc.model.errors import Conflict
from torc.services.edits.tables import Places
from torc.services.jobs.lineages import spawned_names
from torc.store import Store
from torc.store.jobs.revised import Definition
from torc.store.layout.state_codes import StateCode
from torc.store.workflows.revisions import Revision
from torc.store.workflows.spec_rows import SpecRows


class Matches(NamedTuple):
    """What becomes of each job."""

    places: Places
    """The index of each of the spec's jobs. New ones follow the stored ones."""
    removed: dict[int, str]
    """The names of the jobs that have left the spec, and of those that they spawned, by index."""
    others: dict[int, Definition]
    """The jobs that stay although they are not the spec's: spawned, or added by hand."""


def match_jobs(store: Store, revision: Revision, names: list[str], spec_rows: SpecRows) -> Matches:
    """Find a place for each of the spec's jobs. One that was added by hand becomes the spec's."""
    jobs = revision.jobs
    places, left = jobs.find(names)
    for index in revision.states.with_codes(StateCode.STOPPING):
        name = jobs.stored(index).name
        if not spec_rows.has("jobs", index) and name not in left:
            # An earlier edit may have removed it, which takes effect when its attempt ends.
            raise Conflict(f"job {name!r} is being stopped; try again when it has ended")

    others = {index: jobs.stored(index) for index in left.values()}
    gone = [
        index
        for index, job in others.items()
        if spec_rows.has("jobs", index) and job.details.lineage is None
    ]
    if 0 < len(gone) < len(others):
        gone = list(_with_spawned(gone, spawned_names(store, revision.workflow.id), left))
    removed = {index: others.pop(index).name for index in sorted(gone)}
    return Matches(Places(places), removed, others)


def _with_spawned(
    jobs: list[int], spawned: dict[int, list[str]], index_of: dict[str, int]
) -> Iterator[int]:
    """Yield these jobs, and all that they have spawned, however indirectly."""
    unvisited, seen = jobs.copy(), set(jobs)
    for index in unvisited:
        yield index
        children = {index_of[name] for name in spawned.get(index, ()) if name in index_of}
        unvisited += children - seen
        seen |= children
