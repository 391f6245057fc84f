"""Works out which jobs need not run again if the jobs before them make the same outputs."""

import os
from collections.abc import Callable, Iterable, Sequence

from msgspec.structs import astuple

from torc.model.file_paths import nearest
from torc.services.reruns.links import Links
from torc.services.reruns.present import Made, Present
from torc.store.jobs.barriers import Dependencies
from torc.store.jobs.cutoffs import Cutoff


def plan_cutoffs(
    candidates: Iterable[int],
    will_run: Callable[[int], bool],
    graph: Dependencies,
    links: Links,
    present: Present,
    *,
    knows_explicit: bool,
) -> list[Cutoff]:
    """Give each candidate its conditions, and leave out those whose conditions cannot come true.

    A candidate is current, and waits only because of the jobs that `will_run` picks.
    Storage format 1 did not record whether a job also `depends_on` the writers of its inputs.
    """
    groups: dict[tuple[int, int, int, bool], list[int]] = {}
    for job in sorted(candidates):
        is_explicit = job in links.jobs and (
            links.jobs[job].details.follows_writers or not knows_explicit
        )
        reads = links.files.group_of.get(job), links.user_data.group_of.get(job)
        key = id(graph.upstream(job)), id(reads[0]), id(reads[1]), is_explicit
        groups.setdefault(key, []).append(job)
    cutoffs = []
    for (*_, is_explicit), jobs in groups.items():
        if awaited := list(filter(will_run, graph.upstream(jobs[0]))):
            outputs = [] if is_explicit else _outputs_read(jobs[0], awaited, links, present)
            through_files = {made.job for made in outputs}
            unrun = [job for job in awaited if job not in through_files]
            cutoffs.append(Cutoff(jobs, unrun, list(map(astuple, outputs))))
    return _without_impossible(cutoffs)


def _outputs_read(job: int, awaited: Sequence[int], links: Links, present: Present) -> list[Made]:
    """List what a job reads of those awaited jobs on which it depends through nothing else."""
    if not (group := links.files.group_of.get(job)):
        return []
    upstream, found = set(awaited), set[Made]()
    for position in group.positions:
        path = links.path(position, group.workdir)
        if path in links.folders_of_outputs:  # Its digest leaves those outputs out.
            return []
        made = present.promised(path) or _intact_folder_of(path, present)
        # One name can be a file in each writer's own folder, and a reader waits for them all.
        writers = {*(nearest(path, links.writers_at) or ()), *links.files.writers.get(position, ())}
        if made:
            found.add(made)
            writers.discard(made.job)
        upstream -= writers
    if data := links.user_data.group_of.get(job):
        upstream.difference_update(*(links.user_data.writers.get(at, ()) for at in data.positions))
    return sorted(made for made in found if made.job in upstream)


def _intact_folder_of(path: str, present: Present) -> Made | None:
    """A reader was judged by the file that is there now, so that must be what its writer made."""
    while path := path.rpartition(os.sep)[0]:
        if made := present.promised(path):
            return made if present.on_disk(path) == made.item else None
    return None


def _without_impossible(cutoffs: list[Cutoff]) -> list[Cutoff]:
    """Drop each cutoff that needs a job not to run which is sure to, then those that needed it."""
    members = {job for cutoff in cutoffs for job in cutoff.jobs}
    needing: dict[int, list[int]] = {}
    for number, cutoff in enumerate(cutoffs):
        for job in cutoff.unrun:
            needing.setdefault(job, []).append(number)
    sure, dropped = [job for job in needing if job not in members], set()
    for job in sure:
        for number in needing.get(job, ()):
            if number not in dropped:
                dropped.add(number)
                sure += cutoffs[number].jobs
    return [cutoff for number, cutoff in enumerate(cutoffs) if number not in dropped]
