"""Carries lineages through an export, so that a copy's loops go on where the original's were."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import msgspec

from torc.model.graph import JobGraph
from torc.model.records import AttemptId
from torc.services.exports.format import ExportedCaller
from torc.services.jobs.lineages import DOCUMENT_PREFIX, RECORD_PREFIX, CallCount, document_name
from torc.store import Store

_RECORD_NAME = re.compile(rf"{RECORD_PREFIX}(.+)__(?:final|g([0-9]{{6,9}}))", re.DOTALL)
_NO_ATTEMPT = 0


def export_callers(
    store: Store, workflow_id: int, ids: Mapping[int, int]
) -> Iterator[ExportedCaller]:
    """Yield the record of each spawning job's calls. `ids` are those of the jobs, by index."""
    documents: dict[str, Any] = store.documents.all(workflow_id, DOCUMENT_PREFIX, object)
    for name in sorted(documents):
        _, part, lineage = name.split(":", 2)
        kind, _, index = part.partition(" ")
        if kind == "caller" and int(index) in ids:
            caller = msgspec.convert(documents[name], CallCount)
            parts = (f"call {index} {call + 1}" for call in range(caller.answered))
            calls = [documents.get(document_name(each, lineage), []) for each in parts]
            yield ExportedCaller(
                ids[int(index)], lineage, caller.generation, calls, caller.attempt.run
            )


def lineage_documents(
    graph: JobGraph, callers: Iterable[ExportedCaller], index_of: Callable[[int], int]
) -> dict[str, Any]:
    """Counters follow from the records and the jobs, so the original's exports get them too."""
    documents: dict[str, Any] = defaultdict(int)
    generations = [(each.lineage, each.generation) for each in graph.jobs.details if each.lineage]
    for position, record in enumerate(graph.user_data):
        if found := _RECORD_NAME.fullmatch(record.name or ""):
            generation = int(found[2]) if found[2] else None
            documents[document_name(f"record {generation}", found[1])] = position
            generations.append((found[1], generation or 0))
    for lineage, generation in generations:
        counter = document_name("counter", lineage)
        documents[counter] = max(documents[counter], generation)
    for each in callers:
        index = index_of(each.job_id)
        caller = CallCount(each.generation, AttemptId(each.run_id, _NO_ATTEMPT), len(each.calls))
        documents[document_name(f"caller {index}", each.lineage)] = caller
        for call, names in enumerate(each.calls, 1):
            documents[document_name(f"call {index} {call}", each.lineage)] = names
    return documents
