"""Timeouts, memory, the end time and cancel: each ends the whole tree, and says why."""

import pytest

from tests.runner.jobs import PYTHON, STUBBORN_TREE, are_gone, needs
from torc.model.resources import MIB
from torc.runner.jobs.deadlines import grace_seconds

SHORT_GRACE = {"execution_config": {"sigterm_lead_seconds": 1}}
EXITS_WELL_WHEN_STOPPED = "trap 'echo > saved; exit 0' TERM; echo > up; sleep 600 & wait"


def hog(mebibytes, seconds):
    return f"{PYTHON} -c 'import time; b = b\"x\" * ({mebibytes} << 20); time.sleep({seconds})'"


def test_a_timeout_ends_the_tree_and_cancels_what_follows(site):
    jobs = [{"command": STUBBORN_TREE, "timeout": "1s"}, {"command": "true", "depends_on": ["j0"]}]
    workflow = site.create(jobs, **SHORT_GRACE)
    site.run(workflow)
    assert are_gone(site.await_pids("pids", 3))
    assert site.statuses(workflow) == ["terminated", "canceled"]
    measures = site.results(workflow)[0].measures
    assert (measures.return_code, measures.cause) == (152, "timeout")
    assert "timeout of 1s" in measures.tail


def test_cancel_ends_the_tree_before_it_is_acknowledged(site):
    workflow = site.create([STUBBORN_TREE, EXITS_WELL_WHEN_STOPPED], **SHORT_GRACE)
    runner = site.start(workflow, poll_seconds=600)
    pids = site.await_pids("pids", 3)
    site.await_lines("up")
    site.store.workflows.cancel(workflow)
    runner.result(30)
    assert are_gone(pids)
    assert site.lines("saved")
    assert site.statuses(workflow) == ["canceled", "canceled"]


def test_a_stopped_job_that_exits_with_zero_is_ready_again(site):
    workflow = site.create([EXITS_WELL_WHEN_STOPPED, {"command": "true", "depends_on": ["j0"]}])
    runner = site.start(workflow)
    site.await_lines("up")
    site.stop.set()
    assert runner.result(30).reason == "stopped"
    assert site.statuses(workflow) == ["ready", "blocked"]


def test_memory_is_enforced_over_the_tree(site):
    job = {"command": f"{hog(80, 60)} & {hog(80, 60)}; wait", "resource_requirements": "needs"}
    workflow = site.create([job], resource_requirements=[needs(memory="120m")])
    site.run(workflow)
    measures = site.results(workflow)[0].measures
    assert (measures.return_code, measures.cause) == (137, "memory")
    assert measures.peak_memory_bytes > 120 * MIB


@pytest.mark.parametrize("workers", [1, 2])
def test_a_mapped_file_is_not_memory_use(site, workers):
    with open(site.folder / "data", "wb") as data:
        data.truncate(150 * MIB)
    scan = f"""{PYTHON} -c 'import mmap, time
data = open("data", "rb"); mapped = mmap.mmap(data.fileno(), 0, access=mmap.ACCESS_READ)
mapped[::4096]; own = b"x" * (35 << 20); time.sleep(1.5)'"""
    job = {"command": " | ".join([scan] * workers), "resource_requirements": "needs"}
    workflow = site.create([job], resource_requirements=[needs(memory="100m")])
    site.run(workflow)
    assert site.statuses(workflow) == ["completed"]
    assert 35 * workers * MIB < site.results(workflow)[0].measures.peak_memory_bytes < 100 * MIB


def test_undeclared_or_unlimited_memory_is_measured_and_not_enforced(site):
    declared = {"command": hog(60, 1), "resource_requirements": "needs"}
    unlimited = {"execution_config": {"limit_resources": False}}
    workflows = [
        site.create([hog(60, 1)]),
        site.create([declared], resource_requirements=[needs(memory="1m")]),
        site.create([declared], resource_requirements=[needs(memory="16m")], **unlimited),
    ]
    for workflow, runner in [(each, site.start(each)) for each in workflows]:
        runner.result(30)
        assert site.statuses(workflow) == ["completed"]
        assert 60 * MIB < site.results(workflow)[0].measures.peak_memory_bytes < 90 * MIB


def test_a_small_job_is_not_given_the_runners_memory_and_cpu_is_its_own(site):
    spin = f"{PYTHON} -c 'import time\nwhile time.process_time() < 0.3: pass'"
    workflow = site.create(["sleep 1.5", spin])
    site.run(workflow)
    assert 0 < site.results(workflow)[0].measures.peak_memory_bytes < 8 * MIB
    measures = site.results(workflow, 1)[0].measures
    cpu_seconds = measures.avg_cpu_percent / 100 * measures.exec_seconds
    assert cpu_seconds == pytest.approx(0.33, abs=0.08)


def test_the_end_time_signals_then_hands_back_and_claims_only_what_fits(site):
    jobs = [
        {"command": "touch long", "resource_requirements": "long"},
        {"command": "trap 'echo > told' USR1; sleep 600", "resource_requirements": "short"},
        "sleep 600",
    ]
    workflow = site.create(
        jobs,
        resource_requirements=[needs("long", runtime="PT60S"), needs("short", runtime="PT1S")],
        execution_config={"termination_signal": "SIGUSR1"},
    )
    assert site.run(workflow, time_limit_seconds=2.5).reason == "end_time"
    assert site.lines("told")
    assert site.statuses(workflow) == ["ready"] * 3
    assert [site.outcomes(workflow, n) for n in range(3)] == [[], ["overran"], ["handed_back"]]


@pytest.mark.slow
def test_a_job_that_outruns_its_runtime_twice_is_terminated(site):
    job = {"command": "sleep 600", "resource_requirements": "needs"}
    workflow = site.create([job], resource_requirements=[needs(runtime="PT1S")])
    for _ in range(2):
        site.run(workflow, time_limit_seconds=2.5)
    assert site.statuses(workflow) == ["terminated"]
    assert site.results(workflow)[-1].measures.return_code == 152


@pytest.mark.parametrize(("written", "grace"), [({}, 5), ({"sigterm_lead_seconds": 30}, 30)])
def test_a_lead_that_is_written_is_the_grace_even_if_it_is_the_default(site, written, grace):
    workflow = site.store.workflows.get(site.create([], execution_config=written))
    config = workflow.settings.execution_config
    assert (grace_seconds(config), config.margin_seconds) == (grace, 90)


def test_the_setup_counts_toward_the_time_limit(site):
    summary = site.run(site.create(["true"]), time_limit_seconds=0.2, setup=("sleep 0.3",))
    assert (summary.reason, summary.attempts) == ("end_time", 0)
