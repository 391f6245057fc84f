"""Reads an export, torc's own or the original's, into a new workflow."""

from contextlib import suppress
from functools import partial

import msgspec
from msgspec import Raw
from msgspec.structs import replace

from torc.model.context import RunFlags
from torc.model.errors import InvalidInput, suggestion
from torc.model.resources import MIB
from torc.model.sizes import check_size
from torc.model.states import FINISHED, JobStatus
from torc.services.caller import Caller
from torc.services.edits.spec_files import moved_spec_file
from torc.services.exports.format import (
    PRODUCER,
    Export,
    ExportedJob,
    Record,
    without_nulls,
)
from torc.services.exports.lineage_exports import lineage_documents
from torc.services.exports.original_exports import modernized
from torc.services.exports.reader import ExportReader
from torc.services.jobs.adding import mark_unlinked
from torc.services.workflows.creation import create_workflow
from torc.services.workflows.lifecycle import delete_workflow
from torc.services.workflows.run_directories import moved_tasks
from torc.store import Store
from torc.store.workflows.spec_rows import SPEC_ROWS, SpecRows
from torc.util.garbage import no_collection

_MOST_EVER_STORED = 512 * MIB
"""Redis's limit on a value. Exports from before torc had a lower one must still open."""
_KEPT_EVENTS = 10_000
_TORCS_OWN_EVENTS = ("job_", "jobs_", "workflow_", "runner_")


@no_collection()
def import_workflow(
    store: Store,
    caller: Caller,
    document: str | bytes,
    *,
    name: str | None = None,
    results: bool = True,
    events: bool = True,
) -> int:
    """Create a held workflow from the JSON text of an export, and return its id."""
    try:
        export = _decode(document)
        is_ours = export.exported_by == PRODUCER
        export = export if is_ours else modernized(export)
        reader = ExportReader(export)
        graph = reader.graph(name)
        lineages = lineage_documents(graph, export.callers, partial(reader.position_of, "job"))
        edits = [(e.kind, reader.position_of(e.kind, e.id), e.time) for e in export.edits]
        attempts = list(reader.results()) if results else []
    except (msgspec.MsgspecError, UnicodeError, RecursionError) as error:
        raise InvalidInput(f"not a valid export of a workflow: {error}") from None
    for record in graph.user_data:
        check_size(record.data, f"the data of {record.name!r}", _MOST_EVER_STORED)
    # The jobs need the remembered setup here too, but the paths were those of the old folder.
    flags = RunFlags(setups=tuple(replace(s, folder=None) for s in graph.settings.run_flags.setups))
    graph = moved_tasks(graph, caller.folder)
    graph.spec_file = moved_spec_file(graph.settings, caller.folder)
    workflow_id = create_workflow(
        store, caller, graph, hold=True, workdir=caller.folder, run_flags=flags
    )
    try:
        if graph.files or graph.user_data:
            # The original's exports, and edited ones, may lack the dependencies that files imply.
            mark_unlinked(store, workflow_id)
        for document, value in lineages.items():
            store.documents.swap(workflow_id, document, None, value)
        if export.spec_rows:
            store.documents.update(workflow_id, SPEC_ROWS, SpecRows, lambda _: export.spec_rows)
        store.results.restore(workflow_id, attempts)
        flaky = (at for at, job in enumerate(export.jobs) if job.flaky and job.status in FINISHED)
        store.results.restore_retries(workflow_id, flaky)
        for edit in edits:
            store.edit_times.note(workflow_id, *edit)
        if attempts:
            unwanted = (
                index
                for index, job in enumerate(export.jobs)
                if job.canceled_on_purpose and job.status is JobStatus.CANCELED
            )
            store.jobs.end(workflow_id, unwanted, JobStatus.CANCELED, on_purpose=True)
        for status in (*FINISHED, JobStatus.PENDING_FAILED) if is_ours else ():
            if attempts or status is JobStatus.DISABLED:
                indexes = [index for index, job in enumerate(export.jobs) if job.status is status]
                store.jobs.end(workflow_id, indexes, status)
        for kind, data in _user_events(export.events if events else []):
            store.events.add(workflow_id, kind, data)
    except BaseException:
        delete_workflow(store, workflow_id)
        raise
    return workflow_id


def _decode(text: str | bytes) -> Export:
    """A key that is null counts as absent, but inside the user's own data."""
    text = text.decode("utf-8-sig") if isinstance(text, bytes) else text
    parts: dict[str, Raw] = {}
    with suppress(msgspec.ValidationError):
        parts = msgspec.json.decode(text, type=dict[str, Raw])
    results = msgspec.json.decode(parts.pop("results", b"null"), type=list[Raw] | None)
    document = {key: msgspec.json.decode(part) for key, part in parts.items()}
    if "export_version" not in document:
        raise InvalidInput("not an export: it has no export_version; `torc create` takes specs")
    if not str(document["export_version"]).startswith("1."):
        raise InvalidInput(f"export_version {document['export_version']} is not one of 1.x")
    sections = {
        key: list(map(without_nulls, value)) if isinstance(value, list) else without_nulls(value)
        for key, value in without_nulls(document).items()
    }
    export = msgspec.convert(
        sections, Export, str_keys=True, dec_hook=lambda kind, names: kind(names)
    )
    # The original's jobs have keys that mean nothing here. In torc's own, such a key is a slip.
    keys = set().union(*document["jobs"]) if export.exported_by == PRODUCER else set()
    for key in keys.difference(known := ExportedJob.__struct_fields__):
        raise InvalidInput(
            f"a job of the export has the unknown key {key!r}{suggestion(key, known)}"
        )
    return replace(export, results=results or [])


def _user_events(events: list[Record]) -> list[tuple[str, Record]]:
    """torc's own events describe the old workflow, whose ids and runners are not this one's."""
    kept = []
    for event in events:
        kind, data = str(event.get("type", "imported")), event.get("data")
        if kind != "job" and not kind.startswith(_TORCS_OWN_EVENTS):
            kept.append((kind, data if isinstance(data, dict) else {"data": data}))
    return kept[-_KEPT_EVENTS:]
