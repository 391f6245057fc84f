"""Pools of workers, on stand-ins for LSF that really start the runners."""

import os
import signal

import pytest

from tests.cluster.helpers import configure, count, finished, jobs, tagged, until
from tests.cluster.stand_in import option
from tests.support import wait_until

RUNNER = {
    "lsf": {"queue": "normal", "project": "chipA", "resource_select": ["type==X86_64"]},
    "resource_classes": {"gpu": {"cores": 4, "queue": "gpu_queue", "resource_select": ["ngpus>0"]}},
    "pool": {"max_workers": 2},
    "setup": ["export TOOL=loaded"],
}


@pytest.fixture(autouse=True)
def _config(torc):
    configure(torc, runner=RUNNER)


def test_each_job_runs_in_a_worker_of_its_own_placement(torc, scheduler):
    record = "echo $LSB_JOBID $TOOL > $TORC_JOB_NAME"
    listed = [tagged("train", record, resource_class="gpu"), *jobs(5, record)]
    assert torc.json("run", torc.spec(listed), "--runner", "lsf")["status"] == "completed"

    def worker_of(name):
        id, tool = (torc.cwd / name).read_text().split()
        assert tool == "loaded"
        return [option(scheduler.jobs[id]["words"], flag) for flag in ("-q", "-n", "-P", "-R")]

    reserved = "rusage[mem=1024MB] span[hosts=1]"
    both = f"select[(type==X86_64) && (ngpus>0)] {reserved}"
    assert worker_of("train") == ["gpu_queue", "4", "chipA", both]
    for number in range(5):
        assert worker_of(f"job{number}") == [
            "normal",
            "1",
            "chipA",
            f"select[type==X86_64] {reserved}",
        ]
    assert len(scheduler.jobs) == 3


def test_the_local_runner_ignores_tags_and_unknown_classes(torc, scheduler):
    spec = torc.spec([tagged("a", cores=4096), tagged("b", resource_class="unknown")])
    torc("run", spec, "--runner", "local")
    assert "Available classes: gpu" in torc("run", spec, "--runner", "lsf", code=1).stderr
    assert not scheduler.jobs


def test_interrupting_the_run_ends_its_workers_and_hands_their_jobs_back(torc, scheduler, store):
    run = torc.start("run", torc.spec(jobs(1, until("go"))), "--runner", "lsf")
    wait_until(lambda: store.workflows.ids() and count(store, "running"))
    run.terminate()
    assert "Canceled 1 allocation" in finished(run, 130)
    wait_until(lambda: scheduler.states == ["CANCELLED"])
    assert count(store, "ready") == 1


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGUSR2, signal.SIGKILL])
def test_a_worker_that_is_ended_mid_job_is_replaced(torc, scheduler, store, number):

    command = "[ $LSB_JOBID != 101 ] || { touch started; sleep 100; }"
    run = torc.start("run", torc.spec(jobs(1, command)), "--runner", "lsf")
    wait_until((torc.cwd / "started").exists)
    os.kill(scheduler.jobs["101"]["pid"], number)
    finished(run)
    outcomes = [result.outcome for result in store.results.read(1)]
    assert outcomes == ["handed_back" if number == signal.SIGUSR2 else "lost", "completed"]


@pytest.mark.slow
def test_a_tags_walltime_is_enforced(torc, scheduler, store):
    torc(
        "run", torc.spec([tagged("slow", "sleep 100", walltime="PT1S")]), "--runner", "lsf", code=1
    )
    [result] = store.results.read(1)
    assert (result.status, result.measures.cause) == ("terminated", "timeout")


@pytest.mark.slow
def test_the_run_gives_up_with_the_queues_own_words(torc, scheduler):
    scheduler.behave(refuse="normal: No such queue. Job not submitted.")
    assert "No such queue" in torc("run", torc.spec(jobs(1)), "--runner", "lsf", code=1).stderr
