"""Who is let in, and what each may do."""

import os
import re

import pytest

from tests.dashboard.serving import METRICS_TOKEN
from tests.store.helpers import create, job
from torc.client.client import Client
from torc.http.api.operations import operations
from torc.http.dashboard.app import ACTIONS, VIEWS
from torc.model.attempts import Offer
from torc.model.errors import Conflict, InvalidInput
from torc.model.resources import Capacity
from torc.services.access.users import add_user, remove_user

SERVED = [each for each in operations() if each.method]
RESULT = {"run_id": 1, "return_code": 0, "status": "completed", "completion_time": ""}
ANY_RECORD = {
    "workflow_id": 1,
    "job_id": 1,
    "attempt_id": 1,
    "compute_node_id": 1,
    "timestamp": "0",
    "name": "n",
    "user": "u",
    "command": "true",
    "path": "p",
    "data": {},
    "rules": "[]",
    "account": "a",
    "nodes": 1,
    "walltime": "01:00:00",
    "is_archived": True,
    "pid": 1,
    "hostname": "h",
    "start_time": "",
    "compute_node_type": "local",
    "completions": [],
    "num_cpus": 1,
    "memory_gb": 1,
    "num_gpus": 0,
    "num_nodes": 1,
    "exec_time_minutes": 0,
    "trigger_type": "on_workflow_start",
    "action_type": "run_commands",
    **RESULT,
    "action_config": {"commands": ["true"]},
}
"""Has the required fields of every model."""


def fill(site):
    """Give alice a workflow 1 with one record of each kind, and return their ids by kind."""
    site.alice.workflow("true")
    kinds = "files user_data resource_requirements failure_handlers slurm_schedulers events"
    ids = {"workflows": 1, "jobs": 1, "results": 10_001, "scheduled_compute_nodes": 10**9 + 1}
    for kind in [*kinds.split(), "compute_nodes", "local_schedulers"]:
        body = ANY_RECORD | {"rules": '[{"exit_codes": [1]}]'}
        ids[kind] = site.alice(f"POST /{kind}", body)["id"]
    return ids


def send(caller, operation, ids):
    """Make a well-formed request of an operation, about alice's workflow."""
    values = {"id": ids.get(operation.kind, 1), "status": "completed"}
    path = re.sub(r"{(\w+)}", lambda name: str(values.get(name[1], 1)), operation.path)
    body = ANY_RECORD | {key: [ANY_RECORD] for key in ("jobs", "files", "user_data")}
    body = ["host"] if operation.body_name == "request_body" else body
    query = {"workflow_id": 1, "max_retries": 1, "total": 1}
    return caller.send(f"{operation.verb} {path}", body if operation.body_name else None, **query)


def test_nothing_answers_without_a_token(site):
    good = site.tokens["root"]
    for token in ("-", good[:-1], good[:-1] + "x", METRICS_TOKEN, "job_1_0"):
        stranger = site.caller(token)
        asked = operations() if token == "-" else SERVED[:2]
        assert {send(stranger, each, {}).status_code for each in asked} == {401}
        for path in ("/openapi.json", "/workflows/1/events/stream", "/api/workflows"):
            stranger(f"GET {path}", code=401)
    assert site.http.get(f"{site.api_url}/ping").headers["www-authenticate"] == "Bearer"


def test_a_token_comes_in_three_ways_and_ends_with_its_user(site, store):
    token = site.tokens["bob"]

    def statuses():
        return [
            site.bob.send("GET /ping").status_code,
            site.http.get(f"{site.api_url}/ping", auth=("anyone", token)).status_code,
            site.http.get(f"{site.url_with(token)}/ping").status_code,
        ]

    assert statuses() == [200] * 3
    assert token[-20:] not in str(
        store.broker.call("HGETALL", store.broker.key.prefix + "wf:0:documents")
    )
    remove_user(store, "bob")
    add_user(store, "bob")
    assert statuses() == [401] * 3


def test_a_name_is_taken_once_and_must_be_printable(store):
    add_user(store, "Zoë Ann")
    with pytest.raises(Conflict, match="already a user"):
        add_user(store, "Zoë Ann", "admin")
    for name in ("", " a", "a\n", "a" * 101):
        with pytest.raises(InvalidInput):
            add_user(store, name)


def test_only_the_owner_or_an_admin_changes_a_workflow(site):
    ids = fill(site)
    before = site.alice("GET /workflows/1"), site.alice("GET /events", workflow_id=1)
    changes = [each for each in SERVED if each.verb != "GET"]
    assert {send(site.vera, each, ids).status_code for each in changes} == {403}
    allowed = [each.name for each in changes if send(site.bob, each, ids).status_code != 403]
    assert allowed == ["create_workflow"]
    assert before == (site.alice("GET /workflows/1"), site.alice("GET /events", workflow_id=1))
    reads = [each for each in SERVED if each.verb == "GET"]
    assert {send(site.vera, each, ids).status_code for each in reads} == {200, 404}
    site.root("PUT /workflows/1/cancel")
    site.alice("DELETE /workflows/1")


def test_a_workflow_of_ones_own_is_no_way_into_anothers(site):
    theirs, [their_job] = site.alice.workflow("true")
    own, _ = site.bob.workflow("true")
    new = {"name": "n", "command": "false"}
    site.bob(f"PUT /jobs/{their_job}", new | {"workflow_id": own}, 403)
    batch = [new | {"workflow_id": own}, new | {"workflow_id": theirs}]
    site.bob("POST /bulk_jobs", {"jobs": batch}, 403)
    site.bob("POST /user_data", {"workflow_id": own, "name": "n"}, 404, consumer_job_id=their_job)
    site.bob(f"POST /workflows/{own}/reset_job_status", {"job_ids": [their_job]}, 404)
    site.alice(f"POST /workflows/{theirs}/claim_next_jobs")
    done = {"job_id": their_job, "run_id": 1, "status": "completed", "result": ANY_RECORD}
    answer = site.bob(f"POST /workflows/{own}/batch_complete_jobs", {"completions": [done]})
    assert answer["completed"] == []
    answer = site.alice(f"POST /workflows/{theirs}/batch_complete_jobs", {"completions": [done]})
    assert answer["completed"] == [their_job]


def test_only_an_admin_names_another_owner(site):
    named = {"name": "w", "user": "alice"}
    assert site.bob("POST /workflows", named)["user"] == "bob"
    assert site.bob("PUT /workflows/1", named)["user"] == "bob"
    assert not site.vera("GET /access_check/1/alice")["has_access"]
    assert site.root("PUT /workflows/1", named)["user"] == "alice"
    assert site.vera("GET /access_check/1/alice")["has_access"]


def test_only_an_admin_changes_a_limit_or_a_runner(site, store):
    workflow, _ = site.alice.workflow("true")
    runner = store.runners.join(Offer(Capacity(1), workflow_id=workflow)).id
    site.alice("POST /api/drain", {"id": runner}, 403)
    site.alice(f"DELETE /compute_nodes/{runner}", code=403)
    for request in ("PUT /limits/x", f"POST /compute_nodes/{runner}/drain", "DELETE /limits/x"):
        site.alice(request, code=403, total=2)
        site.root(request, total=2)
    assert store.runners.get(runner).is_draining
    assert not site.root(f"POST /compute_nodes/{runner}/evict")["is_active"]


def test_the_dashboard_and_metrics_follow_the_same_rules(site):
    workflow, jobs = site.alice.workflow("true")
    fields = {"id": workflow, "new_labels": "x", "priority": 1, "job": jobs[0], "jobs": jobs}
    for caller in (site.bob, site.vera):
        assert {caller.send(f"POST /api/{name}", fields).status_code for name in ACTIONS} == {403}
    assert 403 not in {site.vera.send(f"GET /api/{name}", id=1).status_code for name in VIEWS}
    assert site.vera("GET /api/workflows")["signed_in"] == {"name": "vera", "role": "viewer"}
    site.alice("POST /api/cancel", {"id": workflow})
    site.root(f"POST /workflows/{workflow}/initialize_jobs")
    events = site.vera("GET /events", workflow_id=workflow, category="workflow")["items"]
    authors = {each["data"]["type"]: each["data"].get("user") for each in events}
    assert (authors["workflow_canceled"], authors["workflow_reset"]) == ("alice", "root")
    for caller in (site.vera, site.caller(METRICS_TOKEN)):
        assert "torc_broker_up 1" in caller.send("GET /metrics").text


def test_the_server_touches_no_file_that_a_caller_names(site, store, tmp_path, monkeypatch):
    (folder := tmp_path / "private").mkdir()
    (secret := folder / "secret").write_text("one")
    monkeypatch.setenv("SERVER_SECRET", "hidden")
    fields = {"name": "w", "user": "-", "submission_directory": str(folder)}
    token = "${env:SERVER_SECRET}"
    fields |= {"env": {"A": token}, "variables": {"a": token}, "description": "{a}"}
    created = site.alice("POST /workflows", fields)
    assert (created["env"], created["description"]) == ({"A": token}, "{a}")
    assert (os.listdir(folder), os.listxattr(folder)) == (["secret"], [])
    for path in (secret, folder / "absent"):
        site.alice("POST /files", {"workflow_id": 1, "name": path.name, "path": str(path)})
    reader = {"workflow_id": 1, "name": "j", "command": "true", "input_file_ids": [1]}
    site.alice("POST /jobs", reader | {"parameters": {"p": f"@{secret}"}})
    waiting = site.alice("POST /jobs", reader | {"name": "k", "input_file_ids": [2]})["id"]
    assert [each["kind"] for each in site.alice("GET /api/workflow", id=1)["reasons"]] == ["held"]
    site.alice(f"DELETE /jobs/{waiting}")
    site.alice("POST /workflows/1/initialize_jobs")
    assert site.alice("GET /files/1")["st_mtime"] is None
    assert store.jobs.get(1).parameters == {"p": f"@{secret}"}

    client = Client(store=store)
    client.run(1)
    secret.write_text("two")
    assert site.alice("POST /api/rerun", {"id": 1, "dry_run": True})["jobs"] == 0
    assert len(client.rerun(1, dry_run=True).reasons) == 1


def test_a_workflow_from_the_command_line_belongs_to_the_user_of_that_name(site, store):
    workflow = create(store, job("a"))
    Client(store=store).update_workflow(workflow, user="bob")
    assert "only bob or an admin" in site.alice("DELETE /workflows/1", code=403)["message"]
    site.bob("DELETE /workflows/1")
