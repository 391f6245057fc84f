"""A job that was canceled on purpose stays canceled until someone asks for it."""

import pytest
from msgspec.structs import replace

from tests.store.helpers import Player, create, job, statuses
from torc import Client
from torc.model.attempts import Outcome
from torc.model.errors import Conflict


@pytest.fixture
def client(store):
    create(
        store,
        job("bad"),
        job("unwanted"),
        job("after_bad", ["bad"]),
        job("after_unwanted", ["unwanted"]),
        job("unwanted_after_bad", ["bad"]),
        job("regardless", ["unwanted"], cancel_on_blocking_job_failure=False),
    )
    client = Client(store=store)
    client.cancel_jobs([2, 5])
    return client


def canceled(store):
    return {name for name, status in statuses(store, 1).items() if status == "canceled"}


@pytest.mark.parametrize("env", [None, {"A": "b"}])
@pytest.mark.parametrize("ending", ["failure", "cancel of the workflow"])
def test_a_rerun_resumes_all_but_what_was_canceled_on_purpose(store, client, ending, env):
    player = Player(store, 1)
    if ending == "failure":
        player.claim()
        player.finish("bad", outcome=Outcome.FAILED, claim=False)
    else:
        client.cancel(1)
    preview, reset = client.rerun(1, env=env, dry_run=True), client.rerun(1, env=env)
    assert (preview.reasons, preview.left_canceled) == (reset.reasons, 2)
    assert not reset.reasons.keys() & {1, 3, 4}
    assert sorted(player.run_all()) == ["after_bad", "bad", "regardless"]
    assert canceled(store) == {"unwanted", "after_unwanted", "unwanted_after_bad"}
    assert "--include-canceled" in client.why(4).advice

    client.rerun(1, env=env, include_canceled=True)
    assert not canceled(store)
    client.cancel(1)
    assert client.rerun(1).left_canceled == 0
    assert not canceled(store)


def test_naming_one_such_job_brings_back_only_it_and_its_dependents(store, client):
    client.reset(1, job_ids=[2], start=True)
    assert canceled(store) == {"unwanted_after_bad"}


def test_the_command_says_what_it_left_and_does_not_claim_success(cli):
    cli("create", cli.spec([{"name": "a", "command": "true"}]))
    cli("jobs", "cancel", 1)
    assert "1 job canceled on purpose" in cli("rerun", 1, code=1).stderr
    cli("rerun", 1, "--include-canceled")
    assert cli.statuses(1) == {"a": "completed"}


def test_a_rerun_does_not_start_a_held_workflow_unless_forced(store):
    create(store, job("a"), job("unwanted"), hold=True)
    client = Client(store=store)
    client.cancel_jobs([2])
    with pytest.raises(Conflict, match="is held and has not run yet"):
        client.rerun(1)
    assert statuses(store, 1) == {"a": "uninitialized", "unwanted": "canceled"}
    client.rerun(1, force=True)
    assert statuses(store, 1) == {"a": "ready", "unwanted": "canceled"}


def test_a_reset_says_that_a_failed_dependency_cancels_the_job_again(cli):
    after = {"name": "b", "command": "true", "depends_on": ["a"]}
    cli("run", cli.spec([{"name": "a", "command": "false"}, after]), code=None)
    assert "1 job will not run" in cli("jobs", "reset-status", 2, "--reinit", "--no-prompts").stderr
    assert cli.statuses(1) == {"a": "failed", "b": "canceled"}
    assert "will not run" not in cli("rerun", 1, "--no-run").stderr


def test_an_import_remembers_what_was_canceled_on_purpose(store, client):
    player = Player(store, 1)
    player.claim()
    player.finish("bad", outcome=Outcome.FAILED, claim=False)
    client.import_workflow(client.export_workflow(1, results=True))
    assert client.rerun(2).left_canceled == client.rerun(1).left_canceled == 2
    assert statuses(store, 2) == statuses(store, 1)


def test_a_driven_workflow_is_pointed_to_its_driver(cli, store):
    cli.create([{"name": "a", "command": "false"}, {"name": "b", "command": "true"}])
    store.workflows.update(1, lambda old: replace(old, driver="dfm run"))
    cli("jobs", "cancel", 2)
    for said in (cli("run", 1), cli("why", 2)):
        assert "`dfm run`" in said.stdout + said.stderr
