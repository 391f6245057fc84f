"""Removes the jobs that an orchestrator spawned, when it runs again and may spawn others."""

from collections.abc import Iterable
from functools import cached_property
from itertools import count
from typing import Any

from torc.services.jobs.lineages import (
    DOCUMENT_PREFIX,
    CallCount,
    document_name,
    record_name,
    spawned_names,
)
from torc.store import Store

_CALLER = f"{DOCUMENT_PREFIX}caller "


class Spawns:
    """What the jobs of one workflow have spawned."""

    def __init__(self, store: Store, workflow_id: int) -> None:
        self._store, self._workflow_id = store, workflow_id
        self._orchestrators: set[int] = set()
        self.outdated: set[int] = set()
        """The jobs that `remove` removes."""

    @cached_property
    def lineages_of(self) -> dict[int, list[str]]:
        """The lineages to which each job has spawned, by its index."""
        lineages: dict[int, list[str]] = {}
        for name in self._store.documents.all(self._workflow_id, _CALLER, CallCount):
            index, lineage = name.removeprefix(_CALLER).split(":", 1)
            lineages.setdefault(int(index), []).append(lineage)
        return lineages

    def outdate(self, orchestrators: Iterable[int]) -> None:
        """Mark for removal what these jobs have spawned, and what that has spawned in turn."""
        pending = list(orchestrators)
        graph = self._store.jobs.dependencies(self._workflow_id) if pending else None
        for job in pending:
            if graph and job in self.lineages_of and job not in self._orchestrators:
                self._orchestrators.add(job)
                named = self._store.jobs.find(self._workflow_id, self.asked.get(job, []))
                # A call that only named another job's children was answered, but spawned nothing.
                own = sorted(set(named.values()).intersection(graph.dependents(job)))
                children = self._store.jobs.read(self._workflow_id, own)
                spawned = [child.index for child in children if child.details.lineage is not None]
                self.outdated.update(spawned)
                pending += spawned

    def remove(self) -> None:
        """Delete the outdated jobs, and take their lineages back to before they were spawned."""
        store, workflow_id = self._store, self._workflow_id
        lineages = {each for job in self._orchestrators for each in self.lineages_of[job]}
        if not lineages:
            return
        store.jobs.delete(workflow_id, self.outdated)
        reached = dict.fromkeys(lineages, 0)
        for job in store.jobs.read(workflow_id):
            if (lineage := job.details.lineage) in reached and lineage:
                reached[lineage] = max(reached[lineage], job.details.generation)
        for lineage, generation in reached.items():
            self._rewind(lineage, generation)
        # Last, so that the next start finishes the work of one that was cut short.
        for index in self._orchestrators:
            for lineage in self.lineages_of[index]:
                self._forget_calls(index, lineage)

    @cached_property
    def asked(self) -> dict[int, list[str]]:
        """The names of the jobs that each job has asked for, by its index."""
        return spawned_names(self._store, self._workflow_id)

    def _rewind(self, lineage: str, generation: int) -> None:
        store, workflow_id = self._store, self._workflow_id
        counter = store.documents.get(workflow_id, document_name("counter", lineage), int) or 0
        undone = [*range(generation + 1, counter + 1), None]
        names = {record_name(lineage, each) for each in undone}
        rows = store.user_data.all(workflow_id)
        store.user_data.delete([row for row in rows if row.value.name in names])
        for each in undone:
            self._set(document_name(f"record {each}", lineage), None)
        self._set(document_name("counter", lineage), generation or None)

    def _forget_calls(self, job: int, lineage: str) -> None:
        """One that stays keeps its generation, from which it may build the names of jobs."""
        for number in count(1):
            name = document_name(f"call {job} {number}", lineage)
            if self._store.documents.raw(self._workflow_id, name) is None:
                break
            self._set(name, None)
        self._store.documents.update(
            self._workflow_id,
            document_name(f"caller {job}", lineage),
            CallCount,
            lambda old: (
                CallCount(old.generation, old.attempt) if old and job not in self.outdated else None
            ),
        )

    def _set(self, document: str, value: Any) -> None:
        self._store.documents.update(self._workflow_id, document, object, lambda _: value)
