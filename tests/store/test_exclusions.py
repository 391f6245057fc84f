"""Which daemons the claim keeps from a workflow."""

from contextlib import closing

import pytest

from tests.store.helpers import Player, create, job
from tests.support import TIMEOUT
from torc.model.attempts import Offer
from torc.model.errors import NotFound
from torc.model.resources import Capacity


def test_an_unshared_workflow_goes_to_its_own_runners_and_labeled_daemons(store):
    daemon, labeled = Player(store, None, cpus=4), Player(store, None, labels=("gpu",))
    workflow = create(store, job("a"), job("b"), job("c", labels=("gpu",)), share=False)
    create(store, job("shared"))
    assert daemon.claim() == ["shared"]
    assert labeled.claim() == ["c"]
    own = Player(store, workflow)
    assert own.claim() == ["a"]
    assert [runner.id for runner in store.runners.active(workflow)] == [labeled.id, own.id]
    assert store.jobs.explain(workflow, 1, [daemon.id])[0].obstacle == "unshared"

    with closing(daemon.session.listen()) as wakeups:
        wakeups.next(TIMEOUT)
        store.workflows.set_shared(workflow, True)
        assert wakeups.next(TIMEOUT) == b""
    assert daemon.claim() == ["b"]


def test_a_daemon_gets_nothing_of_a_workflow_that_it_has_declined(store):
    declining, other = Player(store, None), Player(store, None)
    workflow = create(store, job("a"), job("b"))
    declining.session.decline(workflow, "folder")
    assert declining.claim() == []
    assert other.claim() == ["a"]
    assert store.runners.exclusions(workflow, store.runners.active()) == {declining.id: "folder"}
    declining.session.decline(workflow, None)
    assert declining.claim() == ["b"]


def test_a_daemon_that_has_declined_does_not_use_up_the_wakeup(store):
    declining, other = Player(store, None, cpus=8), Player(store, None)
    workflow = create(store, job("a"), hold=True)
    declining.session.decline(workflow, "folder")
    with closing(declining.session.listen()) as first, closing(other.session.listen()) as second:
        for player, wakeups in ((declining, first), (other, second)):
            wakeups.next(TIMEOUT)
            player.claim()
        store.workflows.start(workflow)
        assert second.next(TIMEOUT) == b""


def test_a_runner_cannot_join_another_workflow_that_has_the_id_of_its_own(store):
    workflow = store.workflows.get(create(store, job("a")))
    offer = Offer(Capacity(1, None, 0), workflow_id=workflow.id)
    with pytest.raises(NotFound):
        store.runners.join(offer, origin="another")
    assert store.runners.join(offer, origin=workflow.origin).exchange().claims
