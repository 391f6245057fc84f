"""A real runner whose network fails, while the broker and other runners are well."""

import os
import signal
import time

import pytest

from tests.runner.jobs import are_gone, is_suspended, wait_for
from tests.runner.test_losses import watchdog_of
from tests.support import TIMEOUT, wait_until
from torc import Client
from torc.runner.jobs.slots import Slots

# A later attempt notes the state of the first one's process: T is suspended.
WATCHFUL = f"""
    if [ -e first ]; then echo $(cut -d' ' -f3 /proc/$(cat first)/stat) > first_was; exit; fi
    echo $$ > first; {wait_for("go")}; echo >> first_ended
"""


def start_far(torc, proxy, *args, lease=1.5):
    return torc.start("run", *args, "--lease", lease, "--url", f"{proxy.url}?socket_timeout=1")


@pytest.mark.parametrize("failure", ["cut", pytest.param("stall", marks=pytest.mark.slow)])
def test_its_job_is_suspended_before_it_runs_elsewhere_and_never_resumes(
    site, torc, proxy, failure
):
    workflow = site.create([WATCHFUL])
    runner = start_far(torc, proxy, workflow)
    first = site.await_pids("first")
    getattr(proxy, failure)()
    site.run(workflow)
    assert site.lines("first_was") == ["T"]
    site.touch("go")
    proxy.heal()
    assert runner.wait(TIMEOUT) == 0
    assert are_gone(first) and not site.lines("first_ended")
    assert site.outcomes(workflow) == ["lost", "completed"]


@pytest.mark.slow
def test_its_late_result_is_refused_but_that_of_a_held_job_is_awaited(site, torc, proxy):
    command = f"echo >> ran; [ $TORC_ATTEMPT_ID = 2 ] || {{ {wait_for('go')}; exit 7; }}"
    workflow = site.create([command, {"command": command, "on_runner_lost": "hold"}])
    runner = start_far(torc, proxy, workflow, "--num-cpus", 2, lease=3)
    site.await_lines("ran", 2)
    proxy.cut()
    site.touch("go")
    # In the same folder, the heir could find the journal and deliver the results in time.
    heir = site.start(workflow, output_dir=site.folder / "elsewhere")
    wait_until(lambda: site.statuses(workflow) == ["completed", "running"])
    proxy.heal()
    assert runner.wait(TIMEOUT) == 0
    heir.result(TIMEOUT)
    assert site.outcomes(workflow, 0) == ["lost", "completed"]
    assert site.outcomes(workflow, 1) == ["failed"]


@pytest.mark.parametrize("comes_back", [True, pytest.param(False, marks=pytest.mark.slow)])
def test_a_cancel_and_rerun_meanwhile_start_no_second_copy(site, torc, proxy, comes_back):
    workflow = site.create([WATCHFUL, {"command": "echo >> other", "priority": 0}])
    start_far(torc, proxy, workflow, "--max-parallel-jobs", 1, lease=300 if comes_back else 3)
    site.await_lines("first")
    proxy.cut()
    client = Client(store=site.store)
    client.cancel(workflow)
    client.rerun(workflow, force=True)
    heir = site.start(workflow)
    site.await_lines("other")
    if comes_back:
        assert site.statuses(workflow)[0] == "running" and not site.lines("first_was")
        proxy.heal()
    heir.result(TIMEOUT)
    assert site.lines("first_was") == ["" if comes_back else "T"]
    assert site.outcomes(workflow) == ["stopped", "completed"]
    proxy.heal()


@pytest.mark.slow
def test_runners_that_are_all_cut_off_for_several_leases_lose_nothing(site, torc, proxy):
    workflow = site.create([f"echo $$ >> pids; {wait_for('go')}"] * 2)
    runners = [start_far(torc, proxy, workflow, "--num-cpus", 1, lease=3) for _ in range(2)]
    pids = site.await_pids("pids", 2)
    proxy.cut()
    wait_until(lambda: all(map(is_suspended, pids)))
    site.touch("go")
    time.sleep(4)
    proxy.heal()
    assert [runner.wait(TIMEOUT) for runner in runners] == [0, 0]
    assert site.outcomes(workflow, 0) == site.outcomes(workflow, 1) == ["completed"]


def test_a_runner_killed_between_its_claim_and_the_start_strands_no_job(site, torc, proxy):
    workflow = site.create(["echo >> ran"])
    proxy.at_reply("exchange", lambda: runner.kill())
    runner = start_far(torc, proxy, workflow, lease=300)
    wait_until(lambda: site.outcomes(workflow) == ["lost"])
    site.run(workflow)
    assert site.outcomes(workflow) == ["lost", "completed"] and len(site.lines("ran")) == 1


def test_a_start_that_was_held_up_until_the_job_was_given_away_does_not_happen(site, torc, proxy):
    workflow = site.create(["echo $TORC_ATTEMPT_ID >> ran"])
    stuck = site.folder / f"torc_output/job_stdio/job_wf{workflow}_j1_r1_a1.e"
    stuck.parent.mkdir(parents=True)
    os.mkfifo(stuck)
    runner = start_far(torc, proxy, workflow)
    wait_until(stuck.with_suffix(".o").exists)  # It is opened just before the one that blocks.
    proxy.cut()
    site.run(workflow)
    stuck.read_bytes()
    stuck.unlink(missing_ok=True)
    proxy.heal()
    assert runner.wait(TIMEOUT) == 0
    assert site.lines("ran") == ["2"]


@pytest.mark.parametrize(
    ("lapse", "outcomes"), [(1, ["completed"]), (300, ["handed_back", "completed"])]
)
def test_a_lapse_during_a_start_kills_the_job_only_if_it_may_be_elsewhere(
    site, monkeypatch, lapse, outcomes
):
    track = Slots._track

    def track_after_a_lapse(slots, attempt, pid):
        if attempt.claim.attempt_id == 1:
            slots._lease.term = slots._lease.term._replace(suspended_before=lapse)
        track(slots, attempt, pid)

    monkeypatch.setattr(Slots, "_track", track_after_a_lapse)
    workflow = site.create(["true"])
    site.run(workflow, lease_seconds=300)
    assert site.outcomes(workflow) == outcomes


def test_an_attempt_that_may_be_running_elsewhere_gets_no_grace(site):
    workflow = site.create([f"trap 'echo >> warned' TERM; echo $$ > first; {wait_for('go')}"])
    runner = site.start(workflow)
    first = site.await_pids("first")
    site.store.runners.lose(site.store.runners.active()[0].id, "evicted")
    runner.result(10)
    assert are_gone(first) and not site.lines("warned")


@pytest.mark.slow
def test_without_wake_ups_the_poll_finds_work_and_cancels_and_the_subscription_is_rebuilt(
    site, torc, proxy
):
    doomed = site.create([f"echo $$ > first; {wait_for('go')}"])
    start_far(torc, proxy, "--persistent", "--num-cpus", 2, "-p", 0.5, lease=300)
    first = site.await_pids("first")
    assert wait_until(proxy.deafen) == 1
    fresh = site.create(["true"])
    site.store.workflows.cancel(doomed)
    wait_until(lambda: site.outcomes(fresh) == ["completed"] and site.outcomes(doomed))
    assert are_gone(first)
    assert not proxy.subscribers(), "it took more than the poll"
    wait_until(proxy.subscribers)
    site.store.runners.drain(site.store.runners.active()[0].id)
    wait_until(lambda: not site.store.runners.active())


def test_jobs_are_resumed_even_if_the_watchdog_that_suspended_them_has_died(site, torc):
    workflow = site.create([f"echo $$ > first; {wait_for('go')}"])
    runner = torc.start("run", workflow, "--lease", 1.5)
    (first,), watchdog = site.await_pids("first"), watchdog_of(runner)
    runner.send_signal(signal.SIGSTOP)
    wait_until(lambda: is_suspended(first))
    watchdog.kill()
    wait_until(lambda: are_gone([watchdog.pid]))
    site.touch("go")
    runner.send_signal(signal.SIGCONT)
    assert runner.wait(TIMEOUT) == 0
    assert site.statuses(workflow) == ["completed"]
