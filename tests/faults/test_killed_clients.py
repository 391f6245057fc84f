"""Long changes go in short steps, and whoever comes next finishes those of a client that died."""

import itertools
import signal

import pytest

from tests.faults.broker import expire_drafts
from tests.store.audit import all_keys
from tests.store.helpers import Player, create, job
from tests.support import TIMEOUT, wait_until
from torc.model.attempts import Outcome

SIZE = 10_000
SWEEP = [{"name": "j{i}", "command": "true", "parameters": {"i": f"1:{SIZE}"}}]


def fan(store, size=SIZE):
    root = ["root"]
    return create(store, job("root"), *(job(f"j{number}", root) for number in range(size)))


def kill_halfway(torc, proxy, *args, script, skip=0):
    proxy.at_reply(script, lambda: client.kill(), skip=skip)
    client = torc.start(*args, "--url", proxy.url)
    assert client.wait(TIMEOUT) == -signal.SIGKILL, client.stderr.read()


def test_a_create_killed_in_its_upload_shows_nothing_and_is_cleared_away(store, torc, proxy):
    kill_halfway(torc, proxy, "create", torc.spec(SWEEP), script="change", skip=5)
    assert "wf:1:jobs:0" in all_keys(store)
    assert store.workflows.all() == [] and Player(store, None).claim() == []
    expire_drafts(store)
    assert not [key for key in all_keys(store) if key.startswith(("wf:", "ids:"))]


def test_a_create_killed_after_its_upload_is_finished_by_a_runner(site, torc, proxy):
    kill_halfway(torc, proxy, "create", torc.spec(SWEEP), script="plan")
    assert site.store.workflows.get(1).counts["uninitialized"]
    site.start(None, persistent=True, labels=("other",))
    wait_until(lambda: site.store.workflows.get(1).counts["ready"] == SIZE)
    site.close()


def test_a_cancel_killed_halfway_starts_no_job_and_is_finished_by_a_runner(site, torc, proxy):
    workflow = torc.create(SWEEP)
    kill_halfway(torc, proxy, "cancel", workflow, script="plan")
    assert 0 < site.store.workflows.get(workflow).counts["canceled"] < SIZE
    assert site.run(workflow).attempts == 0
    wait_until(lambda: site.store.workflows.get(workflow).counts["canceled"] == SIZE)


def test_the_cascade_of_a_failure_outlives_the_runner_that_reported_it(store, torc):
    workflow = fan(store)
    reporter = Player(store, workflow)
    reporter.finish(*reporter.claim(), outcome=Outcome.FAILED)
    assert 0 < store.workflows.get(workflow).counts["canceled"] < SIZE
    torc("run", workflow)
    assert store.workflows.get(workflow).counts["canceled"] == SIZE


def test_a_delete_killed_halfway_is_finished_by_the_next_command(store, torc, proxy):
    """A queue for each job makes it take several steps."""
    workflow = create(store, *(job(f"j{size}", cpus=1, memory=size) for size in range(1, 2000)))
    other = create(store, job("a"))
    kill_halfway(torc, proxy, "delete", workflow, "--force", script="plan")
    assert store.workflows.ids() == [other] and f"wf:{workflow}" in all_keys(store)
    wait_until(lambda: torc("status", other) and f"wf:{workflow}" not in all_keys(store))


@pytest.mark.slow
def test_no_script_grows_with_a_fan_out_of_100_000(store, server, proxy, far):
    """Counts the commands that each script runs, which, unlike its time, is the same anywhere."""

    def commands():
        return server.client.info("stats")["total_commands_processed"]

    def largest_script(size):
        counts = [commands()]
        proxy.drop_replies(lambda request: counts.append(commands()))
        workflow = fan(far, size)
        for outcome in (Outcome.COMPLETED, Outcome.FAILED):
            player = Player(far, workflow)
            player.finish(*player.claim(), outcome=outcome, claim=False)
            far.maintain()
            assert far.workflows.get(workflow).counts["blocked"] == 0
            far.workflows.reset(workflow, start=True)
        assert sum(1 for _ in far.jobs.read(workflow)) == size + 1
        far.workflows.cancel(workflow)
        far.workflows.delete(workflow)
        return max(after - before for before, after in itertools.pairwise(counts))

    assert largest_script(100_000) < 2_000


@pytest.mark.slow
def test_a_thousand_leases_on_ten_thousand_jobs_run_out_together(store):
    workflow = create(store, *(job(f"j{number}") for number in range(SIZE)))
    for _ in range(1000):
        Player(store, workflow, 10, lease_seconds=0.001).claim()
    assert store.workflows.get(workflow).counts["running"] == SIZE
    wait_until(lambda: store.maintain() is None)
    assert store.workflows.get(workflow).counts["ready"] == SIZE
