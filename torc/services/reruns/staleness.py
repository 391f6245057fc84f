"""Finds the finished jobs whose command, inputs or outputs are no longer what they were."""

from collections.abc import Iterator
from typing import Literal, TypeVar

from torc.model.records import Result
from torc.model.states import FAILURES, JobStatus
from torc.services.reruns.file_clocks import FileClocks
from torc.services.reruns.links import Linked, Links
from torc.store import Store
from torc.store.layout.state_codes import JobStates

T = TypeVar("T")
Edited = Literal["job", "file", "user_data"]

_RAN = (JobStatus.COMPLETED, *FAILURES)
_CLOCK_SLACK_SECONDS = 0.005


def note_edit(
    store: Store, workflow_id: int, kind: Edited, position: int, moment: float | None = None
) -> None:
    """Remember that attempts which began before that moment, or now, used something else."""
    moment = moment or store.now()
    store.documents.update(workflow_id, f"edited:{kind}:{position}", float, lambda _: moment)


def edits_of(store: Store, workflow_id: int, kind: Edited) -> dict[int, float]:
    """Return the time of the last edit of each job or row of a kind, by its position."""
    times = store.documents.all(workflow_id, f"edited:{kind}:", float)
    return {int(name.rpartition(":")[2]): moment for name, moment in times.items()}


def stale_jobs(store: Store, workflow_id: int, states: JobStates, links: Links) -> dict[int, str]:
    """Find the finished jobs that are out of date: each one's index, with the first reason."""
    commands = edits_of(store, workflow_id, "job")
    suspects = set(commands).union(
        *links.files.readers.values(),
        *links.files.writers.values(),
        *links.user_data.readers.values(),
    )
    ran = sorted(job for job in suspects if job < len(states) and states[job] in _RAN)
    last = {result.index: result for result in store.results.read(workflow_id, ran)}
    links.ran_in({job: r.measures.workdir for job, r in last.items() if r.measures.workdir})

    reasons = {
        job: "its command changed"
        for job, moment in commands.items()
        if job in last and last[job].started_at <= moment
    }
    for job, reason in (
        *_changed_files(links, last, FileClocks(store.now, links)),
        *(
            (job, f"input {file.name!r} has another path")
            for job, file in _edited(links.files, last, edits_of(store, workflow_id, "file"))
        ),
        *(
            (job, f"user data {data.name!r} changed")
            for job, data in _edited(
                links.user_data, last, edits_of(store, workflow_id, "user_data")
            )
        ),
        *_missing_outputs(links, [job for job in ran if states[job] is JobStatus.COMPLETED]),
    ):
        reasons.setdefault(job, reason)
    return reasons


def _seen_until(result: Result, writers: set[int]) -> float:
    """A job that also writes its input is not made stale by its own writing."""
    return result.finished_at if result.index in writers else result.started_at


def _changed_files(
    links: Links, last: dict[int, Result], clocks: FileClocks
) -> Iterator[tuple[int, str]]:
    """A source's time was recorded. Any other can only be compared with its reader's."""
    for position, readers in links.files.readers.items():
        file, writers = links.files.rows[position].value, links.files.writers.get(position, [])
        writers_by_workdir, writing = links.by_workdir(file, writers), set(writers)
        for workdir, jobs in links.by_workdir(file, readers).items():
            ran = [job for job in jobs if job in last]
            if not ran:
                continue
            is_recorded = jobs[0] == readers[0] and not writers and file.st_mtime is not None
            finder = writers_by_workdir.get(workdir, jobs)[0]
            found = links.find(file, finder) or (writers and links.find(file, writers[0]))
            if not found:
                continue
            if is_recorded:
                stale = ran if found.modified_at != file.st_mtime else []
            else:
                moment = clocks.broker_time(found) - _CLOCK_SLACK_SECONDS
                stale = [job for job in ran if _seen_until(last[job], writing) < moment]
            yield from ((job, f"input {file.path} changed") for job in stale)


def _edited(
    table: Linked[T], last: dict[int, Result], edits: dict[int, float]
) -> Iterator[tuple[int, T]]:
    """Each job that read a row before its edit, with the row's value."""
    for position, moment in edits.items():
        writers = set(table.writers.get(position, ()))
        for job in table.readers.get(position, ()):
            if job in last and _seen_until(last[job], writers) < moment:
                yield job, table.rows[position].value


def _missing_outputs(links: Links, completed: list[int]) -> Iterator[tuple[int, str]]:
    chosen = set(completed)
    for position, writers in links.files.writers.items():
        file = links.files.rows[position].value
        for job in writers:
            if job in chosen and not links.find(file, job):
                yield job, f"output {file.path} is missing"
