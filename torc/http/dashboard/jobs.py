"""Serves the views of jobs: the list, and one job with its attempts and output."""

import codecs
from typing import Annotated, Literal

from msgspec import Meta, Struct

from torc.http.dashboard.backend import Backend
from torc.http.dashboard.overview import Document
from torc.http.dashboard.selection import Selection, select
from torc.model.errors import NotFound
from torc.model.http_servers import LONGEST_TOKEN_PATH, without_tokens
from torc.model.records import Job, Result
from torc.model.resources import DEFAULT_REQUIREMENT
from torc.runner.logs.chunks import CHUNK_BYTES
from torc.services.broker import broker_time
from torc.services.explain.facts import Facts
from torc.services.explain.jobs import explain_job
from torc.services.jobs.history import job_history, with_last_results
from torc.services.jobs.reading import jobs_at
from torc.services.logs.reader import AttemptLog
from torc.util.positions import pack_positions

_MOST_UPSTREAM = 12
_MOST_ATTEMPTS = 100
_COMMAND_IN_LIST = 300
_LOG_END_BYTES = 128 * 1024


class OneJob(Struct):
    """A request about one job."""

    id: int


class OneAttempt(OneJob):
    """A request about one attempt at a job."""

    run: int
    attempt: int


class LogPart(OneAttempt):
    """A request for the next part of an attempt's output."""

    stream: Literal["stdout", "stderr"] = "stdout"
    offset: Annotated[int, Meta(ge=0, lt=2**53)] | None = None
    """Where the last part ended."""


def jobs(backend: Backend, query: Selection) -> Document:
    """Return a page of the jobs that pass a filter."""
    store, chosen = backend.store, select(backend, query)
    shown = chosen[query.rows(len(chosen))]
    now = broker_time(store)
    items = [_row(job, last, now) for job, last in with_last_results(store, query.id, shown)]
    page = query.of(len(chosen)) | {"items": items, "positions": pack_positions(chosen)}
    if query.node is not None:
        nodes = backend.outline(backend.client.workflow(query.id)).nodes
        page["node_name"] = nodes[query.node].name if query.node < len(nodes) else ""
    return page


def job(backend: Backend, query: OneJob) -> Document:
    """Return a job with its attempts, its dependencies and why it is in its state."""
    store = backend.store
    job, workflow, results, run_id, hosts, upstream = job_history(store, query.id, _MOST_ATTEMPTS)
    attempts = list(map(_attempt, results))
    if run_id is not None and job.started_at:
        ids = {"run": run_id, "attempt": job.attempt_id, "runner_id": job.runner_id}
        times = {"started_at": job.started_at, "seconds": workflow.read_at - job.started_at}
        attempts.append(ids | times | {"status": "running"})
    return _row(job, results[-1] if results else None, workflow.read_at) | {
        "command": job.command,
        "workflow": {
            "id": workflow.id,
            "name": workflow.settings.name,
            "user": workflow.settings.user,
        },
        "reason": explain_job(Facts(store, workflow), job),
        "needs": job.profile.shape,
        "declares_needs": job.profile.requirement != DEFAULT_REQUIREMENT,
        "attempts": attempts,
        "hosts": hosts,
        "upstream_count": len(upstream),
        "upstream": [
            {"id": each.id, "name": each.name, "status": each.status}
            for each in jobs_at(store, workflow.id, upstream[:_MOST_UPSTREAM])
        ],
    }


def log(backend: Backend, query: LogPart) -> Document:
    """Return the output after `offset`; without one, or if the reader is far behind, its end."""
    try:
        attempt = AttemptLog(backend.store, query.id, query.attempt, query.run)
        chunk = None if query.offset is None else attempt.chunk(query.stream, query.offset)
        follows = chunk is not None and len(chunk.data) < CHUNK_BYTES and not attempt.is_tail
        if chunk is None or not follows:
            chunk = attempt.chunk(query.stream, -_LOG_END_BYTES)
        start, is_tail = chunk.end - len(chunk.data), attempt.is_tail
        # A viewer could act as the job with its token, and this part may begin inside one.
        lead = min(start, LONGEST_TOKEN_PATH) if chunk.data else 0
        before = attempt.chunk(query.stream, start - lead).data[:lead] if lead else b""
    except NotFound as error:
        return {"problem": str(error)}
    output, is_over = without_tokens(before + chunk.data)[len(before) :], attempt.result is not None
    # The end of a growing log may fall inside a character.
    text, used = codecs.utf_8_decode(output, "backslashreplace", is_over)
    return {
        "text": text,
        "follows": follows,
        "offset": start + used,
        "is_cut": start > 0 and not follows,
        "is_tail": is_tail,
        "is_over": is_over,
    }


def samples(backend: Backend, query: OneAttempt) -> Document:
    """Return an attempt's memory and CPU over time."""
    try:
        return {"points": AttemptLog(backend.store, query.id, query.attempt, query.run).samples()}
    except NotFound:
        return {"points": []}


def _row(job: Job, result: Result | None, now: float) -> Document:
    row = {
        "id": job.id,
        "name": job.name,
        "command": job.command[:_COMMAND_IN_LIST],
        "status": job.status,
        "is_flaky": job.is_flaky,
        "labels": job.profile.labels,
        "priority": job.priority,
        "attempt": job.attempt_id,
    }
    if job.started_at:
        return row | {"seconds": now - job.started_at}
    if result and result.status is job.status:
        return row | {"seconds": result.measures.exec_seconds, "code": result.measures.return_code}
    return row


def _attempt(result: Result) -> Document:
    measures = result.measures
    return {
        "run": result.run_id,
        "attempt": result.attempt_id,
        "status": result.status,
        "outcome": result.outcome,
        "runner_id": result.runner_id,
        "started_at": result.started_at,
        "seconds": measures.exec_seconds,
        "code": measures.return_code,
        "cause": measures.cause,
        "peak_memory": measures.peak_memory_bytes,
        "avg_memory": measures.avg_memory_bytes,
        "peak_cpu": measures.peak_cpu_percent,
        "avg_cpu": measures.avg_cpu_percent,
    }
