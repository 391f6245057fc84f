"""Writes a workflow as one JSON document."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec
from msgspec.structs import asdict, replace

from torc.model.calls import Call, Function, Pickled
from torc.model.graph import NO_DETAILS, Sweep
from torc.model.records import Job, Row
from torc.model.resources import Requirement
from torc.services import views
from torc.services.exports.format import (
    PRODUCER,
    VERSION,
    Export,
    ExportedEdit,
    ExportedJob,
    Record,
)
from torc.services.exports.lineage_exports import export_callers
from torc.services.jobs.reading import list_jobs
from torc.services.jobs.records import JobRecords
from torc.services.results.reading import JobResult, list_results
from torc.services.workflows.events import read_events
from torc.services.workflows.lifecycle import get_workflow
from torc.spec.job_spec import OWN_FIELDS
from torc.store import Store
from torc.store.workflows.edit_times import Edited
from torc.store.workflows.spec_rows import SPEC_ROWS, TABLES, SpecRows
from torc.util.batches import batches
from torc.util.garbage import no_collection

_MOST_IDS_REPEATED = 100
_RECORDS_PER_RUN = 1000


def export_workflow(
    store: Store, workflow_id: int, *, results: bool = False, events: bool = False
) -> bytes:
    """Return a workflow as one JSON document, which holds its variables and so maybe secrets."""
    return b"".join(export_pieces(store, workflow_id, results=results, events=events))


@no_collection()
def export_pieces(store: Store, workflow_id: int, *, results: bool, events: bool) -> list[bytes]:
    """Return an export in pieces, which can be written out without a second copy in memory."""
    workflow, jobs = get_workflow(store, workflow_id), list(list_jobs(store, workflow_id))
    # Read after the jobs, so that they hold every row which those name.
    requirements = store.requirements.all(workflow_id)
    ids = {job.index: job.id for job in jobs}
    actions = []
    for row in store.actions.all(workflow_id):
        record = views.row_record(row)
        record["job_ids"] = [ids[index] for index in record.pop("jobs") if index in ids]
        actions.append(record)
    attempts = list_results(store, workflow_id, all_runs=True) if results else ()
    functions = list(dict.fromkeys(filter(None, (job.profile.function for job in jobs))))
    export = Export(
        export_version=VERSION,
        exported_by=PRODUCER,
        exported_at=views.timestamp(workflow.read_at) or "",
        workflow=views.workflow_record(workflow),
        jobs=[],
        functions=functions,
        files=list(map(views.row_record, store.files.all(workflow_id))),
        user_data=list(map(views.row_record, store.user_data.all(workflow_id))),
        resource_requirements=list(map(views.row_record, requirements)),
        slurm_schedulers=list(map(views.row_record, store.schedulers.all(workflow_id))),
        failure_handlers=list(map(views.row_record, store.failure_handlers.all(workflow_id))),
        sweeps=list(_sweeps(store.workflows.sweeps(workflow_id), list(ids))),
        spec_rows=_spec_rows(store, workflow_id, list(ids)),
        workflow_actions=actions,
        callers=list(export_callers(store, workflow_id, ids)),
        edits=list(_edits(store, workflow_id, ids)) if results else [],
    )
    records, canceled = JobRecords(store, workflow_id), store.jobs.canceled_on_purpose(workflow_id)
    long_lists: dict[str, Iterable[Any]] = {
        "jobs": _jobs(records, jobs, ids, requirements, functions, canceled),
        "results": (_result(each) for each in attempts if each.index in ids),
        "events": map(views.event_record, read_events(store, workflow_id)) if events else (),
    }
    pieces: list[bytes] = []
    for key, value in asdict(export).items():
        pieces.append(b",\n" if pieces else b"{\n")
        pieces += _long_list(key, long_lists[key]) if key in long_lists else [_member(key, value)]
    return [*pieces, b"\n}\n"]


def _member(key: str, value: Any) -> bytes:
    """Encode one key of the document with its value, indented."""
    return msgspec.json.format(msgspec.json.encode({key: value}), indent=1)[2:-2]


def _long_list(key: str, items: Iterable[Any]) -> list[bytes]:
    """Encode a member in runs of items, since their text is a fraction of their size as objects."""
    opening, closing = f' "{key}": [\n'.encode(), b"\n ]"
    pieces: list[bytes] = []
    for run in batches(items, _RECORDS_PER_RUN):
        pieces += [b",\n" if pieces else opening, _member(key, run)[len(opening) : -len(closing)]]
    return [*pieces, closing] if pieces else [_member(key, [])]


def _result(result: JobResult) -> Record:
    record, measures = views.result_record(result), result.measures
    record |= {"metrics": measures.metrics, "digests": measures.digests}
    return record | {"value": measures.value} if measures.value else record


def _jobs(
    records: JobRecords,
    jobs: list[Job],
    ids: dict[int, int],
    requirements: list[Row[Requirement]],
    functions: list[Function],
    canceled_on_purpose: set[int],
) -> Iterator[ExportedJob]:
    positions = {function: at for at, function in enumerate(functions)}
    listed = {row.value for row in requirements}
    first_after: dict[int, int] = {}
    first_reader: dict[tuple[int, int], int] = {}
    plain: dict[int, ExportedJob] = {}
    for job in jobs:
        details = job.details
        if replace(details, parameter_values=()) != NO_DETAILS:
            files, data, like = details.input_files, details.input_user_data, job.id
            if len(files) + len(data) > _MOST_IDS_REPEATED:
                like = first_reader.setdefault((id(files), id(data)), job.id)
            exported = _job(records, job, listed, None if like == job.id else like)
        elif id(job.profile) in plain:  # Most of a sweep's jobs are alike.
            exported = plain[id(job.profile)]
        else:
            exported = plain[id(job.profile)] = _job(records, job, listed)
        if function := job.profile.function:
            call = details.call and _call(details.call, ids)
            exported = replace(exported, function=positions[function], call=call)
        upstream, after = records.dependencies.upstream(job.index), job.id
        if len(upstream) > _MOST_IDS_REPEATED:
            after = first_after.setdefault(id(upstream), job.id)
        upstream_ids = upstream and after == job.id and [ids[at] for at in upstream if at in ids]
        yield replace(
            exported,
            id=job.id,
            name=job.name,
            command=job.command,
            status=job.status,
            flaky=job.is_flaky,
            canceled_on_purpose=job.index in canceled_on_purpose,
            priority=job.priority,
            parameters=job.parameters if details.parameter_values else None,
            depends_on_job_ids=upstream_ids or (),
            same_dependencies_as=None if after == job.id else after,
        )


def _call(call: Call, ids: dict[int, int]) -> Call:
    """An input whose job has been deleted becomes an empty value, which no worker is given."""
    inputs = (ids.get(each, Pickled()) if isinstance(each, int) else each for each in call.inputs)
    return replace(call, inputs=tuple(inputs))


def _job(
    records: JobRecords, job: Job, listed: set[Requirement], same_inputs_as: int | None = None
) -> ExportedJob:
    """Export a job without its dependencies."""
    profile, details = job.profile, job.details
    record: Record = msgspec.to_builtins({key: getattr(details, key) for key in OWN_FIELDS})
    if same_inputs_as is not None:
        job = replace(job, details=replace(details, input_files=(), input_user_data=()))
        record["same_inputs_as"] = same_inputs_as
    record |= records.plain(job) | records.links(job)
    # A tag is exported as it was written. Another cluster resolves it in its own way.
    if profile.placement is not None:
        record["resource_requirements_id"] = None
    elif profile.requirement not in listed:
        record["requirement"] = views.requirement_fields(profile.requirement)
    record |= {
        "creates_workdir": details.creates_workdir,
        "lineage": details.lineage,
        "generation": details.generation,
        "command_tokens": details.command_tokens,
        "script_tokens": details.script_tokens,
        "follows_writers": details.follows_writers or not details.has_records,
    }
    return msgspec.convert(record, ExportedJob)


def _spec_rows(store: Store, workflow_id: int, job_indexes: list[int]) -> SpecRows | None:
    recorded = store.documents.get(workflow_id, SPEC_ROWS, SpecRows)
    kept = {
        name: [row.position for row in getattr(store, name).all(workflow_id)] for name in TABLES
    }
    return recorded and recorded.without_gaps(kept | {"jobs": job_indexes})


def _edits(store: Store, workflow_id: int, job_ids: dict[int, int]) -> Iterator[ExportedEdit]:
    ids_by_kind: dict[Edited, dict[int, int]] = {
        "job": job_ids,
        "file": {row.position: row.id for row in store.files.all(workflow_id)},
        "user_data": {row.position: row.id for row in store.user_data.all(workflow_id)},
    }
    for kind, ids in ids_by_kind.items():
        for position, moment in store.edit_times.all(workflow_id, kind).items():
            if position in ids:
                yield ExportedEdit(kind, ids[position], moment)


def _sweeps(sweeps: list[Sweep], indexes: list[int]) -> Iterator[Sweep]:
    """Deleted jobs leave no gaps in an export."""
    for sweep in sweeps:
        first = bisect_left(indexes, sweep.first)
        if count := bisect_left(indexes, sweep.first + sweep.count) - first:
            yield Sweep(sweep.name, first, count)
