"""Checks that everything which the store keeps twice agrees, and that no key is left over."""

import json
from collections import Counter

from torc.model.labels import covers
from torc.model.states import FINISHED, JobStatus
from torc.store.layout.keys import Key
from torc.store.layout.rows import queue_name


def audit(store):
    """Call it while nothing else is writing."""
    store.maintain()
    running = []
    for workflow in store.workflows.all():
        jobs = list(store.jobs.read(workflow.id))
        _audit_counters(store, workflow, jobs)
        _audit_queues(store, workflow, jobs)
        running += (job for job in jobs if job.status is JobStatus.RUNNING or job.claimed_by)
    _audit_attempts(store, running)
    assert not leaked_keys(store)


def all_keys(store):
    prefix, cursor, keys = store.broker.key.prefix, 0, set()
    while True:
        cursor, found = store.broker.call("SCAN", cursor, "MATCH", f"{prefix}*", "COUNT", 10_000)
        keys.update(key.decode().removeprefix(prefix) for key in found)
        if int(cursor) == 0:
            return keys


def leaked_keys(store):
    """Keys of workflows, runners and classes that are gone."""
    keys, workflows = all_keys(store), {"0", *map(str, store.workflows.ids())}
    runners = {key.split(":")[1] for key in keys if key.startswith("runner:")}
    terms = {id: _field(store, id, "terms") for id in runners}
    active = {id for id in runners if _field(store, id, "state")["status"] == "active"}
    classes = {terms[id]["class"] for id in active}

    def is_wanted(kind, owner="", *rest):
        if kind == "wf":
            return owner in workflows and (rest[:1] != ("menu",) or rest[1] in classes)
        if kind == "class":
            return owner in classes
        if kind == "classes":
            return any(terms[id]["scope"] == owner for id in active)
        if kind == "runner":
            holds_jobs = f"runner:{owner}:attempts" in keys
            return owner in active or holds_jobs or terms[owner]["scope"] in workflows
        if kind == "ids":
            spans = store.broker.call("ZRANGE", store.broker.key(Key.IDS, owner), 0, -1)
            return all(span.split()[0].decode() in workflows for span in spans)
        return kind in ("meta", "workflows", "agenda", "limits", "runners")

    return sorted(key for key in keys if not is_wanted(*key.split(":")))


def _field(store, runner_id, name):
    return json.loads(store.broker.call("HGET", store.broker.key(Key.RUNNER, runner_id), name))


def _audit_counters(store, workflow, jobs):
    dropped = Counter(completed=workflow.dropped_calls)
    assert +Counter(workflow.counts) == Counter(job.status for job in jobs) + dropped
    assert workflow.flaky_jobs == sum(job.is_flaky for job in jobs)
    assert (workflow.finished_at is not None) == workflow.is_complete
    assert {job.index for job in store.jobs.running(workflow.id)} == {
        job.index for job in jobs if job.status is JobStatus.RUNNING
    }


def _audit_queues(store, workflow, jobs):
    call, key = store.broker.call, store.broker.key
    unfinished, ready = Counter(), {}
    for job in jobs:
        name = queue_name(job.profile.shape, job.profile.labels)
        unfinished[name] += job.status not in FINISHED
        if job.status is JobStatus.READY and not job.claimed_by:
            ready.setdefault(name, {})[job.index] = job.priority
    queues = {
        queue_name(each.shape, each.labels): each for each in store.workflows.queues(workflow.id)
    }
    assert {name: queue.unfinished for name, queue in queues.items()} == +unfinished
    assert {name.decode() for name in call("HKEYS", key(Key.HEADS, workflow.id))} == set(ready)
    for name, queue in queues.items():
        members = call("ZRANGE", key(Key.QUEUE, workflow.id, name), 0, -1)
        assert set(map(int, members)) == set(ready.get(name, ()))
        assert queue.top_priority == max(ready.get(name, {}).values(), default=None)

    for runner in store.runners.active(workflow.id):
        own_class = _field(store, runner.id, "terms")["class"]
        indexed = {
            name.decode()
            for name in call("ZRANGE", key(Key.QUEUE_INDEX, workflow.id, own_class), 0, -1)
        }
        assert indexed <= set(ready)
        assert all(covers(runner.offer.labels, queues[name].labels) for name in indexed)
        if runner.offer.workflow_id is None:
            assert bool(indexed) == bool(
                call("ZSCORE", key(Key.WORKFLOW_INDEX, own_class), workflow.id)
            )


def _audit_attempts(store, running):
    call, key = store.broker.call, store.broker.key
    held, licences = set(), Counter()
    ids = [
        int(name.split(":")[1])
        for name in all_keys(store)
        if name.count(":") == 1 and name.startswith("runner:")
    ]
    visible = store.workflows.ids()
    for runner in store.runners.read(ids):
        attempts = [text.decode().split() for text in call("HVALS", key(Key.ATTEMPTS, runner.id))]
        ahead = sum(attempt[4].endswith("+") for attempt in attempts)
        assert ahead == _field(store, runner.id, "state").get("ahead", 0)
        tokens = call("HKEYS", key(Key.ATTEMPTS, runner.id))
        flat = call("HGETALL", key(Key.TRANSFERS, runner.id))
        notes = dict(zip(flat[::2], map(json.loads, flat[1::2]), strict=True))
        assert notes.keys() <= set(tokens)
        ended = {token for token, note in notes.items() if note["files"] != "inputs"}
        assert runner.in_use.jobs == len(attempts) - ahead - len(ended)
        assert runner.in_use.jobs or (runner.in_use.num_cpus, runner.in_use.memory_mib) == (0, 0)
        for token, (workflow, index, *_, queue) in zip(tokens, attempts, strict=True):
            if int(workflow) in visible:
                held.add((int(workflow), int(index), runner.id))
            for name, _, amount in (pair.partition("=") for pair in queue.split(":")[7].split(",")):
                licences[name] += int(amount or 0) * (token not in ended)
    assert held == {
        (job.workflow_id, job.index, job.runner_id or job.claimed_by) for job in running
    }
    assert sum(limit.used for limit in store.limits.list()) == licences.total()
