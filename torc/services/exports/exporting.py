"""Writes a workflow as one JSON document."""

from bisect import bisect_left
from collections.abc import Iterator

import msgspec

from torc.model.graph import Sweep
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
from torc.services.jobs.results import list_results
from torc.services.reruns.staleness import Edited, edits_of
from torc.services.workflows.events import read_events
from torc.services.workflows.lifecycle import get_workflow
from torc.spec.job_spec import OWN_FIELDS
from torc.store import Store

_MOST_IDS_REPEATED = 100


def export_workflow(
    store: Store, workflow_id: int, *, results: bool = False, events: bool = False
) -> bytes:
    """Return a workflow as one JSON document, which holds its variables and so maybe secrets."""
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
    export = Export(
        export_version=VERSION,
        exported_by=PRODUCER,
        exported_at=views.timestamp(workflow.read_at) or "",
        workflow=views.workflow_record(workflow),
        jobs=list(_jobs(JobRecords(store, workflow_id), jobs, ids, requirements)),
        files=list(map(views.row_record, store.files.all(workflow_id))),
        user_data=list(map(views.row_record, store.user_data.all(workflow_id))),
        resource_requirements=list(map(views.row_record, requirements)),
        slurm_schedulers=list(map(views.row_record, store.schedulers.all(workflow_id))),
        failure_handlers=list(map(views.row_record, store.failure_handlers.all(workflow_id))),
        sweeps=list(_sweeps(store.workflows.sweeps(workflow_id), list(ids))),
        workflow_actions=actions,
        callers=list(export_callers(store, workflow_id, ids)),
        results=[
            views.result_record(each) | {"metrics": each.measures.metrics}
            for each in attempts
            if each.index in ids
        ],
        edits=list(_edits(store, workflow_id, ids)) if results else [],
        events=list(map(views.event_record, read_events(store, workflow_id))) if events else [],
    )
    return msgspec.json.format(msgspec.json.encode(export), indent=1) + b"\n"


def _jobs(
    records: JobRecords,
    jobs: list[Job],
    ids: dict[int, int],
    requirements: list[Row[Requirement]],
) -> Iterator[ExportedJob]:
    listed = {row.value for row in requirements}
    first_with: dict[int, int] = {}
    for job in jobs:
        profile, details = job.profile, job.details
        record: Record = msgspec.to_builtins({key: getattr(details, key) for key in OWN_FIELDS})
        record |= records.plain(job) | records.links(job)
        upstream = records.dependencies.upstream(job.index)
        is_long = len(upstream) > _MOST_IDS_REPEATED
        if is_long and first_with.setdefault(id(upstream), job.id) != job.id:
            record["same_dependencies_as"] = first_with[id(upstream)]
        else:
            record["depends_on_job_ids"] = [ids[index] for index in upstream if index in ids]
        # A tag is exported as it was written. Another cluster resolves it in its own way.
        if profile.placement is not None:
            record["resource_requirements_id"] = None
        elif profile.requirement not in listed:
            record["requirement"] = views.requirement_fields(profile.requirement)
        record |= {
            "creates_workdir": details.creates_workdir,
            "lineage": details.lineage,
            "generation": details.generation,
        }
        yield msgspec.convert(record, ExportedJob)


def _edits(store: Store, workflow_id: int, job_ids: dict[int, int]) -> Iterator[ExportedEdit]:
    ids_by_kind: dict[Edited, dict[int, int]] = {
        "job": job_ids,
        "file": {row.position: row.id for row in store.files.all(workflow_id)},
        "user_data": {row.position: row.id for row in store.user_data.all(workflow_id)},
    }
    for kind, ids in ids_by_kind.items():
        for position, moment in edits_of(store, workflow_id, kind).items():
            if position in ids:
                yield ExportedEdit(kind, ids[position], moment)


def _sweeps(sweeps: list[Sweep], indexes: list[int]) -> Iterator[Sweep]:
    """Deleted jobs leave no gaps in an export."""
    for sweep in sweeps:
        first = bisect_left(indexes, sweep.first)
        if count := bisect_left(indexes, sweep.first + sweep.count) - first:
            yield Sweep(sweep.name, first, count)
