"""Lost runners, lost replies and a broker that forgets."""

import shutil

import pytest

from tests.redis_server import RedisServer
from tests.store.audit import all_keys, audit
from tests.store.helpers import Player, create, graph, job, report, statuses
from tests.support import wait_until
from torc.model.attempts import Outcome
from torc.model.errors import BrokerError, BrokerUnavailable
from torc.store import Store
from torc.store.connection.endpoints import endpoint_from_url
from torc.store.layout.keys import Key
from torc.store.workflows.creation import Draft


@pytest.fixture
def server():
    with RedisServer("--appendfsync", "always") as own:
        yield own


@pytest.fixture
def own_store(server):
    opened = Store(endpoint_from_url(server.url))
    yield opened
    opened.close()


def reaped(store, player):
    store.maintain()
    return store.runners.get(player.id).status == "lost"


def forget_writes(server, action):
    """Do something, and then bring the broker back as it was before."""
    kept = shutil.copytree(server.folder / "appendonlydir", server.folder / "kept")
    result = action()
    server.kill()
    shutil.rmtree(server.folder / "appendonlydir")
    kept.rename(server.folder / "appendonlydir")
    server.start()
    return result


@pytest.mark.parametrize(
    ("outcome", "attempts", "status"),
    [(Outcome.LOST, 5, "failed"), (Outcome.OVERRAN, 2, "terminated")],
)
def test_losses_and_overruns_spend_no_retries_but_do_not_loop(store, outcome, attempts, status):
    workflow = create(store, job("a"), job("b", ["a"]))
    for attempt in range(1, attempts + 1):
        player = Player(store, workflow)
        player.claim()
        assert (player.held["a"].attempt_id, player.held["a"].retries_used) == (attempt, 0)
        player.finish("a", outcome=outcome, claim=False)
    assert statuses(store, workflow) == {"a": status, "b": "canceled"}


def test_a_retry_waits_for_its_delay(store):
    workflow = create(store, job("a"))
    player = Player(store, workflow)
    assert player.finish(*player.claim(), outcome=Outcome.RETRY, delay=0.3) == []
    [waiting] = store.jobs.read(workflow)
    assert waiting.status == "blocked"
    wait_until(lambda: (store.maintain(), player.claim())[1])
    assert store.now() >= waiting.retry_at
    assert (player.held["a"].attempt_id, player.held["a"].retries_used) == (2, 1)


def test_a_lease_requeues_all_but_held_jobs_and_a_late_result_is_refused(store):
    workflow = create(store, job("plain"), job("kept", on_runner_lost="hold"))
    late, other = Player(store, workflow, 2, lease_seconds=0.1), Player(store, workflow, 2)
    late.claim()
    wait_until(lambda: reaped(store, late))
    assert other.claim() == ["plain"]
    token = late.held["plain"].token
    assert late.session.renew() == [token]
    late.finish("plain", "kept")
    assert late.turn.refused == [token]
    assert statuses(store, workflow) == {"plain": "running", "kept": "completed"}
    assert [each.measures.cause for each in store.results.read(workflow, [0])] == ["runner_lost"]


def test_an_eviction_frees_held_jobs_for_good(store):
    workflow = create(store, job("kept", on_runner_lost="hold"), job("other", priority=0))
    player = Player(store, workflow, 2)
    player.claim()
    store.runners.lose(player.id, "evicted", [report(player.held["other"])])
    assert statuses(store, workflow) == {"kept": "ready", "other": "completed"}
    assert player.claim() == [] and player.turn.draining
    assert player.held["kept"].token in player.turn.stop


def test_thousands_of_attempts_are_taken_back(store):
    workflow = create(store, *(job(f"j{n}") for n in range(3000)))
    player = Player(store, workflow, 3000)
    assert len(player.claim()) == 3000
    store.runners.lose(player.id)
    assert store.workflows.get(workflow).counts["ready"] == 3000


def test_an_attempt_of_a_dead_runner_ran_until_the_death(store):
    workflow = create(store, job("a"))
    player = Player(store, workflow)
    player.claim()
    claimed_by = store.now()
    wait_until(lambda: store.now() > claimed_by + 0.05)
    store.runners.lose(player.id)
    [result] = store.results.read(workflow)
    assert result.measures.exec_seconds >= 0.05


def test_an_exchange_whose_reply_was_lost_counts_once(store, monkeypatch):
    workflow = create(store, job("a", priority=1), job("b"), job("c", ["a", "b"]))
    player = Player(store, workflow)
    player.claim()
    run = store.broker.run

    def lose_the_reply(*request):
        run(*request)
        raise BrokerUnavailable("the reply was lost")

    with monkeypatch.context() as patch, pytest.raises(BrokerUnavailable):
        patch.setattr(store.broker, "run", lose_the_reply)
        player.finish("a")
    assert player.finish("a") == ["b"] and not player.turn.refused
    assert statuses(store, workflow) == {"a": "completed", "b": "running", "c": "blocked"}
    assert len(list(store.results.read(workflow))) == 1


def test_runners_restore_what_a_restart_forgot(server, own_store):
    workflow = create(
        own_store,
        job("a"),
        job("b", ["a"]),
        job("c", ["b"]),
        job("spare", priority=0, labels=("x",)),
    )
    first, second = Player(own_store, workflow), Player(own_store, workflow)

    def work():
        first.finish(*first.claim(), claim=False)
        second.claim()

    forget_writes(server, work)
    newcomer = Player(own_store, workflow)
    assert newcomer.claim() == [], "claims wait for the runners that were there"
    assert second.session.renew() == [] and first.session.renew() == []
    assert newcomer.claim() == []
    assert second.finish("b") == ["c"] and not second.turn.refused
    assert [result.index for result in own_store.results.read(workflow)] == [0, 1]
    audit(own_store)


def test_jobs_that_share_gpus_keep_their_devices_across_a_restart(server, own_store):
    workflow = create(own_store, *(job(name, cpus=1, gpus=0.5) for name in "abcde"))
    runner = Player(own_store, workflow, cpus=8, gpus=2)

    def work():
        runner.claim()
        runner.finish("a", "c", claim=False)

    forget_writes(server, work)
    assert runner.session.renew() == []
    assert own_store.runners.get(runner.id).in_use.num_gpus == 2
    assert runner.finish("b") == ["e"]
    assert runner.held["e"].gpu_group == runner.held["d"].gpu_group


def test_a_forgotten_runner_whose_id_was_reused_keeps_its_job(server, own_store):
    workflow = create(own_store, job("a"))

    def work():
        player = Player(own_store, workflow)
        player.claim()
        return player

    forgotten = forget_writes(server, work)
    newcomer = Player(own_store, workflow)
    assert forgotten.id == newcomer.id
    assert forgotten.session.renew() == [] and forgotten.id != newcomer.id
    assert newcomer.claim() == []
    audit(own_store)


def test_a_broker_that_comes_back_empty_gets_no_stray_keys(server, own_store):
    own_store.workflows.ids()
    player = forget_writes(server, lambda: Player(own_store, create(own_store, job("a"))))
    assert player.claim() == [] and player.turn.workflow_over
    player.session.leave()
    assert all_keys(own_store) == set()


def test_a_full_broker_refuses_a_create_whole_and_still_takes_results(server, own_store):
    workflow = create(own_store, job("a"), job("b"))
    player = Player(own_store, workflow)
    player.claim()
    server.client.config_set("maxmemory", server.client.info()["used_memory"] + 1_500_000)
    with pytest.raises(BrokerUnavailable, match="out of memory"):
        create(own_store, *(job(f"{n:0200}") for n in range(20_000)))
    server.client.config_set("maxmemory", 1)
    assert own_store.workflows.ids() == [workflow]
    assert player.run_all() == ["a", "b"]
    own_store.workflows.delete(workflow)
    audit(own_store)


def test_an_abandoned_draft_is_removed(store):
    draft = Draft(store.broker, graph(job("a")))
    draft.upload(lambda stored: None)
    assert store.workflows.all() == [] and store.maintain() > 60
    store.broker.call("ZADD", store.broker.key(Key.MAINTENANCE), 0, f"w{draft.id}")
    store.maintain()
    assert all_keys(store) == {"meta"}


def test_a_newer_format_is_refused_untouched(server, own_store):
    server.client.hset(own_store.broker.key(Key.META), mapping={"format": 99, "server": "old"})
    changes = server.client.info()["rdb_changes_since_last_save"]
    with pytest.raises(BrokerError, match="format version 99"):
        create(own_store, job("a"))
    assert server.client.info()["rdb_changes_since_last_save"] == changes
