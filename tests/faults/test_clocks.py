"""A wall clock that jumps while a job runs."""

import glob

import pytest

from tests.runner.jobs import wait_for
from tests.support import TIMEOUT, wait_until
from torc.store.layout.keys import Key

LIBRARIES = glob.glob("/usr/lib/*/faketime/libfaketimeMT.so.1")
_AGE_LEASE = """
local state = cjson.decode(redis.call('HGET', KEYS[1], 'state'))
state.seen_at = state.seen_at - ARGV[1]
redis.call('HSET', KEYS[1], 'state', cjson.encode(state))
redis.call('ZINCRBY', KEYS[2], -ARGV[1], 'r1')
"""


def on_clock(file):
    """Variables that put a process on a clock whose offset is in this file."""
    file.write_text("+0")
    return {
        "LD_PRELOAD": LIBRARIES[0],
        "FAKETIME_TIMESTAMP_FILE": str(file),
        "FAKETIME_NO_CACHE": "1",
        "FAKETIME_DONT_FAKE_MONOTONIC": "1",
    }


@pytest.mark.slow
@pytest.mark.skipif(not LIBRARIES, reason="needs faketime")
@pytest.mark.parametrize("step", ["+10m", "-10m"])
def test_a_step_of_the_runners_clock_changes_nothing(site, torc, step):
    workflow = site.create([{"command": f"echo >> ran; {wait_for('go')}", "timeout": "5m"}])
    site.start(None, labels=("reaper",), persistent=True)
    runner = torc.start("run", workflow, "--lease", 2, env=on_clock(site.folder / "clock"))
    site.await_lines("ran")
    (site.folder / "clock").write_text(step)
    stepped_at, (holder,) = site.store.now(), site.store.jobs.running(workflow)
    wait_until(lambda: site.store.runners.get(holder.runner_id).seen_at > stepped_at + 3)
    site.touch("go")
    assert runner.wait(TIMEOUT) == 0
    (result,) = site.results(workflow)
    assert result.outcome == "completed"
    assert 2 < result.measures.exec_seconds < 60


def test_a_step_of_the_brokers_clock_past_a_lease_loses_no_runner(site, server):
    """As when a laptop wakes: its runner sees no time pass, and renews only every 20 seconds.

    Redis hangs under faketime, so the stored times are put back instead.
    """
    workflow = site.create([f"echo >> ran; {wait_for('go')}"])
    runner = site.start(workflow, poll_seconds=0.2)
    site.await_lines("ran")
    key = site.store.broker.key
    server.client.eval(_AGE_LEASE, 2, key(Key.RUNNER, 1), key(Key.MAINTENANCE), 600_000)
    wait_until(lambda: not site.store.runners.get(1).is_overdue, 10)
    site.touch("go")
    runner.result(TIMEOUT)
    assert site.outcomes(workflow) == ["completed"]
