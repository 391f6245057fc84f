"""Lists which jobs write and read each file and user data record."""

from collections.abc import Iterator
from itertools import product
from typing import Any

from torc.model.records import Job
from torc.services.reruns.links import Linked, Links
from torc.services.views import Record
from torc.store import Store


def file_relationships(store: Store, workflow_id: int) -> Iterator[Record]:
    """Yield each file with each pair of a job that writes it and one that reads it."""
    links = Links.of_workflow(store, workflow_id)
    return _pairs(links, links.files, "file", "name", "path")


def user_data_relationships(store: Store, workflow_id: int) -> Iterator[Record]:
    """Yield each user data record with each pair of a job that writes it and one that reads it."""
    links = Links.of_workflow(store, workflow_id)
    return _pairs(links, links.user_data, "user_data", "name")


def _pairs(links: Links, table: Linked[Any], prefix: str, *fields: str) -> Iterator[Record]:
    for position, row in table.rows.items():
        own = {"workflow_id": row.workflow_id, f"{prefix}_id": row.id}
        own |= {f"{prefix}_{field}": getattr(row.value, field) for field in fields}
        sides = (users.get(position, [-1]) for users in (table.writers, table.readers))
        for writer, reader in product(*sides):
            producer, consumer = links.jobs.get(writer), links.jobs.get(reader)
            if producer or consumer:
                yield own | _named("producer_job", producer) | _named("consumer_job", consumer)


def _named(role: str, job: Job | None) -> Record:
    return {f"{role}_id": job and job.id, f"{role}_name": job and job.name}
