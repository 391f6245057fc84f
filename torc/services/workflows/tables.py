"""Reads and changes a workflow's files, user data, requirements and failure handlers."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import groupby
from operator import attrgetter
from typing import Any, Generic, TypeVar

from msgspec.structs import replace

from torc.model.errors import Conflict, InvalidInput, NotFound
from torc.model.graph import JobProfile
from torc.model.records import Row
from torc.model.resources import DEFAULT_REQUIREMENT, Requirement, checked_gpus
from torc.model.sizes import MAX_BATCH_BYTES, check_size, too_large
from torc.model.states import JobStatus
from torc.model.tokens import renamed, same_json
from torc.model.workflow import FailureHandler, File, SlurmScheduler, UserData
from torc.services.checks import as_stored, checked_id, whole
from torc.services.plain_json import plain_json
from torc.store import Edit, Store, Table

T = TypeVar("T", File, UserData, Requirement, FailureHandler, SlurmScheduler)


class Rows(Generic[T]):
    """Reads and changes one table of workflows, checking each value that it stores."""

    def __init__(self, store: Store, table: Table[T]) -> None:
        self._store = store
        self._table: Table[T] = table

    def all(self, workflow_id: int) -> list[Row[T]]:
        """List a workflow's rows."""
        self._store.workflows.get(workflow_id)
        return self._table.all(workflow_id)

    def get(self, row_id: int) -> Row[T]:
        """Return the row that has an id."""
        return self._table.get(checked_id(row_id, self._table.column.noun))

    def get_in(self, workflow_id: int, row_id: int) -> Row[T]:
        """Return the row that has an id, which must be one of this workflow."""
        if (row := self.get(row_id)).workflow_id != workflow_id:
            noun = self._table.column.noun
            raise NotFound(f"there is no {noun} {row_id} in workflow {workflow_id}")
        return row

    def at(self, workflow_id: int, positions: Iterable[int]) -> list[Row[T]]:
        """List the rows at the positions that a job's details give, less any that were deleted."""
        return self._table.read(workflow_id, positions)

    def add(self, workflow_id: int, value: T) -> Row[T]:
        """Add a value to a workflow, and return its row."""
        return self.add_all(workflow_id, [value])[0]

    def add_all(self, workflow_id: int, values: Sequence[T]) -> list[Row[T]]:
        """Add values to a workflow, and return their rows."""
        self._store.workflows.get(workflow_id)
        checked = list(map(self._checked, values))
        self._refuse_taken(workflow_id, [value.name for value in checked])
        return self._table.add(workflow_id, checked)

    def update(self, row_id: int, **changes: Any) -> Row[T]:
        """Change these fields of a row's value."""
        old = self.get(row_id)
        try:
            new = old._replace(value=self._checked(replace(old.value, **changes)))
        except TypeError as error:
            raise InvalidInput(str(error)) from None
        if new.value.name != old.value.name:
            self._refuse_taken(old.workflow_id, [new.value.name])
        if not same_json(new.value, old.value):
            self._replace(old, new)
        return new

    def delete(self, row_ids: Sequence[int]) -> list[Row[T]]:
        """Delete rows, unless jobs need them, and return them."""
        return self._delete([self.get(row_id) for row_id in dict.fromkeys(row_ids)])

    def delete_all(self, workflow_id: int) -> list[Row[T]]:
        """Delete all of a workflow's rows, unless jobs need them, and return them."""
        return self._delete(self.all(workflow_id))

    def _delete(self, rows: list[Row[T]]) -> list[Row[T]]:
        for row in rows:
            self._refuse_used(row)
        for _, own in groupby(rows, attrgetter("workflow_id")):
            self._table.delete(list(own))
        return rows

    def _checked(self, value: T) -> T:
        stored = as_stored(value, self._table.column.noun)
        if not stored.name.strip() and not isinstance(stored, UserData):
            raise InvalidInput(f"a {self._table.column.noun} needs a name")
        return stored

    def _refuse_taken(self, workflow_id: int, names: list[str]) -> None:
        """Jobs refer to files and user data by position, but to the others by name."""
        if self._table not in (self._store.files, self._store.user_data):
            names = names + [row.value.name for row in self.all(workflow_id)]
            for name in (name for name, count in Counter(names).items() if count > 1):
                noun = self._table.column.noun
                raise Conflict(f"the workflow already has a {noun} named {name!r}")

    def _refuse_used(self, row: Row[T]) -> None:
        """Raise Conflict if jobs cannot do without it."""

    def _replace(self, old: Row[T], new: Row[T]) -> None:
        self._table.update([new])


class Files(Rows[File]):
    """The files that jobs read and write."""

    def __init__(self, store: Store) -> None:
        super().__init__(store, store.files)

    def _checked(self, value: File) -> File:
        value = super()._checked(value)
        if not value.path or "\0" in value.path:
            raise InvalidInput("a file's path must not be empty, and has no NUL")
        return value

    def _replace(self, old: Row[File], new: Row[File]) -> None:
        self._table.update([new])
        _rename_tokens(self._store, "file", old, new)
        if new.value.path != old.value.path:
            self._store.edit_times.note(old.workflow_id, "file", old.position)


class UserDataRows(Rows[UserData]):
    """The JSON values that jobs read and write."""

    def __init__(self, store: Store) -> None:
        super().__init__(store, store.user_data)

    def add(
        self,
        workflow_id: int,
        value: UserData,
        *,
        reader_id: int | None = None,
        writer_id: int | None = None,
    ) -> Row[UserData]:
        """Add a value, as an input of one job and an output of another if their ids are given."""
        from torc.services.jobs.adding import indexes_by_id, mark_unlinked

        users = {"input_user_data": reader_id, "output_user_data": writer_id}
        job_ids = {field: job_id for field, job_id in users.items() if job_id is not None}
        indexes_by_id(self._store, workflow_id, job_ids.values())
        if reader_id is not None and writer_id not in (None, reader_id):
            if self._store.jobs.get(reader_id).status is not JobStatus.UNINITIALIZED:
                raise Conflict(f"job {reader_id} must be uninitialized to wait for another job")
            mark_unlinked(self._store, workflow_id)
        row = super().add(workflow_id, value)
        for field, job_id in job_ids.items():
            job = self._store.jobs.get(job_id)
            details = replace(job.details, **{field: (*getattr(job.details, field), row.position)})
            self._store.jobs.edit(workflow_id, [job.index], Edit(details=details))
        if reader_id is not None:
            self._store.edit_times.note(workflow_id, "user_data", row.position)
        return row

    def add_all(self, workflow_id: int, values: Sequence[UserData]) -> list[Row[UserData]]:
        """Add values to a workflow, all or none, and return their rows."""
        total = 0
        for value in values:
            total += check_size(value.data, f"the data of {value.name!r}")
            if total > MAX_BATCH_BYTES:
                raise too_large("the user data of one call", MAX_BATCH_BYTES)
        return super().add_all(workflow_id, values)

    def _checked(self, value: UserData) -> UserData:
        data = plain_json(value.data, f"the data of {value.name!r}")
        return super()._checked(replace(value, data=data))

    def _replace(self, old: Row[UserData], new: Row[UserData]) -> None:
        self._table.update([new])
        _rename_tokens(self._store, "data", old, new)
        if not same_json(new.value.data, old.value.data):
            self._store.edit_times.note(old.workflow_id, "user_data", old.position)


class Requirements(Rows[Requirement]):
    """The resource requirements. Jobs hold copies, so a change here changes them too."""

    def __init__(self, store: Store) -> None:
        super().__init__(store, store.requirements)

    def _checked(self, value: Requirement) -> Requirement:
        value = super()._checked(value)
        for field in ("num_cpus", "num_nodes", "runtime_seconds"):
            whole(field, getattr(value, field), 1)
        if value.memory_bytes < 1:
            raise InvalidInput("memory must be more than zero")
        return replace(value, num_gpus=checked_gpus(value.num_gpus))

    def _refuse_used(self, row: Row[Requirement]) -> None:
        if row.value.name == DEFAULT_REQUIREMENT.name:
            raise Conflict("the default resource requirement cannot be deleted")
        refuse_used(self._store, row, "resource requirement", attrgetter("requirement.name"))

    def _replace(self, old: Row[Requirement], new: Row[Requirement]) -> None:
        def changed(profile: JobProfile) -> JobProfile:
            is_user = profile.requirement.name == old.value.name
            return replace(profile, requirement=new.value) if is_user else profile

        self._store.jobs.edit(old.workflow_id, None, Edit(profile=changed))
        self._table.update([new])


class FailureHandlers(Rows[FailureHandler]):
    """The failure handlers. Jobs know theirs by name, so one in use is not renamed or deleted."""

    def __init__(self, store: Store) -> None:
        super().__init__(store, store.failure_handlers)

    def _refuse_used(self, row: Row[FailureHandler]) -> None:
        refuse_used(self._store, row, "failure handler", attrgetter("failure_handler"))

    def _replace(self, old: Row[FailureHandler], new: Row[FailureHandler]) -> None:
        if new.value.name != old.value.name:
            self._refuse_used(old)
        self._table.update([new])


def refuse_used(
    store: Store, row: Row[Any], noun: str, name_in: Callable[[JobProfile], str | None]
) -> None:
    """Raise Conflict if a job's profile names the row."""
    if row.value.name in map(name_in, store.jobs.profiles(row.workflow_id).values()):
        for job in store.jobs.read(row.workflow_id):
            if name_in(job.profile) == row.value.name:
                raise Conflict(f"job {job.id} uses {noun} {row.id}, {row.value.name!r}")


def _rename_tokens(store: Store, kind: str, old: Row[Any], new: Row[Any]) -> None:
    """Jobs know by name the row that fills a token."""
    names = old.value.name, new.value.name
    for job in store.jobs.read(old.workflow_id) if names[0] != names[1] else ():
        details = replace(
            job.details,
            command_tokens=renamed(job.details.command_tokens, kind, *names),
            script_tokens=renamed(job.details.script_tokens, kind, *names),
        )
        if details != job.details:
            store.jobs.edit(old.workflow_id, [job.index], Edit(details=details))
