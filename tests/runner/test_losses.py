"""A runner that dies or hangs, and a broker that goes away."""

import os
import shutil
import signal
import sys

import psutil
import pytest

from tests.redis_server import RedisServer
from tests.runner.jobs import STUBBORN_TREE, are_gone, is_suspended, needs, wait_for
from tests.support import wait_until
from torc.store import Store
from torc.store.connection.endpoints import endpoint_from_url

ONLY_THE_FIRST_TIME = "[ $TORC_ATTEMPT_ID = 1 ] || exit 0\n"
LINGERS = f"echo $$ >> pids; {wait_for('go')}; echo $TORC_ATTEMPT_ID >> ended"
FREEZES_AS_IT_STARTS_JOB_2 = """
import contextlib, os, runpy, signal
from torc.runner.processes.posix import PosixProcesses

start = PosixProcesses.start

def start_late(self, launch):
    if launch.env["TORC_JOB_ID"] == "2":
        PosixProcesses.start = start
        signal.raise_signal(signal.SIGSTOP)
    pid = start(self, launch)
    with contextlib.suppress(ChildProcessError):  # Without pidfds, a thread reaps it.
        os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)  # Too short to be killed in time.
    return pid

PosixProcesses.start = start_late
runpy.run_module("torc", run_name="__main__")
"""


def watchdog_of(runner):
    def find():
        children = psutil.Process(runner.pid).children()
        return [
            c for c in children if c.status() != "zombie" and "watchdog" in " ".join(c.cmdline())
        ]

    return wait_until(find)[0]


@pytest.fixture
def broker(site, torc):
    """Puts the test on a Redis that it may kill."""
    with RedisServer() as server:
        site.store = Store(endpoint_from_url(server.url), site.store.namespace)
        torc.env["TORC_API_URL"] = server.url
        yield server
        site.close()
        site.store.close()


def test_a_killed_runners_trees_die_and_its_jobs_run_elsewhere(site, torc):
    jobs = [ONLY_THE_FIRST_TIME + STUBBORN_TREE]
    jobs.append(
        {"command": f"{ONLY_THE_FIRST_TIME}echo $$ >> pids; sleep 600", "on_runner_lost": "hold"}
    )
    workflow = site.create(jobs)
    doomed = torc.start("run", workflow, "--num-cpus", 2)
    pids = site.await_pids("pids", 4)
    watchdog = watchdog_of(doomed)
    heir = site.start(workflow, poll_seconds=600)
    doomed.kill()
    heir.result(30)
    assert are_gone(pids)
    assert site.outcomes(workflow, 0) == site.outcomes(workflow, 1) == ["lost", "completed"]
    wait_until(lambda: are_gone([watchdog.pid]))
    assert not (site.folder / "torc_output/offline_journal").exists()


def test_a_dead_watchdog_is_replaced(site, torc):
    runner = torc.start("run", site.create([LINGERS]), "--lease", 4)
    pids = site.await_pids("pids")
    first = watchdog_of(runner)
    first.kill()
    wait_until(lambda: watchdog_of(runner) != first)
    runner.kill()
    wait_until(lambda: site.outcomes(1) == ["lost"])
    assert are_gone(pids)


def test_a_hung_runners_job_is_suspended_before_it_runs_elsewhere_and_then_killed(site, torc):
    report = "cut -d' ' -f3 /proc/$(cat pids)/stat"
    workflow = site.create(
        [
            f"[ $TORC_ATTEMPT_ID = 1 ] || {{ {report} > first_was; exit; }}; {LINGERS}",
            {"command": f"echo $$ > held; {wait_for('go')}", "on_runner_lost": "hold"},
        ]
    )
    hung = torc.start("run", workflow, "--lease", 2, "--num-cpus", 2)
    (first,), (held,) = site.await_pids("pids"), site.await_pids("held")
    hung.send_signal(signal.SIGSTOP)
    heir = site.start(workflow)
    assert site.await_lines("first_was") == ["T"]
    assert not is_suspended(held)
    site.touch("go")
    hung.send_signal(signal.SIGCONT)
    assert hung.wait(30) == 0
    heir.result(30)
    assert are_gone([first])
    assert site.lines("ended") == []
    assert site.outcomes(workflow, 0) == ["lost", "completed"]
    assert site.outcomes(workflow, 1) == ["completed"]


def test_an_outage_longer_than_the_lease_costs_no_work(site, broker):
    ends_meanwhile = f"echo >> short; {wait_for('down')}"
    workflow = site.create([{"command": LINGERS, "timeout": "4s"}, ends_meanwhile])
    runner = site.start(workflow, lease_seconds=1.5)
    (pid,) = site.await_pids("pids")
    site.await_lines("short")
    broker.kill()
    site.touch("down")
    wait_until(lambda: is_suspended(pid))
    site.touch("go")
    # Long enough for its timeout, if suspended time were counted.
    with pytest.raises(TimeoutError):
        runner.result(4)
    broker.start()
    runner.result(30)
    assert site.outcomes(workflow, 0) == site.outcomes(workflow, 1) == ["completed"]
    assert (site.lines("ended"), len(site.lines("short"))) == (["1"], 1)
    assert not (site.folder / "torc_output/offline_journal").exists()


@pytest.mark.parametrize("watchdog_survives", [True, False])
def test_a_result_outlives_a_runner_that_is_killed_in_an_outage(
    site, broker, torc, watchdog_survives
):
    workflow = site.create([LINGERS])
    runner = torc.start("run", workflow, env={"TMPDIR": str(site.folder)})
    site.await_lines("pids")
    broker.kill()
    site.touch("go")
    journals = site.folder / "torc_output/offline_journal"
    wait_until(lambda: any('"completed"' in path.read_text() for path in journals.glob("*.jsonl")))
    if not watchdog_survives:
        runner.send_signal(signal.SIGSTOP)
        watchdog_of(runner).kill()
    runner.kill()
    broker.start()
    if not watchdog_survives:
        site.run(workflow)
    wait_until(lambda: site.outcomes(workflow) == ["completed"])
    wait_until(lambda: not journals.exists())
    assert site.lines("ended") == ["1"]


@pytest.mark.slow
def test_a_runner_stopped_in_an_outage_leaves_its_watchdog_to_hand_back(site, broker, torc):
    workflow = site.create([LINGERS])
    runner = torc.start("run", workflow)
    pids = site.await_pids("pids")
    broker.kill()
    runner.terminate()
    runner.communicate(timeout=30)
    assert are_gone(pids)
    broker.start()
    wait_until(lambda: site.outcomes(workflow) == ["handed_back"])


@pytest.mark.slow
def test_a_runner_with_nothing_running_gives_up_when_the_workflow_says(site, broker, torc):
    jobs = [{"command": "true", "labels": ["other"]}]
    workflow = site.create(jobs, compute_node_wait_for_healthy_database_minutes=0)
    runner = torc.start("run", workflow, "-p", 0.2)
    assert any("Waiting" in line for line in runner.stderr)
    watchdog = watchdog_of(runner)
    broker.kill()
    assert "gave up on the broker" in runner.communicate(timeout=30)[1]
    assert runner.returncode == 1
    broker.start()
    wait_until(lambda: are_gone([watchdog.pid]))


def test_a_daemon_does_not_take_a_new_workflow_for_a_forgotten_one(site, broker):
    site.start(None, persistent=True, poll_seconds=0.1)
    first = site.create(["echo $WORD >> words"], env={"WORD": "old"})
    wait_until(lambda: site.outcomes(first))
    broker.kill()
    shutil.rmtree(broker.folder / "appendonlydir")
    broker.start()
    assert site.create(["printenv WORD >> words"], env={"WORD": "new"}) == first
    assert site.await_lines("words", 2) == ["old", "new"]


def test_a_loop_that_is_stuck_on_a_log_file_keeps_its_lease(site):
    workflow = site.create([{"command": LINGERS, "priority": 1}, "true"])
    stuck = site.folder / f"torc_output/job_stdio/job_wf{workflow}_j2_r1_a1.o"
    stuck.parent.mkdir(parents=True)
    os.mkfifo(stuck)
    runner = site.start(workflow, lease_seconds=1.5)
    site.await_lines("pids")
    (joined,) = site.store.runners.active()
    wait_until(lambda: site.store.runners.get(joined.id).seen_at > joined.seen_at + 2)
    site.touch("go")
    stuck.read_bytes()
    runner.result(30)
    assert site.outcomes(workflow) == ["completed"]


def test_a_job_that_was_given_away_while_its_log_was_being_opened_is_not_started(site, torc):
    workflow = site.create(["echo $TORC_ATTEMPT_ID >> ran"])
    stuck = site.folder / f"torc_output/job_stdio/job_wf{workflow}_j1_r1_a1.o"
    stuck.parent.mkdir(parents=True)
    os.mkfifo(stuck)
    hung = torc.start("run", workflow, "--lease", 1)
    wait_until(lambda: site.statuses(workflow) == ["running"])
    hung.send_signal(signal.SIGSTOP)
    site.run(workflow)
    with open(os.open(stuck, os.O_RDONLY | os.O_NONBLOCK)):
        hung.send_signal(signal.SIGCONT)
        assert hung.wait(30) == 0
    assert site.lines("ran") == ["2"]


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere it starts, and is then killed")
@pytest.mark.parametrize("command", ["printenv TORC_ATTEMPT_ID", "echo $TORC_ATTEMPT_ID && true"])
def test_nor_is_one_whose_runner_froze_in_the_instant_of_starting_it(site, torc, command):
    workflow = site.create(["true", command])
    torc.program = sys.executable
    hung = torc.start("-c", FREEZES_AS_IT_STARTS_JOB_2, "run", workflow, "--lease", 1, "-j", 1)
    wait_until(lambda: psutil.Process(hung.pid).status() == psutil.STATUS_STOPPED)
    site.run(workflow)
    hung.send_signal(signal.SIGCONT)
    assert hung.wait(30) == 0
    logs = site.folder.glob("torc_output/job_stdio/*_j2_*.o")
    assert "".join(each.read_text() for each in logs) == "2\n"


def test_an_evicted_runner_kills_its_copy_without_grace(site):
    patient = {"execution_config": {"sigterm_lead_seconds": 600}}
    workflow = site.create([f"{ONLY_THE_FIRST_TIME}trap '' TERM; {LINGERS}"], **patient)
    runner = site.start(workflow)
    pids = site.await_pids("pids")
    site.store.runners.lose(site.store.runners.active()[0].id, "evicted")
    runner.result(30)
    assert are_gone(pids)
    assert site.outcomes(workflow)[0] == "lost"


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("faketime"), reason="needs faketime")
@pytest.mark.parametrize("offset", ["+10m", "-10m"])
def test_a_clock_that_is_ten_minutes_out_changes_nothing(site, torc, offset):
    handlers = [{"name": "h", "rules": [{"exit_codes": [1], "delay": "1s"}]}]
    job = {"command": "sleep 2; [ $TORC_ATTEMPT_ID = 2 ]", "failure_handler": "h"}
    workflow = site.create([job], failure_handlers=handlers)
    site.start(None, labels=("reaper",), persistent=True)
    program, torc.program = torc.program, "faketime"
    torc("--exclude-monotonic", "-f", offset, program, "run", workflow, "--lease", 1.5)
    first, second = site.results(workflow)
    assert (first.outcome, second.outcome) == ("retry", "completed")
    assert 0.99 <= second.started_at - first.finished_at < 60
    assert 2 <= second.measures.exec_seconds < 60


def test_a_runner_that_was_given_up_starts_nothing_until_its_old_attempts_are_dead(site, torc):
    command = f'echo "[$CUDA_VISIBLE_DEVICES]" >> seen\n{ONLY_THE_FIRST_TIME}{wait_for("go")}'
    job = {"command": command, "resource_requirements": "needs"}
    workflow = site.create([job], resource_requirements=[needs(num_gpus=1)])
    hung = torc.start("run", workflow, "--num-gpus", 1, "--lease", 1)
    site.await_lines("seen")
    hung.send_signal(signal.SIGSTOP)
    wait_until(lambda: (site.store.maintain(), site.statuses(workflow) == ["ready"])[1])
    hung.send_signal(signal.SIGCONT)
    assert "Not claiming" not in hung.communicate(timeout=30)[1]
    assert site.lines("seen") == ["[0]", "[0]"]


def test_the_watchdog_needs_no_settings_file(site, torc):
    runner = torc.start("run", site.create([LINGERS]))
    site.await_pids("pids")
    (site.folder / "torc.yaml").write_text("runer: {}")
    runner.kill()
    wait_until(lambda: site.outcomes(1) == ["lost"])
