"""An edit of a workflow appears whole or not at all."""

import json
import signal
import threading

import pytest

from tests.faults.broker import expire_drafts
from tests.store.audit import all_keys
from tests.store.helpers import Player
from tests.support import TIMEOUT
from torc import Client, NewJob
from torc.model.errors import Conflict
from torc.store.layout.keys import Key
from torc.store.workflows import revisions

SIZE = 2500


def spec(word, first=1, size=SIZE):
    """A spec that starts later removes a job, changes all the others, and adds one."""
    sweep = {"name": "j{i}", "command": word, "parameters": {"i": f"{first}:{first + size - 1}"}}
    report = {"name": "report", "command": word, "depends_on_regexes": ["^j"]}
    return {"name": word, "jobs": [sweep, report]}


def assert_is(store, wanted, first=1, size=SIZE):
    jobs = {job.name: job for job in store.jobs.read(1)}
    assert set(jobs) == {"report", *(f"j{number}" for number in range(first, first + size))}
    assert {job.command for job in jobs.values()} == {wanted}
    assert store.workflows.get(1).settings.name == wanted
    upstream = store.jobs.upstream(1, jobs.pop("report").index)
    assert set(upstream) == {job.index for job in jobs.values()}


@pytest.fixture
def client(store, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Client(store=store)


def kill_editor(torc, proxy, script, skip=0):
    (torc.cwd / "new.json").write_text(json.dumps(spec("new", 2)))
    proxy.at_reply(script, lambda: editor.kill(), skip=skip)
    editor = torc.start("rerun", 1, "--spec", "new.json", "--no-run", "--url", proxy.url)
    assert editor.wait(TIMEOUT) == -signal.SIGKILL, editor.stderr.read()


def age_editor(store, milliseconds):
    key = store.broker.key(Key.WORKFLOW, 1)
    record = json.loads(store.broker.call("GET", key))
    record["editor"]["seen_at"] -= milliseconds
    store.broker.call("SET", key, json.dumps(record))


@pytest.mark.parametrize("afterwards", ["it expires", "another edits"])
def test_an_editor_killed_before_its_commit_changes_nothing(client, store, torc, proxy, afterwards):
    client.create(spec("old"))
    kill_editor(torc, proxy, "stage_edit")
    assert "wf:1:edit" in all_keys(store)
    assert_is(store, "old")
    if afterwards == "it expires":
        age_editor(store, 600_000)
        expire_drafts(store)
        assert_is(store, "old")
    else:
        age_editor(store, 4_900)
        client.rerun(1, spec=spec("other", 3))
        assert_is(store, "other", 3)
    assert "wf:1:edit" not in all_keys(store)


def test_an_editor_killed_after_its_commit_is_finished_by_the_next_reader(
    client, store, torc, proxy
):
    client.create(spec("old"), share=True)
    Player(store, 1, 256).run_all()
    kill_editor(torc, proxy, "change")
    assert "wf:1:edit" in all_keys(store)
    assert_is(store, "new", 2)
    assert client.workflow(1).counts["uninitialized"] == SIZE + 1
    client.rerun(1)
    order = Player(store, 1, 256).run_all()
    assert len(order) == SIZE + 1 and order[-1] == "report"


def test_every_reply_of_an_edit_may_be_lost(client, store, far, proxy, monkeypatch):
    monkeypatch.setattr(revisions, "_STEPS_PER_CALL", 2)
    client.create(spec("old", size=600))
    seen = set()
    proxy.drop_replies(lambda request: repr(request) not in seen and not seen.add(repr(request)))
    Client(store=far).rerun(1, spec=spec("new", 2, 600))
    assert proxy.dropped > 5
    assert_is(store, "new", 2, 600)
    assert (client.workflow(1).size, client.workflow(1).run_id) == (602, 2)


def test_steps_that_the_broker_has_lost_are_staged_again(client, store, far, proxy, monkeypatch):
    monkeypatch.setattr(revisions, "_STEPS_PER_CALL", 2)
    client.create(spec("old", size=600))
    key = store.broker.key(Key.EDIT, 1)
    proxy.at_reply("stage_edit", lambda: store.broker.call("RPOP", key) and None)
    Client(store=far).rerun(1, spec=spec("new", 2, 600))
    assert_is(store, "new", 2, 600)


def test_a_job_that_is_added_during_an_edit_is_kept(client, store, far, proxy):
    client.create(spec("old", size=3))
    proxy.at_reply("stage_edit", lambda: client.add_jobs(1, [NewJob("own", "true")]) and None)
    Client(store=far).rerun(1, spec=spec("new", 2, 3))
    assert [job.name for job in client.jobs(1)] == ["j2", "j3", "report", "own", "j4"]


def test_of_several_editors_at_once_the_last_wins_whole(client, store, monkeypatch):
    monkeypatch.setattr(revisions, "_STEPS_PER_CALL", 1)
    client.create(spec("old", size=600))
    done = []

    def edit(first):
        done.append(client.rerun(1, spec=spec(f"from{first}", first, 600)))

    editors = [threading.Thread(target=edit, args=[first]) for first in (2, 3, 4)]
    for editor in editors:
        editor.start()
    for editor in editors:
        editor.join()
    winner = client.workflow(1).settings.name
    assert len(done) == 3 and winner != "old"
    assert_is(store, winner, int(winner[4:]), 600)
    assert len(Player(store, 1, 256).run_all()) == 601


def test_running_jobs_refuse_an_edit_and_force_stops_only_those_affected(client, store, far, proxy):
    jobs = [{"name": name, "command": "old"} for name in ("same", "changed", "removed")]
    after = {"name": "after", "command": "old", "depends_on": ["same"]}
    client.create({"name": "test", "jobs": [*jobs, after]})
    edited = {"name": "test", "jobs": [jobs[0], jobs[1] | {"command": "new"}, after]}
    runner = Player(store, 1, 3)
    proxy.at_reply("stage_edit", lambda: runner.claim() and None)
    with pytest.raises(Conflict, match="has 3 running jobs"):
        Client(store=far).rerun(1, spec=edited)
    assert {job.command for job in client.jobs(1)} == {"old"} and "wf:1:edit" not in all_keys(store)

    client.rerun(1, spec=edited, force=True)
    assert runner.claim() == []
    assert set(runner.turn.stop) == {runner.held[name].token for name in ("changed", "removed")}
    with pytest.raises(Conflict, match="'removed' is being stopped"):
        client.rerun(1, spec={"name": "test", "jobs": jobs}, force=True)
    assert sorted(runner.finish(*runner.held)) == ["after", "changed"]
    assert runner.held["changed"].command == "new"
    runner.run_all()
    assert {job.name: job.status for job in client.jobs(1)} == dict.fromkeys(
        ("same", "changed", "after"), "completed"
    )
