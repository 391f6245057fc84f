"""A workflow appears whole or not at all, whatever happens to the broker meanwhile."""

import itertools

import pytest

from tests.faults.proxy import calls
from tests.store.helpers import Player, create, job, statuses
from torc.model.errors import TorcError

CHAIN = job("a"), job("b", ["a"])


def calls_of_a_create(far, proxy):
    requests = []
    proxy.drop_replies(requests.append)
    create(far, *CHAIN)
    return len(requests)


@pytest.mark.parametrize("has_rival", [False, True])
def test_a_power_cut_that_forgets_any_one_step(store, far, proxy, server, has_rival):
    """The rival creates a workflow of its own as soon as the broker is back."""
    whole = {1: ["a", "b"]}
    # The last two steps publish it. A broker that forgets those has forgotten a whole create.
    for forgotten in range(calls_of_a_create(far, proxy) - 2):
        steps, cuts = itertools.count(), [server.checkpoint()]

        def harm(request, steps=steps, cuts=cuts, forgotten=forgotten):
            if next(steps) != forgotten:
                cuts.append(server.checkpoint())
                return
            cuts[-1]()
            if has_rival:
                whole[create(store, job("rival"))] = ["rival"]

        proxy.drop_replies(harm)
        try:
            whole[create(far, *CHAIN)] = ["a", "b"]
        except TorcError as error:
            assert "so try again" in str(error)
    whole[create(store, job("last"))] = ["last"]

    assert {each.id: list(statuses(store, each.id)) for each in store.workflows.all()} == whole
    for workflow, names in whole.items():
        ids = [each.id for each in store.jobs.read(workflow)]
        assert [store.jobs.locate(each)[0] for each in ids] == [workflow] * len(names)
        assert Player(store, workflow).run_all() == names


def test_a_first_step_that_arrives_late_does_not_put_off_the_workflows_retries(
    store, far, proxy, server
):
    requests = []
    proxy.drop_replies(requests.append)
    player = Player(store, create(far, job("a")))
    player.finish(*player.claim(), outcome="retry", delay=1)
    connection = store.broker.pool.connect()
    connection.send_packed_command([next(each for each in requests if calls(each, "draft"))])
    connection.read_response()
    connection.disconnect()
    assert (store.maintain() or 0) <= 1


def test_a_client_that_loses_the_broker_after_publishing_names_the_workflow(store, far, proxy):
    far.broker.timeout = 0
    proxy.at_reply("maintain", proxy.cut)
    with pytest.raises(TorcError, match="workflow 1 is stored"):
        create(far, *(job(f"j{number}") for number in range(10_000)))
    store.maintain()
    assert store.workflows.get(1).counts["ready"] == 10_000
