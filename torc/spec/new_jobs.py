"""Reads a list of `NewJob`s, which refer to other things by id as well as by name."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from itertools import repeat
from operator import attrgetter, is_
from typing import Any

from msgspec.structs import replace

from torc.model.errors import InvalidInput
from torc.model.graph import JobColumns
from torc.parsing.conform import conform
from torc.parsing.errors import SpecError, at
from torc.spec.blocks import Listed
from torc.spec.job_spec import FIELDS, JobSpec, NewJob
from torc.spec.names import Indexes, Sets

Lookup = Callable[[str, set[int]], Mapping[int, Any]]
"""Given a table's name and ids, returns their rows' names, or for `LISTS` their positions."""

SINGLES = {
    "resource_requirements_id": "requirements",
    "failure_handler_id": "failure_handlers",
    "scheduler_id": "schedulers",
}
LISTS = {
    "depends_on_job_ids": ("jobs", "depends_on"),
    "input_file_ids": ("files", "input_files"),
    "output_file_ids": ("files", "output_files"),
    "input_user_data_ids": ("user_data", "input_user_data"),
    "output_user_data_ids": ("user_data", "output_user_data"),
}
_REQUIRED = ("name", "command")
_DEFAULTS = JobSpec("", "")


class _Sparse(Listed[JobSpec]):
    """Jobs of which it is known which fields any of them sets, so that no other is scanned."""

    def __init__(self, jobs: Sequence[JobSpec], given: set[str]) -> None:
        super().__init__("jobs", 0, jobs, len(jobs))
        self._given = given

    def uses(self, *fields: str) -> bool:
        return super().uses(*self._given.intersection(fields))

    def varying(self, field: str) -> list[Any] | None:
        return super().varying(field) if field in self._given else None


def as_block(jobs: Sequence[NewJob], lookup: Lookup) -> Listed[JobSpec]:
    """Check the jobs' values, and return them as `JobSpec`s. `link_ids` adds their lists of ids."""
    # Most fields have their defaults in all the jobs, and need no check.
    given = [key for key in FIELDS if key in _REQUIRED or not _is_unused(jobs, key)]
    values = attrgetter(*given)
    written = [dict(zip(given, values(job), strict=True)) for job in jobs]
    for key, table in SINGLES.items():
        ids, field = list(map(attrgetter(key), jobs)), key.removesuffix("_id")
        if not (wanted := set(ids) - {None}):
            continue
        names = lookup(table, wanted)
        given.append(field)
        for row, row_id in enumerate(ids):
            if row_id is not None:
                if written[row].get(field) is not None:
                    raise SpecError(f"give {field!r} or {key!r}, not both", "jobs", row)
                written[row][field] = names[row_id]
    with at("jobs"):
        return _Sparse(conform(written, tuple[JobSpec, ...], "the jobs"), set(given))


def link_ids(columns: JobColumns, jobs: Sequence[NewJob], lookup: Lookup, sets: Sets) -> None:
    """Add what the jobs list by id to the dependencies and details in their columns."""
    for key, (table, field) in LISTS.items():
        for row, found in enumerate(_positions(jobs, key, table, lookup, sets)):
            if found and table == "jobs":
                columns.dependencies[row] = sets.union([columns.dependencies[row], found])
            elif found:
                details = columns.details[row]
                linked = sets.union([getattr(details, field), found])
                columns.details[row] = replace(details, **{field: linked})


@contextmanager
def errors_by_name(jobs: Sequence[JobSpec]) -> Iterator[None]:
    """Make an error name the job that it is about, since these jobs stand in no file."""
    try:
        yield
    except SpecError as error:
        match error.place:
            case ("jobs", int(row), *_):
                raise InvalidInput(f"job {jobs[row].name!r}: {error.cause}") from None
        raise


def _is_unused(jobs: Sequence[JobSpec], key: str) -> bool:
    return all(map(is_, map(attrgetter(key), jobs), repeat(getattr(_DEFAULTS, key))))


def _positions(
    jobs: Sequence[NewJob], key: str, table: str, lookup: Lookup, sets: Sets
) -> list[Indexes]:
    """Jobs that list the same ids get one tuple, so N jobs after M take N + M of memory."""
    if not any(map(attrgetter(key), jobs)):
        return []
    shared = cache(lambda ids: ids)
    listed = [shared(tuple(getattr(job, key) or ())) for job in jobs]
    distinct = dict(zip(map(id, listed), listed, strict=True))
    positions = lookup(table, set().union(*distinct.values()))
    found = {at: sets.of(map(positions.__getitem__, ids)) for at, ids in distinct.items()}
    return [found[id(ids)] for ids in listed]
