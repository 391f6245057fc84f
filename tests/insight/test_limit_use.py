"""Who holds a limit, and who waits for it."""

import pytest

from tests.store.helpers import Player, create, graph, job
from torc.model.errors import InvalidInput
from torc.model.workflow import WorkflowSettings
from torc.services.explain.jobs import why_job
from torc.services.fleet.following_limits import follow_once
from torc.services.fleet.limit_use import read_limit_uses


def needing(name, amount=1, after=()):
    return job(name, after, limits=(("vcs", amount),))


@pytest.fixture
def player(store):
    """Holds both licences for Ada's jobs 1 and 2, while the jobs 4 and 5 of another wait."""
    store.limits.set("vcs", 2)
    adas = graph(needing("a"), needing("b"), job("unlimited"))
    adas.settings = WorkflowSettings("sims", user="ada")
    store.workflows.create(adas)
    player = Player(store, None, cpus=9)
    player.claim()
    create(store, needing("c"), needing("d", 2), needing("blocked", after=["c"]))
    return player


def use_of(store):
    (use,) = read_limit_uses(store)
    holders = sorted((each.job.name, each.amount) for each in use.holders)
    return holders, sorted((each.queue.ready, each.amount) for each in use.waiters)


def test_holders_are_running_jobs_and_waiters_need_more_than_is_free(store, player):
    assert use_of(store) == ([("a", 1), ("b", 1)], [(1, 1), (1, 2)])
    player.finish("a", claim=False)
    assert use_of(store) == ([("b", 1)], [(1, 2)])


def test_a_canceled_job_holds_its_share_until_it_has_ended(store, player):
    store.workflows.cancel(1)
    assert use_of(store)[0] == [("a", 1), ("b", 1)]


def test_why_names_the_holders_also_at_a_limit_of_0(store, player):
    held = "it is held by job 1 'a' of ada's workflow 1 and job 2 'b' of ada's workflow 1."
    assert why_job(store, 4).text.endswith(held)
    store.limits.set("vcs", 0)
    assert why_job(store, 4).text.endswith(f"is only 0, and one job needs 1; 2 in use; {held}")


def test_a_followed_count_ages_while_its_command_fails(store, player):
    counted_at = follow_once(store, "vcs", "echo 0", None, 0).followed_at
    assert counted_at <= store.now()
    assert "whose last count is" in why_job(store, 4).advice
    with pytest.raises(InvalidInput):
        follow_once(store, "vcs", "false", None, 0)
    player.finish("a")
    assert [(each.total, each.followed_at) for each in store.limits.list()] == [(0, counted_at)]
    store.limits.set("vcs", 3)
    assert store.limits.list()[0].followed_at is None
