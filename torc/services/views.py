"""Makes the records that JSON output shows, with the original Torc's keys and some more."""

import time
from functools import lru_cache
from typing import Any

import msgspec

from torc.model.metrics import metrics_as_written
from torc.model.records import Job, Row, Runner, Workflow
from torc.model.resources import MIB, Requirement, Shape
from torc.model.states import JobStatus
from torc.model.units import format_duration, format_iso_duration, format_memory
from torc.services.results.reading import JobResult
from torc.services.workflows.events import WorkflowEvent
from torc.services.workflows.status import Status

Record = dict[str, Any]

REQUESTED_KEYS = tuple(
    f"requested_{amount}" for amount in ("cpus", "memory_bytes", "gpus", "nodes", "runtime_seconds")
)
"""The keys of a result's record that say what its attempt had asked for."""


def timestamp(seconds: float | None) -> str | None:
    """Write a time in ISO 8601, in UTC and to the millisecond."""
    if seconds is None:
        return None
    whole, milliseconds = divmod(round(seconds * 1000), 1000)
    return f"{_to_the_second(whole)}.{milliseconds:03}Z"


@lru_cache(maxsize=256)
def _to_the_second(seconds: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(seconds))


def workflow_record(workflow: Workflow) -> Record:
    """Make a workflow's record."""
    return {
        "id": workflow.id,
        **_in_full(workflow.settings),
        "timestamp": timestamp(workflow.created_at),
        "run_id": workflow.run_id,
        "state": workflow_state(workflow),
        "total_jobs": workflow.total_jobs,
        "unfinished_jobs": workflow.unfinished_jobs,
        "is_complete": workflow.is_complete,
        "is_canceled": workflow.is_canceled,
    }


def workflow_state(workflow: Workflow) -> str:
    """Name a workflow's state: held, waiting, running, completed, failed or canceled."""
    if workflow.is_canceled:
        return "canceled"
    if workflow.counts[JobStatus.RUNNING]:
        return "running"
    if not workflow.is_started:
        return "held"
    if not workflow.is_complete:
        return "waiting"
    return "completed" if workflow.has_succeeded else "failed"


def status_record(status: Status) -> Record:
    """Make the record of a workflow's status."""
    workflow, blocked = status.workflow, status.runtime_blocked
    live = status.ledger.live if status.ledger else []
    active = sum(allocation.state == "active" for allocation in live)
    record: Record = {
        "workflow_id": workflow.id,
        "workflow_name": workflow.settings.name,
        "workflow_user": workflow.settings.user,
        "run_id": workflow.run_id,
        "state": workflow_state(workflow),
        "total_jobs": workflow.total_jobs,
        "jobs_by_status": workflow.counts,
        "flaky_jobs": workflow.flaky_jobs,
        "total_exec_time_minutes": workflow.exec_seconds / 60,
        "total_exec_time_formatted": format_duration(workflow.exec_seconds),
        "active_compute_nodes": len(status.runners),
        "pending_scheduled_nodes": len(live) - active,
        "active_scheduled_nodes": active,
        "is_complete": workflow.is_complete,
        "is_canceled": workflow.is_canceled,
        "runtime_blocked_ready_jobs": sum(queue.ready for queue in blocked),
    }
    if (walltime := workflow.elapsed_seconds) is not None:
        record["walltime_seconds"] = round(walltime, 3)
        record["walltime_formatted"] = format_duration(walltime)
    if blocked:
        record["longest_ready_runtime_seconds"] = max(q.shape.runtime_seconds for q in blocked)
    if (left := status.most_seconds_left) is not None:
        record["max_allocation_remaining_seconds"] = round(left)
    if unserved := status.unserved_ready_labels:
        record["unserved_ready_labels"] = unserved
    return record


def dependency_record(job: Job, upstream: Job) -> Record:
    """Make the record of one job's wait for another."""
    return {
        "workflow_id": job.workflow_id,
        "job_id": job.id,
        "job_name": job.name,
        "depends_on_job_id": upstream.id,
        "depends_on_job_name": upstream.name,
    }


def result_record(result: JobResult) -> Record:
    """Make a result's record."""
    measures = result.measures
    record = {
        "id": result.id,
        "job_id": result.job_id,
        "job_name": result.job_name,
        "workflow_id": result.workflow_id,
        "run_id": result.run_id,
        "attempt_id": result.attempt_id,
        "return_code": measures.return_code,
        "status": result.status,
        "outcome": result.outcome,
        "flaky": result.is_flaky,
        "start_time": timestamp(result.started_at),
        "completion_time": timestamp(result.finished_at),
        "exec_time_minutes": measures.exec_seconds / 60,
        "compute_node_id": result.runner_id,
        "peak_memory_bytes": measures.peak_memory_bytes,
        "avg_memory_bytes": measures.avg_memory_bytes,
        "peak_cpu_percent": measures.peak_cpu_percent,
        "avg_cpu_percent": measures.avg_cpu_percent,
        **_requested_fields(result.requested),
        "parameters": result.parameters,
        "metrics": metrics_as_written(measures.metrics),
    }
    if measures.cause:
        record["cause"] = measures.cause
    if measures.workdir:
        record["workdir"] = measures.workdir
    if measures.tail:
        record["output_tail"] = measures.tail
    return record


@lru_cache(maxsize=256)
def _requested_fields(shape: Shape | None) -> Record:
    """Memory and runtime are None for a job that declared none."""
    amounts: tuple[float | None, ...] = (None,) * len(REQUESTED_KEYS)
    if shape:
        memory = shape.memory_mib * MIB if shape.memory_mib > 1 else None
        runtime = shape.runtime_seconds or None
        amounts = (shape.num_cpus, memory, shape.gpus, shape.num_nodes, runtime)
    return dict(zip(REQUESTED_KEYS, amounts, strict=True))


def runner_record(runner: Runner, now: float) -> Record:
    """Make a runner's record, as of the broker's time `now`."""
    offer, capacity = runner.offer, runner.offer.capacity
    end = runner.ended_at or (now if runner.is_active else runner.seen_at)
    limit = runner.claims_until and format_iso_duration(runner.claims_until - runner.started_at)
    is_overdue = runner.status == "active" and runner.is_overdue
    is_draining = runner.is_active and runner.is_draining
    usage = ("peak_cpu_percent", "avg_cpu_percent", "peak_memory_bytes", "avg_memory_bytes")
    return {
        "id": runner.id,
        "workflow_id": offer.workflow_id,
        "hostname": offer.hostname,
        "pid": offer.pid,
        "start_time": timestamp(runner.started_at),
        "duration_seconds": round(end - runner.started_at, 3),
        "is_active": runner.is_active,
        "status": "lost" if is_overdue else "draining" if is_draining else runner.status,
        "stopped_by": runner.stopped_by,
        "num_cpus": capacity.num_cpus,
        "memory_gb": capacity.memory_mib and capacity.memory_mib / 1024,
        "num_gpus": capacity.num_gpus,
        "num_nodes": capacity.num_nodes,
        "max_parallel_jobs": capacity.max_parallel_jobs,
        "time_limit": limit,
        "compute_node_type": offer.kind,
        "scheduler": offer.allocation and {f"{offer.kind}_job_id": offer.allocation},
        "scheduler_config_id": None,
        "labels": offer.labels,
        "running_jobs": runner.in_use.jobs,
        "claimed_jobs": runner.claimed,
        "note": runner.note,
        **dict.fromkeys(("sample_count", *usage)),
        **runner.summary,
    }


def event_record(event: WorkflowEvent) -> Record:
    """Make an event's record."""
    return {
        "id": event.id,
        "workflow_id": event.workflow_id,
        "timestamp": timestamp(event.time),
        "type": event.type,
        "job_id": event.job_id,
        "job_name": event.job_name,
        "data": event.data,
        "user": event.user,
    }


def row_record(row: Row[Any]) -> Record:
    """Make the record of a file, user data, requirement, failure handler, scheduler or action."""
    value = row.value
    fields = requirement_fields(value) if isinstance(value, Requirement) else _in_full(value)
    return {"id": row.id, "workflow_id": row.workflow_id, **fields}


def requirement_fields(needs: Requirement) -> Record:
    """Return a requirement's fields as a spec spells them."""
    return {
        "name": needs.name,
        "num_cpus": needs.num_cpus,
        "num_gpus": needs.num_gpus,
        "num_nodes": needs.num_nodes,
        "memory": format_memory(needs.memory_bytes),
        "runtime": format_iso_duration(needs.runtime_seconds),
        "limits": dict(needs.limits),
    }


def _in_full(value: Any) -> Any:
    """Values are encoded without their defaults, which a reader of JSON wants to see."""
    if isinstance(value, msgspec.Struct):
        return {key: _in_full(field) for key, field in msgspec.structs.asdict(value).items()}
    return list(map(_in_full, value)) if isinstance(value, tuple) else value
