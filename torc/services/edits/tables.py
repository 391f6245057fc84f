"""Matches the files, user data and other tables of an edited spec with a workflow's rows."""

import os
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from itertools import count
from operator import attrgetter
from typing import Any, Generic, TypeVar

from msgspec.structs import replace

from torc.model.graph import JobDetails, JobGraph
from torc.model.resources import DEFAULT_REQUIREMENT
from torc.model.workflow import Action, File, UserData
from torc.services.jobs.lineages import RECORD_PREFIX
from torc.store import Store, Table
from torc.store.jobs.revised import Definition
from torc.store.workflows.revisions import Revision
from torc.store.workflows.spec_rows import TABLES, SpecRows, as_ranges, data_digest, initial_data

T = TypeVar("T")
Positions = tuple[int, ...]

_LINKS = {
    "input_files": "files",
    "output_files": "files",
    "input_user_data": "user_data",
    "output_user_data": "user_data",
}
_name = attrgetter("name")


class Places:
    """Turns positions in a section of the spec into those in the workflow."""

    def __init__(self, places: list[int]) -> None:
        self.all = places
        self.unmoved = next((at for at, place in enumerate(places) if at != place), len(places))
        """How many of the first are the same in both."""
        self._known: dict[int, Positions] = {}

    @property
    def has_moves(self) -> bool:
        """Whether any position differs."""
        return self.unmoved < len(self.all)

    def of(self, positions: Positions) -> Positions:
        """Move a sorted set of the spec's. Jobs that share one tuple get one again."""
        if not positions or positions[-1] < self.unmoved:
            return positions
        if id(positions) not in self._known:
            self._known[id(positions)] = tuple(sorted(map(self.all.__getitem__, positions)))
        return self._known[id(positions)]


class TableEdit(Generic[T]):
    """One table of a workflow, with a place in it for each of the spec's values."""

    def __init__(
        self,
        revision: Revision,
        table: Table[T],
        spec_rows: SpecRows,
        wanted: Sequence[T],
        by_any: Callable[[T], Hashable] | None,
        *by_own: Callable[[T], Hashable],
    ) -> None:
        """Match values with any row by the first key, then with the spec's rows by the others."""
        self._revision, self._table = revision, table
        rows, self._size = revision.table(table)
        self._ids = {row.position: row.id for row in rows}
        self.stored = {row.position: row.value for row in rows}
        self._own = {at for at in self.stored if spec_rows.has(table.column.name, at)}
        found: dict[int, int] = {}
        for key, among in ((by_any, self.stored.keys()), *((key, self._own) for key in by_own)):
            if key and len(found) < len(wanted):
                self._match(found, wanted, key, among - set(found.values()))
        unused = count(self._size)
        self.places = Places(
            [found[at] if at in found else next(unused) for at in range(len(wanted))]
        )
        self.wanted = dict(zip(self.places.all, wanted, strict=True))
        """The spec's values, by their position in the workflow."""
        self.values = self.stored | self.wanted
        """What the table is to hold."""

    def drop_unless(self, is_needed: Callable[[int, T], bool]) -> None:
        """Delete the rows that have left the spec, but for those that something else needs."""
        for at in self._own - self.wanted.keys():
            if not is_needed(at, self.stored[at]):
                del self.values[at]

    def as_list(self, gap: T) -> list[T]:
        """Return what the table is to hold, with `gap` for each deleted row."""
        return [
            self.values.get(at, gap)
            for at in range(max(self._size, max(self.values, default=-1) + 1))
        ]

    def stage(self, is_same: Callable[[T, T], bool] = lambda old, new: old == new) -> None:
        """Make the differences part of the revision."""
        replaced: dict[int, tuple[int, T] | None] = {}
        for at, old in self.stored.items():
            if at not in self.values:
                replaced[at] = None
            elif old is not self.values[at] and not is_same(old, self.values[at]):
                replaced[at] = self._ids[at], self.values[at]
        self._revision.set_rows(self._table, replaced)
        added = [self.values[at] for at in self.wanted if at >= self._size]
        self._revision.add_rows(self._table, self._size, added)

    def _match(
        self,
        found: dict[int, int],
        wanted: Sequence[T],
        key: Callable[[T], Hashable],
        among: Collection[int],
    ) -> None:
        free: dict[Hashable, list[int]] = {}
        for position in sorted(among, reverse=True):
            free.setdefault(key(self.stored[position]), []).append(position)
        for at, value in enumerate(wanted):
            if at not in found and (positions := free.get(key(value))):
                found[at] = positions.pop()


class Tables:
    """All the tables of a workflow as an edited spec wants them."""

    def __init__(
        self,
        store: Store,
        revision: Revision,
        graph: JobGraph,
        spec_rows: SpecRows,
        job_places: Places,
    ) -> None:
        def edit(table: Table[T], wanted: Sequence[T], *keys: Any) -> TableEdit[T]:
            return TableEdit(revision, table, spec_rows, wanted, *keys)

        has_default = DEFAULT_REQUIREMENT.name in map(_name, graph.requirements)
        requirements = graph.requirements + ([] if has_default else [DEFAULT_REQUIREMENT])
        actions = [replace(each, jobs=job_places.of(each.jobs)) for each in graph.actions]
        self.files = edit(store.files, graph.files, _name, _normal_path)
        self.user_data = edit(store.user_data, graph.user_data, _name)
        self.requirements = edit(store.requirements, requirements, _name)
        self.failure_handlers = edit(store.failure_handlers, graph.failure_handlers, _name)
        self.schedulers = edit(store.schedulers, graph.schedulers, _name)
        self.actions = edit(store.actions, actions, None, lambda each: each, _without_jobs)

        self.moved_files = self._keep_times()
        """The positions of the files that get another path."""
        self._initial_data = {
            self.user_data.places.all[at]: value for at, value in initial_data(graph).items()
        }
        self.changed_data = self._keep_data(spec_rows.initial_data)
        """The positions of the user data that gets another value."""

    def placed(self, details: list[JobDetails]) -> list[JobDetails]:
        """Make the details of the spec's jobs refer to the workflow's rows."""
        for field, table in _LINKS.items():
            if (places := getattr(self, table).places).has_moves:
                olds = list(map(attrgetter(field), details))
                details = [
                    each if new is old else replace(each, **{field: new})
                    for each, old, new in zip(details, olds, map(places.of, olds), strict=True)
                ]
        return details

    def drop_unused(self, others: Collection[Definition]) -> None:
        """Delete the rows that have left the spec, unless the `others` among the jobs use them."""
        used: dict[str, set[int]] = {"files": set(), "user_data": set()}
        for field, table in _LINKS.items():
            lists = map(attrgetter(f"details.{field}"), others)
            used[table].update(*{id(each): each for each in lists}.values())
        self.files.drop_unless(lambda at, _: at in used["files"])
        self.user_data.drop_unless(
            lambda at, record: at in used["user_data"] or record.name.startswith(RECORD_PREFIX)
        )
        self.actions.drop_unless(lambda at, action: False)
        profiles = {job.profile for job in others}
        _keep_named(self.requirements, (each.requirement.name for each in profiles))
        _keep_named(self.failure_handlers, (each.failure_handler for each in profiles))
        scheduled = (*profiles, *self.actions.values.values())
        _keep_named(self.schedulers, map(attrgetter("scheduler"), scheduled))

    def stage(self, job_places: Places) -> SpecRows:
        """Make the differences part of the revision, and say which rows are now the spec's."""
        self.user_data.stage(_is_same_record)
        plain = (self.files, self.requirements, self.failure_handlers, self.schedulers)
        for table in (*plain, self.actions):
            table.stage()
        places = {"jobs": job_places} | {name: getattr(self, name).places for name in TABLES}
        ranges = {column: as_ranges(each.all) for column, each in places.items() if each.all}
        return SpecRows(ranges, dict(sorted(self._initial_data.items())))

    def _keep_times(self) -> set[int]:
        files, moved = self.files, set()
        for at, new in files.wanted.items():
            old = files.stored.get(at, new)
            if old.path != new.path and _normal_path(old) != _normal_path(new):
                moved.add(at)
            elif old.st_mtime is not None:
                files.values[at] = replace(new, st_mtime=old.st_mtime)
        return moved

    def _keep_data(self, was_initial: dict[int, str]) -> set[int]:
        """A value stays if the spec gives none, or if jobs write it and the spec's is as before."""
        records, changed = self.user_data, set()
        for at in records.wanted.keys() & records.stored.keys():
            old, new = records.stored[at], records.wanted[at]
            if at in self._initial_data:
                is_kept = was_initial.get(at) in (None, self._initial_data[at])
            else:
                is_kept = new.data is None or data_digest(new.data) == data_digest(old.data)
            if is_kept:
                records.values[at] = replace(new, data=old.data)
            else:
                changed.add(at)
        return changed


def _normal_path(file: File) -> str:
    return os.path.normpath(file.path)


def _without_jobs(action: Action) -> Action:
    return replace(action, jobs=())


def _is_same_record(old: UserData, new: UserData) -> bool:
    return old.data is new.data and old == new


def _keep_named(table: TableEdit[Any], names: Iterable[str | None]) -> None:
    needed = set(names)
    table.drop_unless(lambda _, value: value.name in needed)
