"""Finds the finished jobs whose command, inputs or outputs are no longer what they were."""

import time
from collections.abc import Iterator
from typing import Literal

from torc.client.links import Links
from torc.model.records import Result
from torc.model.states import JobStatus
from torc.store import Store
from torc.store.letters import JobStates

Edited = Literal["job", "user_data"]

_RAN = (JobStatus.COMPLETED, JobStatus.FAILED, JobStatus.TERMINATED, JobStatus.PENDING_FAILED)
_CLOCK_SLACK_SECONDS = 0.005


def note_edit(store: Store, workflow_id: int, kind: Edited, position: int) -> None:
    """Remember that attempts which began before now used something else."""
    now = store.now()
    store.documents.update(workflow_id, f"edited:{kind}:{position}", float, lambda _: now)


def _edits(store: Store, workflow_id: int, kind: Edited) -> dict[int, float]:
    times = store.documents.all(workflow_id, f"edited:{kind}:", float)
    return {int(name.rpartition(":")[2]): moment for name, moment in times.items()}


def stale_jobs(store: Store, workflow_id: int, states: JobStates, links: Links) -> dict[int, str]:
    """The index of each such job, with the first reason found."""
    commands = _edits(store, workflow_id, "job")
    user_data = _edits(store, workflow_id, "user_data")
    suspects = set(commands).union(
        *links.files.readers.values(),
        *links.files.writers.values(),
        *links.user_data.readers.values(),
        *links.user_data.writers.values(),
    )
    ran = sorted(job for job in suspects if job < len(states) and states[job] in _RAN)
    last = {result.index: result for result in store.results.read(workflow_id, ran)}
    links.ran_in({job: r.measures.workdir for job, r in last.items() if r.measures.workdir})

    reasons = {
        job: "its command changed"
        for job, moment in commands.items()
        if job in last and last[job].started_at <= moment
    }
    clock_lead = -store.now() + time.time()
    for job, reason in (
        *_changed_files(links, last, clock_lead),
        *_changed_user_data(links, last, user_data),
        *_missing_outputs(links, [job for job in ran if states[job] is JobStatus.COMPLETED]),
    ):
        reasons.setdefault(job, reason)
    return reasons


def _seen_until(result: Result, writers: list[int]) -> float:
    """A job that also writes its input is not made stale by its own writing."""
    return result.finished_at if result.index in writers else result.started_at


def _changed_files(
    links: Links, last: dict[int, Result], clock_lead: float
) -> Iterator[tuple[int, str]]:
    """A source's time was recorded. What a job wrote can only be compared with its reader's."""
    source_times = links.source_times()
    for position, readers in links.files.readers.items():
        file, writers = links.files.rows[position].value, links.files.writers.get(position, [])
        now = links.modified_at(file, writers[0]) if writers else source_times[position]
        for job in readers:
            if job not in last or now is None:
                continue
            if writers or file.st_mtime is None:
                seen_until = _seen_until(last[job], writers) + _CLOCK_SLACK_SECONDS
                has_changed = now - clock_lead > seen_until
            else:
                has_changed = now != file.st_mtime
            if has_changed:
                yield job, f"input {file.path} changed"


def _changed_user_data(
    links: Links, last: dict[int, Result], edits: dict[int, float]
) -> Iterator[tuple[int, str]]:
    for position, moment in edits.items():
        writers = links.user_data.writers.get(position, [])
        for job in links.user_data.readers.get(position, ()):
            if job in last and _seen_until(last[job], writers) < moment:
                yield job, f"user data {links.user_data.rows[position].value.name!r} changed"


def _missing_outputs(links: Links, completed: list[int]) -> Iterator[tuple[int, str]]:
    chosen = set(completed)
    for position, writers in links.files.writers.items():
        file = links.files.rows[position].value
        for job in writers:
            if job in chosen and links.modified_at(file, job) is None:
                yield job, f"output {file.path} is missing"
