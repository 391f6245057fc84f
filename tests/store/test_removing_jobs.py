"""Deleting or canceling a job releases nothing before what that job waited for has ended."""

import random

import pytest

from tests.store.helpers import Player, create, job, statuses
from torc.model.attempts import Outcome


def tolerant(name, after):
    return job(name, after, cancel_on_blocking_job_failure=False)


@pytest.mark.parametrize("removal", ["delete", "cancel"])
def test_the_job_after_a_removed_one_waits_for_the_job_before_it(store, removal):
    workflow = create(store, job("a"), job("b", ["a"]), tolerant("c", ["b"]))
    player = Player(store, workflow, cpus=3)
    assert player.claim() == ["a"]
    getattr(store.jobs, removal)(workflow, [1])
    assert player.claim() == []
    assert player.finish("a") == ["c"]


def test_a_failure_and_a_later_run_also_pass_through_a_deleted_job(store):
    workflow = create(store, job("a"), job("b", ["a"]), job("c", ["b"]))
    player = Player(store, workflow, cpus=3)
    player.claim()
    store.jobs.delete(workflow, [1])
    player.finish("a", outcome=Outcome.FAILED)
    assert statuses(store, workflow) == {"a": "failed", "c": "canceled"}
    store.workflows.reset(workflow, start=True)
    assert player.claim() == ["a"]
    assert player.finish("a") == ["c"]


def test_a_cancel_still_cancels_its_dependents_at_once(store):
    jobs = job("a"), job("b", ["a"]), job("c", ["b"]), tolerant("d", ["c"])
    workflow = create(store, *jobs)
    store.jobs.cancel(workflow, [1])
    assert list(statuses(store, workflow).values()) == ["ready", "canceled", "canceled", "blocked"]
    assert [store.jobs.upstream(workflow, index) for index in (2, 3)] == [[1], [0, 2]]


@pytest.mark.parametrize("seed", range(20))
def test_no_job_starts_before_any_that_was_upstream_of_it(store, seed):
    dice, jobs, ancestors = random.Random(seed), [], {}
    for name in map(str, range(14)):
        after = dice.sample(sorted(ancestors), min(dice.randrange(3), len(ancestors)))
        ancestors[name] = set(after).union(*(ancestors[each] for each in after))
        jobs.append(job(name, after, cancel_on_blocking_job_failure=dice.random() < 0.3))
    workflow = create(store, *jobs, hold=(is_held := seed % 2 == 1))
    for _ in range(3):
        dice.choice([store.jobs.delete, store.jobs.cancel])(workflow, dice.sample(range(14), 2))
    if is_held:
        store.workflows.start(workflow)
    player = Player(store, workflow, cpus=14)
    started = player.claim()
    while player.held:
        now = statuses(store, workflow)
        for name in started:
            assert not {now.get(each) for each in ancestors[name]} & {"running", "ready", "blocked"}
        started = player.finish(dice.choice(sorted(player.held)))
    assert store.workflows.get(workflow).is_complete
