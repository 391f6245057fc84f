"""Changing another user's workflow, and the record of who changed what."""

import os

import pytest

from tests.store.helpers import Player
from torc.client.client import Client
from torc.model.errors import Conflict

ALICE, BOB = {"TORC_USERNAME": "alice"}, {"TORC_USERNAME": "bob"}


@pytest.fixture
def workflow(cli, monkeypatch):
    monkeypatch.setenv("TORC_USERNAME", "alice")
    created = cli.create([{"name": "a", "command": "true"}, {"name": "b", "command": "true"}])
    monkeypatch.setenv("TORC_USERNAME", "bob")
    return created


@pytest.mark.parametrize(
    "words",
    [
        "jobs cancel 1",
        "jobs delete 1",
        "jobs update 1 --priority 3",
        "jobs create 1 --name c --command true",
        "cancel 1 --no-prompts",
        "workflows update 1 --name mine",
        "workflows reset-status 1 --no-prompts",
        "user-data create 1 --name n --data 1",
    ],
)
def test_a_change_to_another_users_workflow_needs_force_and_is_recorded(cli, workflow, words):
    before = cli.items("events", "list", workflow)
    assert {event["user"] for event in before} == {"alice"}
    assert "belongs to alice" in cli.refuses(*words.split())
    assert cli.items("events", "list", workflow) == before
    cli(*words.split(), "--force")
    after = cli.items("events", "list", workflow)[len(before) :]
    assert {event["user"] for event in after} == {"bob"}


def test_another_user_may_run_the_jobs_and_is_not_their_author(cli, workflow):
    cli("run", workflow)
    ends = cli.items("events", "list", workflow, "--type", "job_completed")
    assert [event["user"] for event in ends] == [None, None]


def test_a_job_may_change_its_own_workflow(cli, workflow, monkeypatch):
    monkeypatch.setenv("TORC_WORKFLOW_ID", str(workflow))
    cli("jobs", "update", 1, "--priority", 3)
    assert cli.json("jobs", "get", 1)["priority"] == 3


def test_on_a_terminal_the_question_names_the_owner(torc):
    torc("create", torc.spec([{"name": "a", "command": "true"}]), env=ALICE)
    for answer, status in ((b"n\n", "ready"), (b"y\n", "canceled")):
        keyboard, terminal = os.openpty()
        os.write(keyboard, answer)
        asked = torc.start("jobs", "cancel", 1, env=BOB, stdin=terminal).communicate()[1]
        os.close(keyboard), os.close(terminal)
        assert "belongs to alice" in asked
        assert torc.json("jobs", "get", 1)["status"] == status


def test_a_limit_and_a_runner_name_who_changed_them(cli, store, workflow):
    runner = Player(store, None)
    cli("compute-nodes", "drain", runner.id)
    assert cli.json("compute-nodes", "get", runner.id)["stopped_by"] == "bob"
    cli("limits", "set", "vcs", 2)
    assert cli.items("limits", "list")[0]["set_by"] == "bob"


def test_a_client_changes_another_users_workflow_only_with_force(store, workflow):
    client = Client(store=store)
    with pytest.raises(Conflict, match=r"belongs to alice; use Client\(force=True\)"):
        client.cancel_jobs([1])
    assert client.job(1).status == "ready"
    Client(store=store, force=True).cancel_jobs([1])
    client.run(workflow)
    assert [job.status for job in client.jobs(workflow)] == ["canceled", "completed"]


def test_a_job_speaks_for_its_workflows_owner(cli, store, workflow, monkeypatch):
    bobs = cli.create([{"name": "a", "command": "true"}])
    monkeypatch.setenv("TORC_USERNAME", "alice")
    alices = cli.create([{"name": "a", "command": "true"}])
    monkeypatch.setenv("TORC_USERNAME", "daemon")
    monkeypatch.setenv("TORC_WORKFLOW_ID", str(workflow))
    assert Client(store=store).update_workflow(alices, name="new").settings.name == "new"
    with pytest.raises(Conflict, match="belongs to bob"):
        Client(store=store).update_workflow(bobs, name="new")


def test_a_delete_is_on_record(cli, workflow):
    name = cli.json("workflows", "get", workflow)["name"]
    cli("delete", workflow, "--force", "--no-prompts")
    cli("limits", "set", "v c s", 2)
    cli("limits", "delete", "v c s")
    found = [(e["type"], e["user"], e["data"]) for e in cli.items("events", "deletions")]
    assert found == [
        ("workflow_deleted", "bob", {"workflow_id": workflow, "name": name, "owner": "alice"}),
        ("limit_deleted", "bob", {"name": "v c s"}),
    ]
    assert "it was deleted by bob at 20" in cli.refuses("events", "list", workflow)
    assert "deleted" not in cli.refuses("status", workflow + 1)


def test_who_added_or_removed_a_user_is_on_record(cli, monkeypatch):
    monkeypatch.setenv("TORC_USERNAME", "ada")
    cli("users", "add", "eve", "--role", "admin")
    cli.refuses("users", "add", "eve")
    monkeypatch.setenv("TORC_USERNAME", "bob")
    cli("users", "remove", "eve")
    cli.refuses("users", "remove", "eve")
    history = cli.items("users", "history")
    assert [(each["type"], each["name"], each["role"], each["by"]) for each in history] == [
        ("user_added", "eve", "admin", "ada"),
        ("user_removed", "eve", None, "bob"),
    ]
    assert cli.items("events", "deletions") == []
