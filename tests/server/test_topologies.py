"""Workflows on a primary that fails over, and on a Cluster."""

import pytest

from tests.server.brokers import Sentinel
from tests.server.clients import (
    ask,
    client,
    completed,
    gated_jobs,
    let_finish,
    one_line,
    started,
)
from tests.support import TIMEOUT, wait_until
from torc.model.errors import BrokerError


def offset(broker):
    return broker.client.info()["master_repl_offset"]


def work_on_without_the_replica(torc, primary, replica):
    """The first job's result and the second's claim are then lost in a failover."""
    primary("ACL", "SETUSER", "default", "-psync", "-sync")
    primary("CLIENT", "KILL", "TYPE", "replica")
    before = offset(primary)
    let_finish(torc.cwd, "first")
    wait_until(lambda: "second" in started(torc.cwd))
    assert offset(replica) <= before < offset(primary)


def start_runner(torc, primary, replica):
    workflow = torc.create(gated_jobs())
    runner = torc.start("run", workflow)
    wait_until(lambda: started(torc.cwd) == ["first"])
    written = offset(primary)
    wait_until(lambda: offset(replica) >= written)
    return workflow, runner


def assert_each_job_ran_once(torc, workflow, runner):
    _, log = runner.communicate(timeout=2 * TIMEOUT)
    assert runner.returncode == 0, log
    assert started(torc.cwd) == ["first", "second", "third"]
    assert completed(torc, workflow) == 3
    assert len(torc.json("results", "list", workflow)["items"]) == 3


@pytest.mark.slow
def test_a_workflow_runs_through_a_sentinel_failover_that_loses_writes(brokers, torc):
    primary, replica, url = brokers.sentinel(password="hunter2")
    torc.env = {"TORC_API_URL": url, "TORC_PASSWORD": "hunter2"}
    assert "no primary named 'mian'" in one_line(torc("ping", "--url", url[:-4] + "mian", code=1))
    workflow, runner = start_runner(torc, primary, replica)

    work_on_without_the_replica(torc, primary, replica)
    primary.kill()
    let_finish(torc.cwd, "second", "third")

    assert_each_job_ran_once(torc, workflow, runner)
    assert replica.client.info()["role"] == "master"


@pytest.mark.slow
def test_a_runner_leaves_a_primary_that_is_demoted(brokers, torc):
    primary = brokers.start("repl-diskless-sync-delay 0")
    replica = brokers.start("repl-diskless-sync-delay 0", f"replicaof 127.0.0.1 {primary.port}")
    wait_until(lambda: replica.client.info()["master_link_status"] == "up")
    torc.env = {"TORC_API_URL": f"redis://{replica.address},{primary.address}"}
    workflow, runner = start_runner(torc, primary, replica)

    work_on_without_the_replica(torc, primary, replica)
    replica("REPLICAOF", "NO", "ONE")
    primary("REPLICAOF", "127.0.0.1", replica.port)
    let_finish(torc.cwd, "second", "third")

    assert_each_job_ran_once(torc, workflow, runner)


@pytest.mark.slow
def test_a_cluster_shards_by_namespace(brokers, torc):
    nodes = brokers.cluster()
    names = {}
    for name in map("team{}".format, range(20)):
        names[nodes[0]("CLUSTER", "KEYSLOT", name) * 3 // 16384] = name
    torc.env = {"TORC_API_URL": nodes[0].url}
    jobs = [
        {"name": "part{i}", "command": "true", "parameters": {"i": "1:50"}},
        {"name": "last", "command": "true", "labels": ["gpu"], "depends_on_regexes": ["part.*"]},
    ]
    for number, node in enumerate(nodes):
        torc.env["TORC_NAMESPACE"] = names[number]
        workflow = torc.create(jobs)
        labeled = torc.start("run", workflow, "--label", "gpu", "--persistent")
        torc("run", workflow)
        assert labeled.wait(TIMEOUT) == 0
        assert completed(torc, workflow) == 51
        assert {key.split("}")[0] for key in node("KEYS", "*")} == {f"torc:{{{names[number]}"}


def test_a_sentinel_with_a_password_of_its_own(brokers):
    primary = brokers.start(password="brokers")
    watch = [f"sentinel monitor main 127.0.0.1 {primary.port} 1"]
    sentinel = brokers.enter_context(Sentinel(watch, password="sentinels"))
    url = f"redis+sentinel://:brokers@{sentinel.address}/main"
    with pytest.raises(BrokerError, match="give sentinel_password"):
        ask(client(url=url), "PING")
    assert ask(client(url=f"{url}?sentinel_password=sentinels"), "PING") == b"PONG"


def test_a_url_may_list_nodes_that_are_down(brokers):
    down, up = brokers.start(), brokers.start()
    down.kill()
    assert ask(client(url=f"redis://{down.address},{up.address}"), "PING") == b"PONG"
