"""Real runners that claim ahead. A slow link makes their jobs short on any machine."""

import random
from itertools import accumulate

import pytest

from tests.runner.jobs import wait_for
from tests.support import wait_until
from torc.store.layout.state_codes import StateCode

START = "echo + $TORC_JOB_NAME $TORC_ATTEMPT_ID >> trace"
SHORT = f"{START}; echo - >> trace"
LONG = f"{START}; {wait_for('go')}; echo - >> trace"


@pytest.fixture
def start_far(proxy, torc):
    """Starts a runner with two slots, whose calls are slow once its first job has started."""

    def start(site, workflow):
        torc.env["TORC_API_URL"] = proxy.url
        runner = torc.start("run", workflow, "--num-cpus", 2)
        site.await_lines("trace")
        proxy.round_trip = 0.08
        return runner

    return start


def held_ahead(site, workflow):
    return site.store.jobs.states(workflow).codes.count(StateCode.AHEAD)


def starts(site):
    return [line.split()[1:] for line in site.lines("trace") if line != "-"]


def most_at_once(changes):
    return max(accumulate(changes))


def test_each_job_runs_once_in_order_and_within_the_slots(site, start_far):
    workflow = site.create([SHORT] * 150)
    runner = start_far(site, workflow)
    wait_until(lambda: held_ahead(site, workflow) > 2)
    assert runner.wait() == 0

    assert sorted(starts(site)) == sorted([f"j{number}", "1"] for number in range(150))
    assert most_at_once(-1 if line == "-" else 1 for line in site.lines("trace")) <= 2
    results = list(site.store.results.read(workflow))
    assert [result.outcome for result in results] == ["completed"] * 150
    # The time for which a job waited on the runner, before or after, is not counted as its own.
    spans = sorted(result.finished_at - result.started_at for result in results[50:])
    assert spans[len(spans) // 2] < 0.08


def test_jobs_that_cannot_start_go_back_for_another_runner(site, start_far):
    workflow = site.create([SHORT] * 60 + [LONG] * 8)
    runner = start_far(site, workflow)
    wait_until(lambda: len(starts(site)) == 62 and not held_ahead(site, workflow))
    other = site.start(workflow, num_cpus=6)
    wait_until(lambda: len(starts(site)) == 68)
    site.touch("go")
    assert (runner.wait(), other.result().attempts) == (0, 6)
    assert {attempt for _, attempt in starts(site)} == {"1"}


def test_a_killed_runner_costs_the_jobs_that_it_had_not_started_nothing(site, proxy, start_far):
    workflow = site.create([SHORT] * 60 + [LONG] * 30)
    runner = start_far(site, workflow)

    def stall_once_a_long_job_starts(request):
        if len(starts(site)) > 60:
            proxy.stall()

    proxy.drop_replies(stall_once_a_long_job_starts)
    wait_until(lambda: len(starts(site)) == 62)
    runner.kill()
    proxy.heal()
    wait_until(lambda: not site.store.runners.active())
    site.store.maintain()
    jobs = list(site.store.jobs.read(workflow))
    assert [job.status for job in jobs] == ["completed"] * 60 + ["ready"] * 30
    assert [job.attempt_id for job in jobs[60:]] == [2, 2] + [1] * 28
    assert [result.index for result in site.store.results.read(workflow)][60:] == [60, 61]


@pytest.mark.parametrize("ending", ["cancel", "drain", "terminate"])
def test_a_runner_that_is_told_to_stop_starts_no_more_of_them(site, start_far, ending):
    workflow = site.create([SHORT] * 2000)
    runner = start_far(site, workflow)
    wait_until(lambda: held_ahead(site, workflow) > 8)
    if ending == "cancel":
        site.store.workflows.cancel(workflow)
    elif ending == "drain":
        site.store.runners.drain(site.store.runners.active()[0].id)
    else:
        runner.terminate()
    runner.wait()
    with_results = {f"j{result.index}" for result in site.store.results.read(workflow)}
    started = {name for name, _ in starts(site)}
    assert started <= with_results
    assert len(with_results - started) <= 2  # They were stopped before their first line.
    assert len(started) < 2000
    assert not held_ahead(site, workflow)


def test_jobs_of_mixed_sizes_never_overfill_the_runner_though_replies_are_lost(
    site, proxy, start_far
):
    dice = random.Random(1)
    sizes = [size for _ in range(8) for size in [dice.choice([1, 1, 2])] * dice.randrange(1, 30)]
    traced = "echo $TORC_NUM_CPUS >> trace; sleep 0.002; echo -$TORC_NUM_CPUS >> trace"
    jobs = [
        {"command": traced, "resource_requirements": f"cpus{size}", "priority": len(sizes) - at}
        for at, size in enumerate(sizes)
    ]
    needs = [{"name": f"cpus{size}", "num_cpus": size, "memory": "256m"} for size in (1, 2)]
    workflow = site.create(jobs, resource_requirements=needs)
    runner = start_far(site, workflow)
    proxy.round_trip = 0.02
    proxy.drop_replies(lambda request: b'"ahead":[' in request and dice.random() < 0.1)
    wait_until(lambda: held_ahead(site, workflow))
    assert runner.wait() == 0
    assert most_at_once(map(int, site.lines("trace"))) == 2
    assert len(site.lines("trace")) == 2 * len(sizes)
