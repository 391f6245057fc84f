"""Lists which jobs write and read each file and user data record."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import product
from typing import Any, Literal

from torc.model.records import Job, Row
from torc.services.reruns.links import Linked, Links
from torc.services.views import Record
from torc.services.workflows.list_cache import ListCache
from torc.store import Store
from torc.util.windowed import Windowed, by_value, of_numbers

Kind = Literal["file", "user_data"]
Key = tuple[int, ...]
"""The position of a row, and the indexes of a job that writes it and one that reads it, or -1."""

_FIELDS = {"file": ("name", "path"), "user_data": ("name",)}


def file_relationships(store: Store, workflow_id: int) -> Iterator[Record]:
    """Yield each file with each pair of a job that writes it and one that reads it."""
    links = Links.of_workflow(store, workflow_id)
    return _records("file", _keys(links.files), links.files.rows, links.jobs)


def user_data_relationships(store: Store, workflow_id: int) -> Iterator[Record]:
    """Yield each user data record with each pair of a job that writes it and one that reads it."""
    links = Links.of_workflow(store, workflow_id)
    return _records("user_data", _keys(links.user_data), links.user_data.rows, links.jobs)


def paged_relationships(
    store: Store, cache: ListCache, workflow_id: int, kind: Kind, sort_by: str | None = None
) -> Windowed[Record]:
    """Return the relationships of files or user data, by id or by a field of their records."""

    def scan() -> Windowed[Key]:
        links = Links.of_workflow(store, workflow_id)
        linked: Linked[Any] = links.files if kind == "file" else links.user_data
        if not sort_by:
            return of_numbers(_keys(linked), 3)
        records = _records(kind, _keys(linked), linked.rows, links.jobs)
        values = (record[sort_by] for record in records)
        return of_numbers(by_value(zip(_keys(linked), values, strict=True)), 3)

    def read(keys: list[Key]) -> Iterator[Record]:
        table = store.files if kind == "file" else store.user_data
        rows = {row.position: row for row in table.read(workflow_id, (key[0] for key in keys))}
        indexes = {index for key in keys for index in key[1:]} - {-1}
        jobs = {job.index: job for job in store.jobs.read(workflow_id, indexes)}
        return _records(kind, (key for key in keys if key[0] in rows), rows, jobs)

    query = "relationships", kind, sort_by
    return cache.get(store, workflow_id, query, scan, follows_progress=False).mapped(read)


def _keys(table: Linked[Any]) -> Iterator[Key]:
    for position in table.rows:
        if position in table.writers or position in table.readers:
            sides = (users.get(position, [-1]) for users in (table.writers, table.readers))
            yield from product([position], *sides)


def _records(
    kind: Kind, keys: Iterable[Key], rows: Mapping[int, Row[Any]], jobs: Mapping[int, Job]
) -> Iterator[Record]:
    for position, writer, reader in keys:
        row = rows[position]
        own = {"workflow_id": row.workflow_id, f"{kind}_id": row.id}
        own |= {f"{kind}_{field}": getattr(row.value, field) for field in _FIELDS[kind]}
        producer, consumer = jobs.get(writer), jobs.get(reader)
        yield own | _named("producer_job", producer) | _named("consumer_job", consumer)


def _named(role: str, job: Job | None) -> Record:
    return {f"{role}_id": job and job.id, f"{role}_name": job and job.name}
