"""Makes each job wait for the jobs that write the files and user data that it reads."""

import os
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from itertools import chain
from operator import attrgetter
from typing import TypeVar

from msgspec.structs import replace

from torc.model.file_paths import file_identity, may_leave_folder, nearest
from torc.model.graph import JobColumns
from torc.model.workflow import File
from torc.spec.cycles import strong_components
from torc.spec.names import Indexes, Sets

T = TypeVar("T")


def add_implied_dependencies(
    jobs: JobColumns, sets: Sets, files: Sequence[File], folder: str | None = None
) -> None:
    """Add the writers of each job's inputs to its dependencies.

    Two paths are one file if they have the same identity from `folder`, the workflow's.
    """
    if writers := _writers(_written(jobs, "output_user_data"), sets):
        find = _by_object(lambda inputs: sets.union([writers.get(each, ()) for each in inputs]))
        for job, inputs in enumerate(map(attrgetter("input_user_data"), jobs.details)):
            _wait_for(jobs, job, find(inputs), sets)
    _imply_by_files(jobs, sets, files, folder)


def depends_on_folder(jobs: JobColumns, files: Sequence[File]) -> bool:
    """Tell whether knowing the workflow's folder could show two paths to be one file."""
    paths = chain(map(attrgetter("path"), files), filter(None, _workdirs(jobs)))
    return bool(files) and any(map(may_leave_folder, paths))


def _imply_by_files(
    jobs: JobColumns, sets: Sets, files: Sequence[File], folder: str | None
) -> None:
    written = list(_written(jobs, "output_files"))
    if not written:
        return
    workdirs = list(_workdirs(jobs))
    by_record = _writers(written, sets)
    identities = (
        (file_identity(files[record].path, workdirs[job], folder), job) for record, job in written
    )
    by_identity = _writers(identities, sets)

    holders = _folders_above(by_identity)

    def writers_at(inputs: Indexes, workdir: str | None) -> tuple[Indexes, tuple[str, ...]]:
        """Return the writers of these inputs, and those inputs that are folders with outputs."""
        found, folders = [by_record[record] for record in inputs if record in by_record], []
        for path in filter(None, (files[record].path for record in inputs)):
            found.append(
                nearest(identity := file_identity(path, workdir, folder), by_identity) or ()
            )
            if identity in holders:
                folders.append(identity)
        return sets.union(list({id(each): each for each in found}.values())), tuple(folders)

    is_relative = _by_object(lambda inputs: not all(os.path.isabs(files[r].path) for r in inputs))
    writers_for = cache(lambda workdir: _by_object(lambda inputs: writers_at(inputs, workdir)))
    readers: dict[tuple[str, ...], list[int]] = defaultdict(list)
    for job, inputs in enumerate(map(attrgetter("input_files"), jobs.details)):
        if inputs:
            workdir = workdirs[job] if workdirs[job] and is_relative(inputs) else None
            writers, folders = writers_for(workdir)(inputs)
            _wait_for(jobs, job, writers, sets)
            if folders:
                readers[folders].append(job)
    if readers:
        _imply_by_folders(jobs, sets, readers, by_identity)


def _imply_by_folders(
    jobs: JobColumns,
    sets: Sets,
    readers: dict[tuple[str, ...], list[int]],
    by_identity: dict[str, Indexes],
) -> None:
    """Make the readers of folders wait for the writers of the outputs inside.

    Jobs often write into the folder that they, or jobs before them, read. So a reader does not
    wait for a writer that would, by any such way, wait for it in turn.
    """
    inside: dict[str, list[int]] = {folder: [] for folders in readers for folder in folders}
    for identity, writers in by_identity.items():
        for folder in filter(inside.__contains__, _above(identity)):
            inside[folder] += writers
    in_folder = {folder: sets.of(writers) for folder, writers in inside.items()}
    awaited = [
        (sets.union([in_folder[folder] for folder in folders]), group)
        for folders, group in readers.items()
    ]
    with_all = jobs.dependencies.copy()
    for writers, group in awaited:
        for job in group:
            with_all[job] = sets.union([with_all[job], writers])
    component_of = strong_components(with_all)
    for writers, group in awaited:
        of_writers, outside = {component_of[job] for job in writers}, dict[int, Indexes]()
        for job in group:
            if (component := component_of[job]) in of_writers and component not in outside:
                outside[component] = sets.of(
                    each for each in writers if component_of[each] != component
                )
            before = jobs.dependencies[job]
            jobs.dependencies[job] = sets.union([before, outside.get(component, writers)])


def _folders_above(identities: Iterable[str]) -> set[str]:
    parents = {identity.rpartition(os.sep)[0] for identity in identities}
    return {folder for parent in parents for folder in _above(os.path.join(parent, "_"))}


def _above(identity: str) -> Iterator[str]:
    """Yield the identities of the folders that hold a file."""
    if identity != os.curdir and not (os.path.isabs(identity) or identity.startswith(os.pardir)):
        yield os.curdir
    while identity := identity.rpartition(os.sep)[0]:
        yield identity


def _workdirs(jobs: JobColumns) -> Iterator[str | None]:
    pairs = zip(jobs.details, jobs.profiles, strict=True)
    return (details.workdir or profile.workdir for details, profile in pairs)


def _written(jobs: JobColumns, field: str) -> Iterator[tuple[int, int]]:
    """Yield each record that a job writes, with that job."""
    for job, records in enumerate(map(attrgetter(field), jobs.details)):
        for record in records:
            yield record, job


def _writers(written: Iterable[tuple[T, int]], sets: Sets) -> dict[T, Indexes]:
    found: dict[T, list[int]] = defaultdict(list)
    for key, job in written:
        found[key].append(job)
    return {key: sets.of(jobs) if jobs[1:] else (jobs[0],) for key, jobs in found.items()}


def _by_object(function: Callable[[Indexes], T]) -> Callable[[Indexes], T]:
    """Cache a function of the jobs' inputs. Jobs that read the same records hold one tuple."""
    known: dict[int, T] = {}

    def cached(inputs: Indexes) -> T:
        if id(inputs) not in known:
            known[id(inputs)] = function(inputs)
        return known[id(inputs)]

    return cached


def _wait_for(jobs: JobColumns, job: int, writers: Indexes, sets: Sets) -> None:
    if writers:
        position = bisect_left(writers, job)
        if writers[position : position + 1] == (job,):
            writers = sets.of(other for other in writers if other != job)
        before = jobs.dependencies[job]
        jobs.dependencies[job] = after = sets.union([before, writers])
        if len(after) < len(before) + len(writers):
            jobs.details[job] = replace(jobs.details[job], follows_writers=True)
