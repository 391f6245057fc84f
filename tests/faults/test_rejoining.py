"""Awkward histories of a runner that has to tell the broker what it holds."""

import pytest

from tests.store.helpers import Player, create, graph, job, statuses
from tests.support import wait_until
from torc.model.attempts import Outcome
from torc.model.errors import BrokerUnavailable


def reap(store, player):
    wait_until(lambda: (store.maintain(), store.runners.get(player.id).status == "lost")[1])


def outcomes(store, workflow):
    return [(result.attempt_id, result.outcome) for result in store.results.read(workflow)]


def test_a_runner_that_misses_the_verdict_on_its_jobs_asks_again(store, far, proxy):
    workflow = create(store, job("a"))
    late = Player(far, workflow, lease_seconds=0.3)
    late.claim()
    reap(store, late)
    assert Player(store, workflow).claim() == ["a"]

    proxy.at_reply("reassert", proxy.cut)
    with pytest.raises(BrokerUnavailable):
        late.session.renew()
    proxy.heal()
    assert late.session.renew() == [late.held["a"].token]


def test_a_runner_that_is_lost_again_while_it_rejoins_keeps_its_held_job(store, far, proxy):
    workflow = create(store, job("kept", priority=1, on_runner_lost="hold"), job("next"))
    slow = Player(far, workflow, lease_seconds=0.3)
    slow.claim()
    reap(store, slow)
    proxy.at_reply("join", lambda: reap(store, slow))
    assert slow.session.renew() == []
    assert slow.finish("kept") == ["next"]


def test_a_second_power_cut_in_the_middle_of_a_replay_loses_nothing(store, far, proxy, server):
    workflow = create(store, *(job(f"j{number}") for number in range(300)))
    player = Player(far, workflow, 300)
    with server.forgetting():
        player.run_all()
    proxy.at_reply("reassert", server.checkpoint())
    player.session.renew()
    assert store.workflows.get(workflow).counts["completed"] == 300


@pytest.mark.parametrize("first_end", [Outcome.RETRY, Outcome.UNSTARTED])
@pytest.mark.parametrize("later_is_back_first", [True, False])
def test_a_forgotten_handover_is_restored_in_any_order(
    store, server, first_end, later_is_back_first
):
    workflow = create(store, job("a"))
    earlier, later = Player(store, workflow), Player(store, workflow)
    earlier.claim()
    with server.forgetting():
        earlier.finish("a", outcome=first_end, claim=False)
        later.claim()
    for player in (later, earlier) if later_is_back_first else (earlier, later):
        assert player.session.renew() == []
    assert earlier.claim() == []
    later.finish("a")
    assert outcomes(store, workflow)[-1] == (2 if first_end == "retry" else 1, "completed")


@pytest.mark.parametrize("later_is_back_first", [True, False])
def test_so_is_one_from_an_attempt_that_a_rerun_stopped(store, server, later_is_back_first):
    workflow = create(store, job("a"))
    earlier, later = Player(store, workflow), Player(store, workflow)
    earlier.finish(*earlier.claim(), outcome=Outcome.RETRY)
    store.workflows.reset(workflow, start=True)
    with server.forgetting():
        earlier.finish("a", claim=False)
        later.run_all()
    for player in (later, earlier) if later_is_back_first else (earlier, later):
        player.session.renew()
    assert statuses(store, workflow) == {"a": "completed"}


def test_a_claim_that_was_declined_does_not_take_the_job_back(store, far, proxy, server):
    workflow = create(store, job("a"))
    decliner, successor = Player(far, workflow), Player(store, workflow)
    decliner.claim()
    proxy.at_reply("exchange", proxy.cut)
    with pytest.raises(BrokerUnavailable):
        decliner.finish("a", outcome=Outcome.UNSTARTED, claim=False)
    assert successor.claim() == ["a"]
    with server.down():
        proxy.heal()
    decliner.session.renew()
    assert successor.session.renew() == []


def test_a_runner_replays_before_it_leaves(store, server):
    workflow = create(store, job("a"))
    player = Player(store, workflow)
    player.claim()
    with server.forgetting():
        player.finish("a")
    player.session.leave()
    assert statuses(store, workflow) == {"a": "completed"}


def test_a_new_workflow_inherits_neither_the_id_nor_the_results_of_a_forgotten_one(store, server):
    daemon = Player(store, None)
    with server.forgetting():
        forgotten = create(store, job("a"))
        daemon.run_all()
    daemon.session.renew()
    workflow = create(store, job("a"))
    with server.down():
        pass
    assert daemon.claim() == ["a"]
    assert workflow != forgotten


def test_nor_does_one_that_gets_its_id_before_the_daemon_is_back(store, server):
    daemon = Player(store, None)
    with server.forgetting():
        forgotten = create(store, job("a"))
        daemon.run_all()
    assert create(store, job("a")) == forgotten
    assert daemon.claim() == ["a"]


@pytest.mark.parametrize("has_ended", [True, False])
@pytest.mark.parametrize("more_restarts", [0, 2])
def test_nor_does_a_job_that_is_added_in_the_place_of_a_forgotten_one(
    store, server, has_ended, more_restarts
):
    workflow = create(store, job("kept"))
    player = Player(store, workflow, cpus=2)
    with server.forgetting():
        ids = store.jobs.append(workflow, graph(job("added")).jobs)
        assert player.claim() == ["kept", "added"]
        if has_ended:
            player.finish("added")
    assert store.jobs.append(workflow, graph(job("added")).jobs) == ids
    for number in range(more_restarts):
        with server.down():
            pass
        store.jobs.append(workflow, graph(job(f"later{number}")).jobs)
    stopped = player.session.renew()
    assert stopped == ([] if has_ended else [player.held["added"].token])
    found = statuses(store, workflow)
    assert (found["kept"], found["added"]) == ("running", "ready")


def test_the_result_of_a_job_that_was_added_between_two_restarts_is_restored(store, server):
    workflow = create(store, job("a"))
    for name in ("b", "c"):
        with server.down():
            pass
        store.jobs.append(workflow, graph(job(name)).jobs)
    player = Player(store, workflow)
    with server.forgetting():
        player.run_all()
    store.jobs.append(workflow, graph(job("d")).jobs)
    player.session.renew()
    assert statuses(store, workflow) == dict.fromkeys("abc", "completed") | {"d": "ready"}


def test_a_repeated_rerun_does_not_inherit_the_results_of_a_forgotten_one(store, server):
    workflow = create(store, job("a"))
    player = Player(store, workflow)
    player.run_all()
    with server.forgetting():
        store.workflows.reset(workflow, start=True)
        player.run_all()
    player.session.renew()
    store.workflows.reset(workflow, start=True)
    with server.down():
        pass
    assert player.claim() == ["a"]


def test_a_result_that_was_refused_is_not_replayed(store, server):
    workflow = create(store, job("a"))
    player = Player(store, workflow)
    player.run_all()
    with server.forgetting():
        store.workflows.reset(workflow, start=True)
        player.claim()
    player.finish("a")
    assert player.turn.refused
    store.workflows.reset(workflow, start=True)
    with server.down():
        pass
    assert player.claim() == ["a"]


def test_a_runner_that_is_turned_away_after_a_restart_soon_asks_again(store, server):
    workflow = create(store, job("a"))
    prompt, _silent = Player(store, workflow), Player(store, workflow)
    with server.down():
        pass
    assert prompt.claim() == []
    assert prompt.turn.maintenance_in < 1
