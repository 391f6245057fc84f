"""Hosted brokers, which may deny INFO and limit the arguments of a command."""

import re

from tests.store.helpers import Player, create, graph, job
from torc.store import Store
from torc.store.layout.keys import Key


def test_a_restart_is_noticed_where_info_is_denied(server, store):
    server.client.execute_command("ACL", "SETUSER", "default", "-info")
    workflow = create(store, job("a"), job("b", ["a"]))
    player = Player(store, workflow)

    def restarts_seen_by_a_new_client():
        other = Store(store.endpoint, store.namespace)
        count = other.broker.call("HGET", other.broker.key(Key.META), "restarts")
        other.close()
        return int(count or 0)

    assert restarts_seen_by_a_new_client() == 0
    for restarts, name in enumerate("ab", 1):
        with server.forgetting():
            player.claim()
            player.finish(name)
        server.client.execute_command("ACL", "SETUSER", "default", "-info")
        assert [restarts_seen_by_a_new_client() for _ in range(2)] == [restarts] * 2
        player.session.renew()
        assert store.workflows.get(workflow).counts["completed"] == restarts


def test_no_command_has_more_than_3999_arguments(far, proxy):
    counts = []
    proxy.drop_replies(lambda sent: counts.extend(re.findall(rb"(?m)^\*(\d+)\r$", sent)))
    workflow = create(far, *(job(f"j{number}") for number in range(4100)))
    far.jobs.append(workflow, graph(*(job(f"new\n{number}") for number in range(4100))).jobs)
    assert 3000 < max(map(int, counts)) <= 3999
    assert [each.name for each in far.jobs.read(workflow, [4099, 4100, 8199])] == [
        "j4099",
        "new\n0",
        "new\n4099",
    ]
    assert far.workflows.get(workflow).counts["ready"] == 8200
