"""Judges by times what has no digests: a running attempt, or a result of storage format 1."""

from collections.abc import Collection
from functools import cached_property

from msgspec.structs import replace

from torc.files.clocks import FileClocks
from torc.files.declared import DeclaredFiles
from torc.files.fingerprints import status_of
from torc.model.records import Job
from torc.model.states import FINISHED, JobStatus
from torc.services.reruns.links import Links, Readers
from torc.store import Store
from torc.store.jobs.results import LastResult
from torc.store.layout.state_codes import JobStates

_CLOCK_SLACK_SECONDS = 0.005
_NEVER = 0.0, ""
_HAVE_READ = (FINISHED | {JobStatus.RUNNING, JobStatus.PENDING_FAILED}) - {JobStatus.DISABLED}

_Change = tuple[float, str]
"""When something changed, by the broker's clock, and the reason that it gives for a rerun."""


class ByTimes:
    """Compares when a job ran with when its inputs were last changed."""

    def __init__(self, store: Store, workflow_id: int, links: Links, files: DeclaredFiles) -> None:
        self._links, self._files = links, files
        self._clocks = FileClocks(store.now)
        self._path_edits = store.edit_times.all(workflow_id, "file")
        self._data_edits = store.edit_times.all(workflow_id, "user_data")
        self._latest: dict[int, _Change] = {}
        self._touches: dict[tuple[int, str], _Change] = {}

    def changed_input(self, job: Job, result: LastResult) -> str | None:
        """Say which input has changed since an attempt, if any has."""
        links, details = self._links, job.details
        for table, find, writes in (
            (links.files, self._file_change, details.output_files),
            (links.user_data, self._data_change, details.output_user_data),
        ):
            if group := table.group_of.get(job.index):
                if id(group) not in self._latest:
                    changes = (find(group, position) for position in group.positions)
                    self._latest[id(group)] = max(changes, default=_NEVER)
                moment, reason = self._latest[id(group)]
                # A job that also writes its input is not made out of date by its own writing.
                is_own = moment > result.started_at and set(writes).intersection(group.positions)
                if moment > (result.finished_at if is_own else result.started_at):
                    return reason
        return None

    def changed_since(self, job: Job, moment: float) -> str | None:
        """Say which input that a job does not write itself has been touched since a moment."""
        links, details = self._links, job.details
        changes = [_NEVER]
        if files := links.files.group_of.get(job.index):
            own = set(links.outputs[job.index][1])
            paths = {at: links.path(at, files.workdir) for at in files.positions}
            changes += [self._last_touch(at, path) for at, path in paths.items() if path not in own]
        if data := links.user_data.group_of.get(job.index):
            read_only = set(data.positions).difference(details.output_user_data)
            changes += [self._data_change(data, position) for position in read_only]
        changed_at, reason = max(changes)
        return reason if changed_at > moment else None

    def _last_touch(self, position: int, path: str) -> _Change:
        """Unlike its modification time, a file's change time shows that it was moved into place."""
        if (position, path) not in self._touches:
            statuses = self._files.statuses(path)
            times = [each.st_ctime - self._clocks.lead(path, each) for each in statuses]
            moment = max(
                max(times, default=0) - _CLOCK_SLACK_SECONDS, self._path_edits.get(position, 0)
            )
            declared = self._links.files.rows[position].value.path
            self._touches[position, path] = moment, f"input {declared} changed"
        return self._touches[position, path]

    def _file_change(self, group: Readers, position: int) -> _Change:
        """A source's time was recorded. Any other can only be compared with its reader's."""
        file, path = (
            self._links.files.rows[position].value,
            self._links.path(position, group.workdir),
        )
        reason = f"input {file.path} changed"
        changes = [(self._path_edits.get(position, 0), f"input {file.name!r} has another path")]
        statuses = self._files.statuses(path)
        if statuses and file.st_mtime is not None and self._sources.get(position) == path:
            own = status_of(path)
            if own and own.st_mtime != file.st_mtime:
                return float("inf"), reason
            statuses = [status for status in statuses if status != own]
        for status in statuses:
            moment = status.st_mtime - self._clocks.lead(path, status)
            changes.append((moment - _CLOCK_SLACK_SECONDS, reason))
        return max(changes)

    def _data_change(self, group: Readers, position: int) -> _Change:
        name = self._links.user_data.rows[position].value.name
        return self._data_edits.get(position, 0), f"user data {name!r} changed"

    @cached_property
    def _sources(self) -> dict[int, str]:
        return self._links.source_files()


def record_source_times(
    store: Store, links: Links, states: JobStates, reset: Collection[int]
) -> None:
    """Store the times of the inputs that no job writes, as a run begins.

    A file keeps its old time while a job that read it stands, so that the change still shows.
    """
    standing = (
        group.positions
        for group in links.files.groups
        if any(job not in reset and states[job] in _HAVE_READ for job in group.jobs)
    )
    pinned, updated = set().union(*standing), []
    for position, modified_at in links.source_times(pinned).items():
        row = links.files.rows[position]
        if modified_at not in (None, row.value.st_mtime):
            updated.append(row._replace(value=replace(row.value, st_mtime=modified_at)))
    store.files.update(updated)
