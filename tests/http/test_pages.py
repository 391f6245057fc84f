"""Filtered and sorted pages, whose order an API object remembers from one call to the next."""

import random
from itertools import product

import pytest

from tests.store.helpers import Player
from torc.api import DefaultApi
from torc.client.client import Client
from torc.model.attempts import Outcome
from torc.model.workflow import File
from torc.services.jobs import paging
from torc.services.results import reading as results
from torc.spec.job_spec import NewJob
from torc.store.layout.keys import Key

FILTERS = {
    "list_jobs": [
        ({"name": "J1"}, lambda job: "j1" in job.name),
        ({"command": "O 2"}, lambda job: "o 2" in job.command),
        ({"status": "ready"}, lambda job: job.status == "ready"),
        ({"name": "1", "status": "failed"}, lambda j: "1" in j.name and j.status == "failed"),
        ({"origin_is_set": True}, lambda job: job.origin),
        ({"active_compute_node_id": 1}, lambda job: job.compute_node_id == 1),
    ],
    "list_results": [
        ({"status": "failed"}, lambda result: result.status == "failed"),
        ({"job_id": 1}, lambda result: result.job_id == 1),
    ],
    "list_files": [({"name": "f2"}, lambda file: file.name == "f2")],
    "list_user_data": [({"name": "d1"}, lambda record: record.name == "d1")],
    "list_events": [({"category": "job"}, lambda event: event.data.get("category") == "job")],
    "list_job_dependencies": [],
    "list_job_file_relationships": [],
    "list_job_user_data_relationships": [],
}
UNORDERED = {"data", "completion_time"}
"""An event's data has no order of use, and the text of a time is rounded."""


def in_order(items, field):
    def rank(item):
        value = getattr(item, field) if field else None
        if value is None:
            return 0, 0
        return (1, value) if isinstance(value, int | float) else (2, str(value))

    return sorted(items, key=rank)


@pytest.fixture
def workflow(store):
    chance = random.Random(1)
    jobs = [
        {
            "name": f"j{chance.randrange(20)}_{at}",
            "command": f"echo {chance.randrange(4)}",
            "priority": chance.randrange(3),
            "input_files": [f"f{at % 3}"] if at > 8 else [],
            "output_files": [f"f{at}"] if at < 3 else [],
            "input_user_data": [f"d{at % 2}"] if at > 6 else [],
            "failure_handler": "again" if at % 2 else None,
        }
        for at in range(12)
    ]
    spec = {
        "name": "w",
        "jobs": jobs,
        "files": [{"name": f"f{at}", "path": f"p{-at % 3}"} for at in range(3)],
        "user_data": [{"name": f"d{at}", "data": -at} for at in range(2)],
        "failure_handlers": [{"name": "again", "rules": [{"match_all_exit_codes": True}]}],
    }
    return Client(store=store).create(spec)


def test_remembered_pages_follow_every_change(store, workflow, monkeypatch):
    monkeypatch.setattr("torc.services.workflows.list_cache._MOST_LISTS", 1000)
    monkeypatch.setattr("torc.services.workflows.list_cache._JOBS_PER_PART", 5)
    monkeypatch.setattr(results, "_RESULTS_PER_STEP", 1)
    client, api = Client(store=store), DefaultApi(store=store)

    def compare(fields=("name", "status", "job_name", "id", "path", "consumer_job_name")):
        for name, filters in FILTERS.items():
            more = {"include_relationships": True} if name == "list_jobs" else {}
            whole = getattr(DefaultApi(store=store), name)(workflow, **more).items
            known = type(whole[0]).model_fields.keys() - UNORDERED if whole else set()
            sorts = [None, *sorted(known & set(fields or known))]
            for (query, keeps), field in product([({}, bool), *filters], sorts):
                right = in_order(filter(keeps, whole), field)
                page = getattr(api, name)(workflow, sort_by=field, offset=2, **query, **more)
                assert (page.items, page.total_count) == (right[2:], len(right)), (name, field)

    compare()
    runner = Player(store, workflow, cpus=4)
    for outcome in (Outcome.FAILED, Outcome.FAILED, Outcome.RETRY, Outcome.COMPLETED):
        runner.finish(*list(runner.held)[:3], outcome=outcome)
        compare(["id"])
    api.create_event({"workflow_id": workflow, "timestamp": 0, "data": {}})
    client.update_job(12, name="j1")
    compare(fields=None)
    client.delete_jobs([next(iter(runner.held.values())).job_id, 11])
    client.files.update(1, path="z")
    client.files.add(workflow, File("f9", "a"))
    client.add_jobs(workflow, [NewJob(name="a1", command="true", depends_on_job_ids=[2])])
    compare()
    runner.run_all()  # Only now is the running job deleted.
    compare()


def test_a_search_by_name_outlasts_the_progress_of_jobs(store, workflow, monkeypatch):
    scans, api, jobs = [], DefaultApi(store=store), paging.JobFilter.jobs
    monkeypatch.setattr(paging.JobFilter, "jobs", lambda *args: scans.append(1) or jobs(*args))
    assert api.list_jobs(workflow, name="j", status="completed").total_count == 0
    Player(store, workflow, cpus=4).run_all()
    assert api.list_jobs(workflow, name="j", status="completed").total_count == 12
    assert len(scans) == 1


def test_results_are_scanned_again_only_for_the_jobs_that_have_moved(store, workflow, monkeypatch):
    api, runner, scanned = DefaultApi(store=store), Player(store, workflow, cpus=4), []
    matching = results._matching
    monkeypatch.setattr(
        results,
        "_matching",
        lambda *args, among: scanned.append(among) or matching(*args, among=among),
    )

    def count():
        return api.list_results(workflow, return_code=0, all_runs=True).total_count

    first, second, *_ = runner.claim()
    index = runner.held[first].index
    assert count() == 0
    runner.finish(first, claim=False)
    assert (count(), count()) == (1, 1)
    assert scanned[0] is None and index in scanned[1] and len(scanned[1]) < 12 and not scanned[2:]
    runner.finish(second, claim=False)
    store.broker.call("XTRIM", store.broker.key(Key.EVENTS, workflow), "MAXLEN", 0)
    assert (count(), scanned[2]) == (2, None)
