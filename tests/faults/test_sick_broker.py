"""Real runners on a broker that is still there, but unwell."""

import time

import pytest

from tests.faults.broker import expire_drafts
from tests.runner.jobs import is_suspended, wait_for
from tests.store.helpers import Player, create, job
from tests.support import TIMEOUT, wait_until
from torc.model.errors import BrokerUnavailable

RECORDS = "echo $TORC_JOB_NAME >> ran"
LINGERS = f"echo $$ >> pids; {wait_for('go')}"


def assert_each_ran_once(site, workflow, runner):
    runner.result(TIMEOUT)
    assert {result.outcome for result in site.store.results.read(workflow)} == {"completed"}
    assert set(site.statuses(workflow)) == {"completed"}


def test_scripts_that_are_flushed_again_and_again(site, server):
    workflow = site.create([RECORDS] * 200)
    runner = site.start(workflow)
    wait_until(lambda: server.client.script_flush() and runner.done())
    assert_each_ran_once(site, workflow, runner)
    assert len(site.lines("ran")) == len(set(site.lines("ran"))) == 200
    assert server.errors("NOSCRIPT") > 10


def test_a_busy_broker(site, server):
    workflow = site.create([LINGERS, {"command": RECORDS, "depends_on": ["j0"]}])
    runner = site.start(workflow, poll_seconds=0.1)
    site.await_lines("pids")
    wait_until(lambda: server.keep_busy(0.4) or server.errors("BUSY"))
    site.touch("go")
    assert_each_ran_once(site, workflow, runner)


@pytest.mark.slow
@pytest.mark.parametrize("ailment", ["frozen", "down", "unable_to_write"])
def test_a_broker_that_is_out_for_five_leases_gives_up_no_runner(site, server, ailment):
    """An idle rival is there to reap the runner and to take its jobs, if it were allowed to."""
    workflow = site.create([LINGERS, f"{RECORDS}; {wait_for('out')}"])
    runner = site.start(workflow, lease_seconds=2)
    (pid,), _ = site.await_pids("pids"), site.await_lines("ran")
    rival = site.start(workflow, poll_seconds=0.05)
    wait_until(lambda: len(site.store.runners.active()) == 2)
    with getattr(server, ailment)():
        site.touch("out")
        wait_until(lambda: is_suspended(pid))
        site.touch("go")
        time.sleep(5 * 2 - 1.5)
    assert_each_ran_once(site, workflow, runner)
    assert (len(site.lines("pids")), len(site.lines("ran"))) == (1, 1)
    assert rival.result(TIMEOUT).attempts == 0


def test_a_full_broker_refuses_a_create_in_one_line_and_serves_its_runner(site, server, torc):
    workflow = site.create([LINGERS, {"command": RECORDS, "depends_on": ["j0"]}])
    runner = site.start(workflow)
    site.await_lines("pids")
    large = [{"name": "j{i}", "command": "echo {i:0200d}", "parameters": {"i": "1:20000"}}]
    with server.out_of_memory(room=1_500_000):
        refusal = torc("create", torc.spec(large), code=1).stderr
    assert "out of memory" in refusal and len(refusal.splitlines()) == 1
    with server.out_of_memory():
        site.touch("go")
        assert_each_ran_once(site, workflow, runner)
        assert site.store.workflows.ids() == [workflow]
        torc("delete", workflow, "--force")
    assert site.store.workflows.ids() == []
    torc.create(large)


def test_a_disk_that_fills_during_a_create_leaves_no_part_of_it(store, server):
    with server.unable_to_write(room=1_500_000):
        with pytest.raises(BrokerUnavailable, match="cannot write to its disk"):
            create(store, *(job(f"{number:0200}") for number in range(20_000)))
        assert store.workflows.all() == []
    expire_drafts(store)
    assert store.workflows.get(create(store, job("a"))).counts["ready"] == 1


def test_a_broker_that_is_killed_comes_back_as_it_was(store, server):
    workflow = create(store, *(job(f"j{number}") for number in range(100)))
    player = Player(store, workflow, 60)
    player.finish(*player.claim()[:50], claim=False)
    before = list(store.jobs.read(workflow)), list(store.results.read(workflow))
    with server.down():
        pass
    assert (list(store.jobs.read(workflow)), list(store.results.read(workflow))) == before
    assert len(before[1]) == 50
