"""The first write raises the format of a namespace, unless a runner of format 1 is alive.

These runners only look old. tests/released has real ones.
"""

import json

import pytest

from tests.store.helpers import Player, create, job, statuses
from torc.model.errors import Conflict
from torc.store import Edit
from torc.store.layout.keys import Key


def stored_format(store):
    return int(store.broker.call("HGET", store.broker.key(Key.META), "format"))


def make_old(store, *players, silent_seconds=0):
    store.broker.call("HSET", store.broker.key(Key.META), "format", 1)
    for player in players:
        key = store.broker.key(Key.RUNNER, player.id)
        state = json.loads(store.broker.call("HGET", key, "state"))
        assert state.pop("format") == 2
        state["seen_at"] -= silent_seconds * 1000
        store.broker.call("HSET", key, "state", json.dumps(state))


def test_writes_wait_for_the_old_runners_and_reads_change_nothing(store):
    workflow, other = create(store, job("a"), job("b")), create(store, job("c"))
    daemon = Player(store, None, hostname="lab")
    allocated = Player(store, workflow, hostname="node7", lease_seconds=None)
    make_old(store, daemon)
    make_old(store, allocated, silent_seconds=10_000)
    for write in (
        lambda: create(store, job("new")),
        lambda: store.jobs.edit(workflow, [0], Edit(command="other")),
        lambda: store.workflows.reset(workflow),
        lambda: Player(store, workflow),
    ):
        with pytest.raises(Conflict, match=r"\(1 on lab, 2 on node7\).*compute-nodes drain"):
            write()
    assert [each.command for each in store.jobs.read(workflow)] == ["run a", "run b"]

    store.workflows.cancel(other)
    store.runners.drain(daemon.id)
    daemon.session.leave()
    assert allocated.run_all() == ["a", "b"]
    store.runners.lose(allocated.id, "evicted")
    assert store.jobs.find(workflow, ["b"]) == {"b": 1}
    assert statuses(store, other) == {"c": "canceled"}
    assert stored_format(store) == 1

    store.workflows.reset(workflow)
    assert stored_format(store) == 2


@pytest.mark.parametrize("is_declared_lost", [False, True])
def test_an_old_runner_past_its_lease_is_no_obstacle_and_gets_nothing(store, is_declared_lost):
    frozen = Player(store, None)
    if is_declared_lost:
        store.runners.lose(frozen.id, "lost")
    make_old(store, frozen, silent_seconds=301)
    create(store, job("new"))
    assert stored_format(store) == 2
    assert frozen.claim() == []
    assert frozen.turn.draining
