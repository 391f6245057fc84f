"""Matches the jobs of an edited spec with a workflow's, by name."""

from typing import NamedTuple

from torc.model.errors import Conflict
from torc.services.edits.tables import Places
from torc.services.reruns.spawns import Spawns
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
    spawns: Spawns
    """Knows the lineages of the removed jobs."""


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
    spawns = Spawns(store, revision.workflow.id)
    if gone and spawns.lineages_of:
        spawns.outdate(gone)
    leaving = sorted(others.keys() & {*gone, *spawns.outdated})
    return Matches(Places(places), {at: others.pop(at).name for at in leaving}, others, spawns)
