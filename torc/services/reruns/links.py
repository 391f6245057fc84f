"""Finds which jobs read and write a workflow's files and user data, and what is missing."""

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Generic, NamedTuple, Self, TypeVar

from torc.files.folders import sees_folder
from torc.model.errors import Conflict
from torc.model.graph import NO_DETAILS, JobDetails, JobGraph, JobProfile
from torc.model.records import Row
from torc.model.workflow import File, UserData, WorkflowSettings
from torc.services.caller import Caller
from torc.store import Store

T = TypeVar("T")

_MOST_NAMED = 5


class MissingInputs(Conflict):
    """Inputs that no job writes do not exist."""

    def __init__(self, missing: list[str], advice: str = "") -> None:
        more = f", and {len(missing) - _MOST_NAMED:,} more" if missing[_MOST_NAMED:] else ""
        what = "inputs that no job writes are" if missing[1:] else "an input that no job writes is"
        super().__init__(f"{what} missing: {', '.join(missing[:_MOST_NAMED])}{more}{advice}")
        self.missing = missing


class Found(NamedTuple):
    """A file that exists."""

    path: str
    device: int
    modified_at: float


class Linked(Generic[T]):
    """The rows of one table by position, with the indexes of the jobs that use them."""

    def __init__(self, rows: Iterable[Row[T]]) -> None:
        self.rows = {row.position: row for row in rows}
        self.readers: dict[int, list[int]] = {}
        self.writers: dict[int, list[int]] = {}

    def link(self, job: int, reads: Iterable[int], writes: Iterable[int]) -> None:
        """Record the positions of the rows that a job reads and writes."""
        for positions, users in ((reads, self.readers), (writes, self.writers)):
            for position in positions:
                if position in self.rows:
                    users.setdefault(position, []).append(job)

    def sources(self) -> list[Row[T]]:
        """List the rows that are read and have no writer, so that they must exist beforehand."""
        return [self.rows[at] for at in sorted(self.readers.keys() - self.writers.keys())]


class Links:
    """A workflow's files and user data, with the jobs that use them."""

    def __init__(
        self, files: Iterable[Row[File]], user_data: Iterable[Row[UserData]], folder: str
    ) -> None:
        """`folder` is where the jobs run."""
        self.files, self.user_data = Linked(files), Linked(user_data)
        self._folder = folder
        self._workdirs: dict[int, str] = {}
        self._last_folders: dict[int, str] = {}

    @classmethod
    def of_graph(cls, graph: JobGraph, folder: str) -> Self:
        """Collect the links of a workflow that is not stored yet."""
        files = (Row(0, 0, at, file) for at, file in enumerate(graph.files))
        user_data = (Row(0, 0, at, record) for at, record in enumerate(graph.user_data))
        links = cls(files, user_data, folder)
        if links:
            for index, details in enumerate(graph.jobs.details):
                links.add(index, graph.jobs.profiles[index], details)
        return links

    @classmethod
    def of_workflow(cls, store: Store, workflow_id: int, folder: str | None = None) -> Self:
        """Read a stored workflow's links. By default, its files are in its folder."""
        workflow = store.workflows.get(workflow_id)
        links = cls.unlinked(store, workflow_id, folder or workflow.settings.folder_path or "")
        for job in store.jobs.read(workflow_id) if links else ():
            links.add(job.index, job.profile, job.details)
        return links

    @classmethod
    def unlinked(cls, store: Store, workflow_id: int, folder: str) -> Self:
        """Read the rows alone, without their jobs."""
        return cls(store.files.all(workflow_id), store.user_data.all(workflow_id), folder)

    def __bool__(self) -> bool:
        return bool(self.files.rows or self.user_data.rows)

    def add(self, job: int, profile: JobProfile, details: JobDetails) -> None:
        """Record what a job reads and writes, and its working directory."""
        if details is not NO_DETAILS:
            self.files.link(job, details.input_files, details.output_files)
            self.user_data.link(job, details.input_user_data, details.output_user_data)
            if workdir := details.workdir or profile.workdir:
                self._workdirs[job] = os.path.expanduser(workdir)

    def ran_in(self, folders: Mapping[int, str]) -> None:
        """Look for the files of these jobs where they last ran, before anywhere else."""
        self._last_folders |= folders

    def by_workdir(self, file: File, jobs: list[int]) -> dict[str | None, list[int]]:
        """Group jobs by working directory, since a relative path is another file in each."""
        is_relative = self._workdirs and not os.path.isabs(file.path)
        groups: dict[str | None, list[int]] = {}
        for job in jobs:
            groups.setdefault(self._workdirs.get(job) if is_relative else None, []).append(job)
        return groups

    def find(self, file: File, job: int) -> Found | None:
        """Find a file as a job would."""
        folders = [os.path.join(self._folder, self._workdirs.get(job, ""))]
        if job in self._last_folders:
            folders.insert(0, self._last_folders[job])
        for folder in folders:
            with suppress(OSError, ValueError):
                stat = os.stat(path := os.path.join(folder, file.path))
                return Found(path, stat.st_dev, stat.st_mtime)
        return None

    def source_times(self) -> dict[int, float | None]:
        """Read the time of each file that no job writes, as its first reader finds it."""
        times = {}
        for row in self.files.sources():
            found = self.find(row.value, self.files.readers[row.position][0])
            times[row.position] = found.modified_at if found else None
        return times

    def missing(self, jobs: Iterable[int] | None = None) -> list[str]:
        """List the inputs of these jobs, or of all, that neither exist nor will be written."""
        chosen = None if jobs is None else set(jobs)
        missing = []
        for file in self.files.sources():
            readers = self.files.readers[file.position]
            needing = readers if chosen is None else [job for job in readers if job in chosen]
            groups = self.by_workdir(file.value, needing).values()
            if not all(self.find(file.value, group[0]) for group in groups):
                missing.append(file.value.path)
        for record in self.user_data.sources():
            is_needed = chosen is None or chosen & set(self.user_data.readers[record.position])
            if record.value.data is None and is_needed:
                missing.append(f"user data {record.value.name!r}")
        return missing


def run_folder(
    settings: WorkflowSettings, caller: Caller, workdir: str | os.PathLike[str] | None = None
) -> str:
    """Return the folder in which a runner that the caller starts would run a workflow's jobs."""
    if workdir:
        return caller.path(workdir)
    return settings.folder_path if settings.folder_path and sees_folder(settings) else caller.folder


def read_links(store: Store, caller: Caller, workflow_id: int) -> Links:
    """Read a workflow's links, with its files where the caller's runner would find them."""
    folder = run_folder(store.workflows.get(workflow_id).settings, caller)
    return Links.of_workflow(store, workflow_id, folder)
