"""When a runner without work stays or leaves, and what it says meanwhile."""

import logging

import pytest

from tests.runner.jobs import needs, wait_for
from tests.support import wait_until

QUICK = {"idle_timeout_seconds": 0.1}


@pytest.fixture(autouse=True)
def _hear_everything(caplog):
    caplog.set_level(logging.INFO, "torc")


def test_it_says_what_it_waits_for_and_names_a_job_that_is_too_large(site, caplog):
    jobs = [
        {"name": "wide", "command": "true", "resource_requirements": "wide"},
        {"name": "heavy", "command": "true", "resource_requirements": "heavy"},
        {"command": "true", "labels": ["windows", "gpu"]},
    ]
    sizes = [needs("wide", num_cpus=16), needs("heavy", memory="8g")]
    workflow = site.create(jobs, resource_requirements=sizes)
    assert site.run(workflow, memory_gb=2, **QUICK).reason == "idle"
    assert "Job 'wide' needs 16 CPUs; this runner has 2" in caplog.text
    assert "Job 'heavy' needs 8g of memory; this runner has 2g" in caplog.text
    assert "1 job ready for a runner with labels 'gpu,windows'" in caplog.text


def test_a_limit_is_blamed_only_for_a_job_that_would_fit(site, caplog):
    caplog.set_level("INFO", "torc")
    site.store.limits.set("vcs", 1)
    wide = {"name": "wide", "num_cpus": 64, "memory": "1m"}
    jobs = [
        {"command": "true", "limits": {"vcs": 1}, "resource_requirements": "wide"},
        {"command": "true", "limits": {"vcs": 5}},
    ]
    site.run(site.create(jobs, resource_requirements=[wide]), idle_timeout_seconds=0.1)
    assert "1 job ready that this runner cannot take" in caplog.text
    assert "1 job ready, and in need of 5 of vcs" in caplog.text


def test_the_workflow_sets_the_idle_timeout(site):
    jobs = [{"command": "true", "labels": ["other"]}]
    summary = site.run(site.create(jobs, compute_node_wait_for_new_jobs_seconds=1))
    assert summary.reason == "idle"
    assert summary.seconds >= 1


def test_a_persistent_runner_stays_while_jobs_with_its_labels_remain(site):
    jobs = [
        "true",
        {"command": "true", "labels": ["windows"], "depends_on": ["j0"]},
        {"command": "true", "labels": ["mac"]},
    ]
    workflow = site.create(jobs)
    persistent = site.start(workflow, labels=("windows",), persistent=True, **QUICK)
    assert site.run(workflow, labels=("windows",), idle_timeout_seconds=0.5).reason == "idle"
    assert not persistent.done()
    site.run(workflow, **QUICK)
    assert persistent.result(30).reason == "idle"
    assert site.statuses(workflow) == ["completed", "completed", "ready"]


def test_a_persistent_runner_leaves_a_canceled_workflow(site):
    workflow = site.create(["true", {"command": "true", "labels": ["x"], "depends_on": ["j0"]}])
    runner = site.start(workflow, labels=("x",), persistent=True, poll_seconds=600)
    wait_until(site.store.runners.active)
    site.store.workflows.cancel(workflow)
    assert runner.result(30).reason == "workflow_over"


def test_an_idle_runner_leaves_when_another_completes_the_workflow(site):
    workflow = site.create([wait_for("go")])
    runners = [site.start(workflow, poll_seconds=600) for _ in range(2)]
    wait_until(lambda: len(site.store.runners.active()) == 2)
    site.touch("go")
    assert [runner.result(30).reason for runner in runners] == ["workflow_over"] * 2


def test_a_workflow_can_keep_runners_after_its_end(site):
    workflow = site.create(["true"], compute_node_ignore_workflow_completion=True)
    assert site.run(workflow, idle_timeout_seconds=0.7).seconds >= 0.7


def test_a_daemon_can_be_told_to_leave_when_idle(site):
    assert site.run(None, persistent=True, **QUICK).reason == "idle"
