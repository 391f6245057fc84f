"""Runners that fall silent or are lost stay in sight, with their jobs."""

import json

from tests.store.helpers import Player, create, job
from torc.services.fleet.losses import affected_jobs, runners_out_of_touch
from torc.store.layout.keys import Key


def silence(store, runner_id, seconds):
    """As if the runner's last word had come this much earlier."""
    key = store.broker.key(Key.RUNNER, runner_id)
    state = json.loads(store.broker.call("HGET", key, "state"))
    state["seen_at"] -= seconds * 1000
    store.broker.call("HSET", key, "state", json.dumps(state))


def run_out_the_lease(store, runner_id):
    silence(store, runner_id, 1000)
    key = store.broker.key(Key.RUNNER, runner_id)
    state = json.loads(store.broker.call("HGET", key, "state"))
    store.broker.call("HSET", key, "state", json.dumps(state | {"overdue": store.now() * 1000 - 1}))
    store.broker.call("ZADD", store.broker.key(Key.MAINTENANCE), 0, f"r{runner_id}")
    store.maintain()


def shown(store):
    runners = runners_out_of_touch(store)
    affected = affected_jobs(store, runners, 3)
    return [
        (runner.activity, held, taken_back, [each.name for each in examples])
        for runner in runners
        for held, taken_back, examples in [affected[runner.id]]
    ]


def test_a_runner_is_silent_and_then_lost_with_its_jobs(store):
    workflow = create(store, job("a"), job("kept", on_runner_lost="hold"))
    player = Player(store, workflow, cpus=2)
    player.claim()
    Player(store, workflow)
    assert shown(store) == []
    silence(store, player.id, 50)
    assert shown(store) == [("silent", 2, 0, ["a", "kept"])]
    silence(store, player.id, 300)
    assert shown(store) == [("lost", 2, 0, ["a", "kept"])]
    run_out_the_lease(store, player.id)
    assert shown(store) == [("lost", 1, 1, ["kept", "a"])]
    store.runners.lose(player.id, "evicted")
    assert shown(store) == [("evicted", 0, 2, ["a", "kept"])]


def test_a_loss_is_listed_for_an_hour_or_while_the_runner_holds_jobs(store, monkeypatch):
    workflow = create(store, job("kept", on_runner_lost="hold"), *(job(f"j{i}") for i in range(30)))
    holding, dead = Player(store, workflow), Player(store, None, cpus=30)
    assert (holding.claim(), len(dead.claim())) == (["kept"], 30)
    run_out_the_lease(store, holding.id)
    store.runners.lose(dead.id)
    assert [each[:3] for each in shown(store)] == [("lost", 1, 0), ("dead", 0, 30)]
    monkeypatch.setattr("torc.store.runners.registry._LOSS_LISTED_SECONDS", -1)
    assert [each[0] for each in shown(store)] == ["lost"]


def test_a_runner_that_leaves_or_comes_back_is_not_lost(store):
    workflow = create(store, job("a"))
    back = Player(store, workflow)
    back.claim()
    Player(store, workflow).session.leave()
    run_out_the_lease(store, back.id)
    assert len(shown(store)) == 1
    back.session.renew()
    assert shown(store) == []


def test_a_dead_daemon_outlasts_the_workflow_of_its_jobs(store):
    workflow, daemon = create(store, job("a")), Player(store, None)
    daemon.claim()
    store.runners.lose(daemon.id)
    store.workflows.delete(workflow)
    assert shown(store) == [("dead", 0, 1, [])]
