"""The views of jobs: the list, the graph, and one job with its attempts and output."""

import codecs
from typing import Annotated, Literal

from msgspec import Meta, Struct

from torc.http.dashboard.overview import Document, OneWorkflow
from torc.http.dashboard.selection import Selection, select
from torc.http.dashboard.source import Source
from torc.model.errors import NotFound
from torc.model.records import Job, Result
from torc.model.resources import DEFAULT_REQUIREMENT
from torc.runner.logs.chunks import CHUNK_BYTES
from torc.services.explain.facts import Facts
from torc.services.explain.jobs import explain_job
from torc.services.graphs.outline import node_counts
from torc.services.jobs.log_reader import AttemptLog

_MOST_UPSTREAM = 12
_MOST_ATTEMPTS = 100
_COMMAND_IN_LIST = 300
_LOG_END_BYTES = 128 * 1024


class OneJob(Struct):
    id: int


class OneAttempt(OneJob):
    run: int
    attempt: int


class LogPart(OneAttempt):
    stream: Literal["stdout", "stderr"] = "stdout"
    offset: Annotated[int, Meta(ge=0, lt=2**53)] | None = None
    """Where the last part ended."""


def jobs(source: Source, query: Selection) -> Document:
    store, chosen = source.store, select(source, query)
    shown = chosen[query.rows(len(chosen))]
    newest = {result.index: result for result in store.results.read(query.id, shown)}
    now = store.now()
    items = [_row(job, newest.get(job.index), now) for job in store.jobs.read(query.id, shown)]
    page = query.of(len(chosen)) | {"items": items}
    if query.node is not None:
        nodes = source.outline(source.client.workflow(query.id)).nodes
        page["node_name"] = nodes[query.node].name if query.node < len(nodes) else ""
    return page


def graph(source: Source, query: OneWorkflow) -> Document:
    outline = source.outline(source.client.workflow(query.id))
    counts, ids = (
        node_counts(source.store, query.id, outline),
        source.store.jobs.ids(query.id),
    )
    nodes = [
        node._asdict() | {"job_id": ids[node.first], "counts": own}
        for node, own in zip(outline.nodes, counts, strict=True)
    ]
    return {"nodes": nodes, "edges": outline.edges}


def job(source: Source, query: OneJob) -> Document:
    store, job = source.store, source.client.job(query.id)
    workflow, needs = source.client.workflow(job.workflow_id), job.profile.requirement
    results = list(store.results.read(workflow.id, [job.index]))[-_MOST_ATTEMPTS:]
    attempts = list(map(_attempt, results))
    if job.runner_id and job.started_at:
        held = store.jobs.running_attempt(workflow.id, job.index)
        run_id = held.run if held else workflow.run_id
        ids = {"run": run_id, "attempt": job.attempt_id, "runner_id": job.runner_id}
        times = {"started_at": job.started_at, "seconds": workflow.read_at - job.started_at}
        attempts.append(ids | times | {"status": "running"})
    runners = store.runners.read(list({attempt["runner_id"] for attempt in attempts}))
    upstream = store.jobs.upstream(workflow.id, job.index)
    return _row(job, results[-1] if results else None, workflow.read_at) | {
        "command": job.command,
        "workflow": {"id": workflow.id, "name": workflow.settings.name},
        "reason": explain_job(Facts(store, workflow), job),
        "needs": job.profile.shape,
        "declares_needs": needs != DEFAULT_REQUIREMENT,
        "attempts": attempts,
        "hosts": {runner.id: runner.offer.hostname for runner in runners},
        "upstream_count": len(upstream),
        "upstream": [
            {"id": each.id, "name": each.name, "status": each.status}
            for each in store.jobs.read(workflow.id, upstream[:_MOST_UPSTREAM])
        ],
    }


def log(source: Source, query: LogPart) -> Document:
    """What follows `offset`. Without one, or if the reader has fallen far behind, only the end."""
    try:
        attempt = AttemptLog(source.store, query.id, query.attempt, query.run)
        chunk = None if query.offset is None else attempt.chunk(query.stream, query.offset)
        follows = chunk is not None and len(chunk.data) < CHUNK_BYTES and not attempt.is_tail
        if chunk is None or not follows:
            chunk = attempt.chunk(query.stream, -_LOG_END_BYTES)
    except NotFound as error:
        return {"problem": str(error)}
    start, is_over = chunk.end - len(chunk.data), attempt.result is not None
    # The end of a growing log may fall inside a character.
    text, used = codecs.utf_8_decode(chunk.data, "backslashreplace", is_over)
    return {
        "text": text,
        "follows": follows,
        "offset": start + used,
        "is_cut": start > 0 and not follows,
        "is_tail": attempt.is_tail,
        "is_over": is_over,
    }


def samples(source: Source, query: OneAttempt) -> Document:
    try:
        return {"points": AttemptLog(source.store, query.id, query.attempt, query.run).samples()}
    except NotFound:
        return {"points": []}


def _row(job: Job, result: Result | None, now: float) -> Document:
    row = {
        "id": job.id,
        "name": job.name,
        "command": job.command[:_COMMAND_IN_LIST],
        "status": job.status,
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
