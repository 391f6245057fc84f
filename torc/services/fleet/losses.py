"""Reads the runners that are silent or were lost, and the jobs that this concerns."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

from torc.model.errors import NotFound
from torc.model.records import Job, Runner
from torc.store import Store


class Affected(NamedTuple):
    """The jobs that a silent or lost runner had."""

    held: int
    """How many it still holds, which cannot run elsewhere yet."""
    taken_back: int
    examples: list[Job]
    """Those that it holds come first."""


def runners_out_of_touch(store: Store) -> list[Runner]:
    """List the runners that are silent, were lost in the last hour, or are lost but hold jobs."""
    return store.runners.out_of_touch()


def affected_jobs(store: Store, runners: Sequence[Runner], most: int) -> dict[int, Affected]:
    """Read, by the id of each of these runners that is silent or lost, the jobs that it had."""
    ids = [each.id for each in runners if each.is_silent or each.status not in ("active", "left")]
    return {
        runner_id: Affected(len(held), lost_count, _read_jobs(store, [*held, *lost][:most]))
        for runner_id, (held, lost, lost_count) in zip(ids, store.runners.jobs_of(ids), strict=True)
    }


def _read_jobs(store: Store, places: list[tuple[int, int]]) -> list[Job]:
    jobs: list[Job] = []
    for workflow_id, own in groupby(places, itemgetter(0)):
        with suppress(NotFound):  # Its workflow was deleted.
            jobs += store.jobs.read(workflow_id, [index for _, index in own])
    return jobs
