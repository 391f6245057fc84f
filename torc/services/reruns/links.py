"""Finds which jobs read and write a workflow's files and user data, and what is missing."""

import os
from collections.abc import Container, Iterable, Iterator
from functools import cached_property
from typing import Generic, Self, TypeVar

from msgspec import Struct

from torc.files.declared import in_order, locate
from torc.files.hiding import are_files_hidden
from torc.model.errors import Conflict
from torc.model.file_paths import job_folder, nearest
from torc.model.graph import JobDetails, JobGraph, JobProfile
from torc.model.records import Job, Row
from torc.model.workflow import File, UserData
from torc.services.caller import Caller
from torc.services.reruns.run_folders import RunFolder, run_folder
from torc.store import Store
from torc.util.garbage import no_collection

T = TypeVar("T")

_MOST_NAMED = 5
_SHORT_LIST = 8


class MissingInputs(Conflict):
    """Inputs that no job writes do not exist."""

    def __init__(self, missing: list[str], advice: str = "") -> None:
        more = f", and {len(missing) - _MOST_NAMED:,} more" if missing[_MOST_NAMED:] else ""
        what = "inputs that no job writes are" if missing[1:] else "an input that no job writes is"
        super().__init__(f"{what} missing: {', '.join(missing[:_MOST_NAMED])}{more}{advice}")
        self.missing = missing


class Readers(Struct, gc=False):
    """Jobs that read the same rows, from the same folder. N jobs that read N rows take N + N."""

    positions: tuple[int, ...]
    workdir: str
    jobs: list[int]


class Linked(Generic[T]):
    """The rows of one table by position, with the indexes of the jobs that use them."""

    def __init__(self, rows: Iterable[Row[T]]) -> None:
        self.rows = {row.position: row for row in rows}
        self.writers: dict[int, list[int]] = {}
        self.groups: list[Readers] = []
        self.group_of: dict[int, Readers] = {}
        self._known: dict[tuple[object, str], tuple[tuple[int, ...], Readers]] = {}

    def link(
        self, job: int, reads: tuple[int, ...], writes: Iterable[int], workdir: str = ""
    ) -> None:
        """Record the positions of the rows that a job reads and writes."""
        for position in writes:
            if position in self.rows:
                self.writers.setdefault(position, []).append(job)
        if reads:
            # Jobs with the same long list hold one tuple, which is kept here to keep its id.
            key = id(reads) if len(reads) > _SHORT_LIST else reads, workdir
            if key not in self._known:
                group = Readers(tuple(filter(self.rows.__contains__, reads)), workdir, [])
                self._known[key] = reads, group
                self.groups.append(group)
            group = self.group_of[job] = self._known[key][1]
            group.jobs.append(job)

    @cached_property
    def readers(self) -> dict[int, list[int]]:
        """The jobs that read each row, in order. This can be far larger than `groups`."""
        readers: dict[int, list[int]] = {}
        for job, group in self.group_of.items():
            for position in group.positions:
                readers.setdefault(position, []).append(job)
        return readers

    def sources(self) -> list[Row[T]]:
        """List the rows that are read and that no job writes under their name."""
        read = set().union(*(group.positions for group in self.groups))
        return [self.rows[at] for at in sorted(read - self.writers.keys())]


class Links:
    """A workflow's files and user data, with the jobs that use them."""

    def __init__(
        self, files: Iterable[Row[File]], user_data: Iterable[Row[UserData]], folder: RunFolder
    ) -> None:
        self.files, self.user_data = Linked(files), Linked(user_data)
        self.folder = folder._replace(is_seen=False) if are_files_hidden() else folder
        self.jobs: dict[int, Job] = {}
        """Of a stored workflow, those that declare any files or user data."""
        self.writers_at: dict[str, list[int]] = {}
        """The jobs that write each file, by its absolute path."""
        self.outputs: dict[int, tuple[list[str], list[str]]] = {}
        """Each job's outputs in the order of `Digests`: as declared, and as absolute paths."""
        self._read_paths: dict[int, set[str]] = {}

    @classmethod
    def of_graph(cls, graph: JobGraph, folder: RunFolder) -> Self:
        """Collect the links of a workflow that is not stored yet."""
        files = (Row(0, 0, at, file) for at, file in enumerate(graph.files))
        user_data = (Row(0, 0, at, record) for at, record in enumerate(graph.user_data))
        links = cls(files, user_data, folder)
        if links:
            for index, details in enumerate(graph.jobs.details):
                if details.has_records:
                    links._add(index, graph.jobs.profiles[index], details)
        return links

    @classmethod
    def of_workflow(cls, store: Store, workflow_id: int, folder: RunFolder | None = None) -> Self:
        """Read a stored workflow's links. By default, its files are in its folder."""
        folder = folder or RunFolder(store.workflows.get(workflow_id).settings.folder_path or "")
        with no_collection():
            links = cls(store.files.all(workflow_id), store.user_data.all(workflow_id), folder)
            for job in store.jobs.read(workflow_id) if links else ():
                if job.details.has_records:
                    links.jobs[job.index] = job
                    links._add(job.index, job.profile, job.details)
        return links

    def __bool__(self) -> bool:
        return bool(self.files.rows or self.user_data.rows)

    def path(self, position: int, workdir: str) -> str:
        """Return the absolute path of a file, for a job in `workdir`."""
        return locate(workdir, self.files.rows[position].value.path)

    def paths_in_order(self, positions: Iterable[int]) -> list[str]:
        """List the declared paths of files as `Digests` has them."""
        rows = self.files.rows
        return in_order([rows[at].value.path for at in positions if at in rows])

    def source_files(self) -> dict[int, str]:
        """Find the files that must exist beforehand, each with its path for its first reader."""
        sources: dict[int, str] = {}
        for group in self.files.groups:
            for position, path in self._sources_of(group):
                sources.setdefault(position, path)
        return dict(sorted(sources.items()))

    def source_times(self, left_out: Container[int] = ()) -> dict[int, float | None]:
        """Read the modification time of each of the `source_files`, if it exists."""
        sources = self.source_files().items()
        return {at: _modified_at(path) for at, path in sources if at not in left_out}

    def editors_of(self, path: str) -> Iterator[int]:
        """Yield those writers of a file that also read it, and so change it in place."""
        for job in self.writers_at[path]:
            if group := self.files.group_of.get(job):
                if id(group) not in self._read_paths:
                    paths = {self.path(at, group.workdir) for at in group.positions}
                    self._read_paths[id(group)] = paths
                if path in self._read_paths[id(group)]:
                    yield job

    def missing(self, jobs: Iterable[int] | None = None) -> list[str]:
        """List the inputs of these jobs, or of all, that neither exist nor will be written."""
        chosen = None if jobs is None else set(jobs)

        def needing(groups: list[Readers]) -> Iterable[Readers]:
            return (each for each in groups if chosen is None or not chosen.isdisjoint(each.jobs))

        # Another machine may have the files of a folder that is not here.
        groups = needing(self.files.groups) if self.folder.is_seen else ()
        sources = {source for group in groups for source in self._sources_of(group)}
        files = sorted({position for position, path in sources if _modified_at(path) is None})
        needed = set().union(*(group.positions for group in needing(self.user_data.groups)))
        return [self.files.rows[position].value.path for position in files] + [
            f"user data {row.value.name!r}"
            for row in self.user_data.sources()
            if row.value.data is None and row.position in needed
        ]

    @cached_property
    def folders_of_outputs(self) -> set[str]:
        """The folders that hold a declared output, at any depth."""
        folders: set[str] = set()
        for path in self.writers_at:
            while (path := path.rpartition(os.sep)[0]) and path not in folders:
                folders.add(path)
        return folders

    def _add(self, job: int, profile: JobProfile, details: JobDetails) -> None:
        workdir = job_folder(self.folder.path, details.workdir or profile.workdir)
        self.files.link(job, details.input_files, details.output_files, workdir)
        if details.input_user_data or details.output_user_data:
            self.user_data.link(job, details.input_user_data, details.output_user_data)
        declared = self.paths_in_order(details.output_files)
        paths: list[str] = []
        self.outputs[job] = declared, paths
        for each in declared:
            paths.append(path := locate(workdir, each))
            if job not in (writers := self.writers_at.setdefault(path, []))[-1:]:
                writers.append(job)

    def _sources_of(self, group: Readers) -> Iterator[tuple[int, str]]:
        for position in group.positions:
            if position not in self.files.writers:
                path = self.path(position, group.workdir)
                if not (nearest(path, self.writers_at) or path in self.folders_of_outputs):
                    yield position, path


def _modified_at(path: str) -> float | None:
    try:
        return None if are_files_hidden() else os.stat(path).st_mtime
    except (OSError, ValueError):
        return None


def read_links(store: Store, caller: Caller, workflow_id: int) -> Links:
    """Read a workflow's links, with its files where the caller's runner would find them."""
    folder = run_folder(store.workflows.get(workflow_id).settings, caller)
    return Links.of_workflow(store, workflow_id, folder)
