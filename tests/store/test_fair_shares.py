"""Daemons and limits are shared by user first, and then by workflow."""

from collections import Counter

import pytest
from msgspec.structs import replace

from tests.store.helpers import Player, graph, job

LICENCE = {"limits": (("licence", 1),)}


def create_for(store, user, name, **needs):
    made = graph(*(job(f"{name}-{number}", **needs) for number in range(60)))
    made.settings = replace(made.settings, user=user)
    return store.workflows.create(made)


def four_against_one(store, **needs):
    alices = [create_for(store, "alice", f"alice{number}", **needs) for number in range(4)]
    return [*alices, create_for(store, "bob", "bob", **needs)]


def starts(players, count):
    """End one job at a time, let every runner ask, and count the first starts by workflow."""
    started = []
    while len(started) < count:
        before = len(started)
        for player in players:
            started += player.finish(*list(player.held)[:1])
            for other in players:
                started += other.claim()
        assert len(started) > before
    return Counter(name.partition("-")[0] for name in started[:count])


def assert_fair(counts):
    assert 22 <= counts.pop("bob") <= 26
    assert len(counts) == 4 and min(counts.values()) >= 5


@pytest.mark.parametrize("slots", [1, 4])
def test_a_daemon_is_shared_by_users_first(store, slots):
    four_against_one(store)
    assert_fair(starts([Player(store, None, slots)], 50))


@pytest.mark.parametrize("are_daemons", [False, True])
@pytest.mark.parametrize("total", [1, 3])
def test_a_limit_is_shared_by_users_first(store, total, are_daemons):
    store.limits.set("licence", total)
    workflows = four_against_one(store, **LICENCE)
    players = [Player(store, None if are_daemons else workflow, 8) for workflow in workflows]
    assert_fair(starts(players, 50))


def test_jobs_that_need_two_limits_do_not_block_each_other(store):
    for name in "ab":
        store.limits.set(name, 1)
    kinds = {"alice": "a", "bob": "b", "carol": "ab", "dave": "ab"}
    players = [
        Player(store, create_for(store, user, user, limits=tuple((name, 1) for name in names)), 8)
        for user, names in kinds.items()
    ]
    assert min(map(starts(players, 40).__getitem__, kinds)) >= 6
