"""Who gets which job, and in what order."""

import pytest
from msgspec.structs import replace

from tests.store.helpers import Player, create, job
from torc.model.attempts import Outcome
from torc.model.errors import Conflict, InvalidInput
from torc.model.resources import Capacity
from torc.store import Edit


def many(prefix, count, **fields):
    return [job(f"{prefix}{number}", **fields) for number in range(count)]


@pytest.mark.parametrize("is_daemon", [False, True])
@pytest.mark.parametrize(
    ("offered", "taken"),
    [
        ((), {"plain"}),
        (("windows",), {"windows"}),
        (("gpu", "windows"), {"windows", "gpu", "both"}),
        (("license-server",), {"licence"}),
        (("Windows",), set()),
        (("win",), set()),
        (("{a}:b %2C*",), {"odd"}),
    ],
)
def test_a_runner_takes_the_jobs_whose_labels_it_covers(store, offered, taken, is_daemon):
    workflow = create(
        store,
        job("plain"),
        job("windows", labels=("windows",)),
        job("gpu", labels=("gpu",)),
        job("both", labels=("gpu", "windows")),
        job("licence", labels=("license-server",)),
        job("split", labels=("license-server", "windows")),
        job("odd", labels=("{a}:b %2C*",)),
    )
    player = Player(store, None if is_daemon else workflow, 8, labels=offered)
    assert set(player.claim()) == taken


def test_priority_holds_across_label_sets_and_sizes(store):
    workflow = create(
        store,
        job("low", priority=1, labels=("a",), cpus=2),
        job("top", priority=2**31 - 1, labels=("b",), cpus=2, memory=5),
        job("next", priority=2**31 - 2, labels=("a", "b"), cpus=2, gpus=1, runtime=10**9),
    )
    assert Player(store, workflow, 2, gpus=1, labels=("a", "b")).run_all() == ["top", "next", "low"]


def test_gpu_jobs_go_first_and_then_the_longest_path(store):
    workflow = create(
        store,
        *many("leaf", 3, cpus=1, runtime=50),
        job("head", cpus=1, runtime=10),
        job("tail", ["head"], cpus=1, runtime=100),
        job("gpu", cpus=1, gpus=1, runtime=1),
    )
    order = Player(store, workflow, 1, gpus=1).run_all()
    assert order == ["gpu", "head", "tail", "leaf0", "leaf1", "leaf2"]


def test_jobs_that_wait_for_the_only_gpu_do_not_hide_a_cpu_job(store):
    workflow = create(store, *many("gpu", 500, priority=9, cpus=1, gpus=1), job("cpu"))
    assert Player(store, workflow, 4, gpus=1).claim() == ["gpu0", "cpu"]


@pytest.mark.parametrize(
    ("capacity", "needs", "count"),
    [
        (Capacity(8, 1000), {"cpus": 3}, 2),
        (Capacity(8, 1000), {"cpus": 1, "memory": 300}, 3),
        (Capacity(8, 1000), {"cpus": 1, "memory": 1001}, 0),
        (Capacity(max_parallel_jobs=5), {"cpus": 64, "memory": 10**6}, 5),
        (Capacity(max_parallel_jobs=5), {"cpus": 1, "gpus": 1}, 0),
        (Capacity(4, num_nodes=4), {"cpus": 2}, 2),
        (Capacity(4, num_nodes=4, spreads=True), {"cpus": 2}, 8),
        (Capacity(4, num_nodes=4, spreads=True), {"cpus": 5}, 0),
        (Capacity(4, num_nodes=4, spreads=True), {"cpus": 1, "nodes": 2}, 2),
        (Capacity(4, num_nodes=4), {"cpus": 1, "nodes": 3}, 1),
        (Capacity(4), {"cpus": 1, "nodes": 2}, 0),
        (Capacity(1000), {}, 600),
    ],
)
def test_a_runner_gets_all_that_fits_and_no_more(store, capacity, needs, count):
    workflow = create(store, *many("j", 600, **needs))
    assert len(Player(store, workflow, capacity=capacity).claim()) == count


def test_a_declared_runtime_must_fit_the_time_left(store):
    jobs = job("long", cpus=1, runtime=60), job("short", cpus=1, runtime=2), job("undeclared")
    player = Player(store, create(store, *jobs), 4, seconds_left=10)
    assert player.claim() == ["undeclared", "short"]
    player.session.set_seconds_left(100)
    assert player.claim() == ["long"]


def test_a_scheduler_is_a_preference_unless_strict_and_a_placement_is_a_rule(store):
    jobs = (
        job("other", priority=9, scheduler="b"),
        job("own", scheduler="a"),
        job("placed", priority=9, placement="gpu queue"),
    )
    assert Player(store, create(store, *jobs), scheduler="a").run_all() == ["own", "other"]
    strict = Player(store, create(store, *jobs), scheduler="a", strict_scheduler=True)
    assert strict.run_all() == ["own"]
    assert Player(store, create(store, *jobs), placement="gpu queue").claim() == ["placed"]


@pytest.mark.parametrize("priority", [0, 5])
def test_one_runner_reserves_room_for_a_large_job(store, priority):
    workflow = create(
        store,
        *many("small", 100),
        job("gate", priority=9),
        job("large", ["gate"], priority, cpus=4, runtime=60),
    )
    first, second = Player(store, workflow, 4), Player(store, workflow, 4)
    first.claim(), second.claim()
    assert first.finish("gate") == []
    assert len(second.finish(next(iter(second.held)))) == 1
    verdicts = store.jobs.explain(workflow, 50, [first.id, second.id])
    assert [verdict.obstacle for verdict in verdicts] == ["reserved", "busy"]
    assert first.finish("small0", "small1") == []
    assert first.finish("small2") == ["large"]


def test_a_runner_with_a_reservation_fills_in_with_jobs_that_end_in_time(store):
    workflow = create(
        store,
        job("running", priority=9, cpus=2, runtime=1000),
        job("large", priority=5, cpus=4, runtime=10),
        job("too_long", cpus=1, runtime=2000),
        job("undeclared"),
        job("in_time", cpus=1, runtime=500),
    )
    assert Player(store, workflow, 4).claim() == ["running", "in_time"]


def test_small_jobs_with_longer_paths_do_not_pass_a_large_one_for_ever(store):
    workflow = create(
        store, *many("small", 500, cpus=1, runtime=100), job("large", cpus=4, runtime=1)
    )
    player = Player(store, workflow, 4)
    started = player.claim()
    while "large" not in started:
        started += player.finish(next(iter(player.held)))
    assert len(started) < 80


def test_a_daemon_takes_workflows_in_turn_within_a_priority(store):
    create(store, *many("big", 1000))
    daemon = Player(store, None, 1)
    daemon.claim()
    create(store, *many("small", 10))
    create(store, *many("urgent", 3, priority=1))
    order = [daemon.finish(*daemon.held)[0] for _ in range(23)]
    assert order[:3] == ["urgent0", "urgent1", "urgent2"]
    assert sum(name.startswith("small") for name in order) == 10


def test_a_new_daemon_finds_the_work_of_many_workflows(store):
    for number in range(30):
        create(store, *[job(f"j{number}_{size}", cpus=1, memory=size) for size in range(1, 30)])
    assert len(Player(store, None, 2000).claim()) == 30 * 29


def test_one_ready_job_wakes_one_idle_runner(store):
    workflow = create(store, job("moved", labels=("nobody",)), job("never", labels=("nobody",)))
    players = [Player(store, workflow, labels=("a",)) for _ in range(5)]
    for player in players:
        assert player.session.listen().next(5) == b""
        assert player.claim() == []
    store.jobs.edit(workflow, [0], Edit(profile=lambda old: replace(old, labels=("a",))))
    for player in players:  # A message that follows shows that no wake-up is still on its way.
        assert store.runners.ask(player.id, b"mark", timeout=0) is None
    woken = [player for player in players if player.session.listen().next(5) == b""]
    assert [player.claim() for player in woken] == [["moved"]]


def test_a_limit_is_shared_by_workflows_and_comes_back_however_a_job_ends(store):
    store.limits.set("vcs licence", 3)
    needs = {"limits": (("vcs licence", 1),)}
    first = Player(store, create(store, *many("a", 9, **needs)), 2)
    other = create(store, *many("b", 9, **needs), job("free"))
    second = Player(store, other, 8)
    assert (first.claim(), sorted(second.claim())) == (["a0", "a1"], ["b0", "free"])
    assert store.jobs.explain(other, 1, [second.id])[0].obstacle == "limit"
    # The other workflow has been waiting, so it is next.
    assert first.finish("a0", outcome=Outcome.FAILED) == []
    assert second.claim() == ["b1"]
    store.workflows.delete(other)
    with pytest.raises(Conflict, match="running jobs use"):
        store.limits.delete("vcs licence")
    assert store.limits.list()[0].used == 3
    store.runners.lose(second.id)
    assert store.limits.list()[0].used == 1


def test_a_job_that_needs_much_of_a_limit_is_not_starved(store):
    store.limits.set("licence", 3)
    workflow = create(
        store,
        *many("one", 50, limits=(("licence", 1),)),
        job("gate", priority=9),
        job("all", ["gate"], 1, limits=(("licence", 3),)),
    )
    player = Player(store, workflow, 8)
    player.claim()
    assert player.finish("gate", "one0") == []
    assert player.finish("one1", "one2") == ["all"]


def test_an_unknown_limit_is_refused_at_create(store):
    store.limits.set("vcs-licence", 1)
    with pytest.raises(InvalidInput, match="did you mean 'vcs-licence'"):
        create(store, job("a", limits=(("vcs-license", 1),)))
    assert store.workflows.ids() == []


@pytest.mark.parametrize("is_daemon", [False, True])
def test_a_job_is_found_behind_more_waiting_ones_than_a_script_can_look_at(store, is_daemon):
    store.limits.set("licence", 0)
    waits = {"priority": 1, "cpus": 1, "limits": (("licence", 1),)}
    for _ in range(700 if is_daemon else 0):
        create(store, job("waits", **waits))
    shapes = (job(f"waits{size}", memory=size, **waits) for size in range(1, 7000))
    workflow = create(store, *shapes, job("free"))
    player = Player(store, None if is_daemon else workflow, 8)
    assert player.claim() == ["free"]
    store.workflows.delete(workflow)


def test_a_runner_that_is_next_for_a_limit_asks_again_before_its_place_lapses(store):
    store.limits.set("licence", 1)
    player = Player(store, create(store, *many("j", 2, limits=(("licence", 1),))), 2)
    assert player.claim() == ["j0"]
    assert player.turn.maintenance_in < 5
