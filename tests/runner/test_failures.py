"""Retries, missing outputs, and the faults that are the host's and not the job's."""

import os
import sys

import pytest

from tests.support import wait_until
from torc.runner.files import outputs


def handled(site, command, *rules, **top):
    handlers = [{"name": "h", "rules": list(rules)}]
    return site.create(
        [{"command": command, "failure_handler": "h"}], failure_handlers=handlers, **top
    )


def test_the_recovery_script_ends_before_each_retry(site):
    script = "sleep 0.1; echo mend $TORC_ATTEMPT_ID $TORC_RETURN_CODE >> story; exit 9"
    workflow = handled(
        site,
        "echo run $TORC_ATTEMPT_ID >> story; exit 3",
        {"match_all_exit_codes": True, "max_retries": 7},
        {"exit_codes": [3], "max_retries": 2, "recovery_script": script},
    )
    site.run(workflow)
    assert site.lines("story") == ["run 1", "mend 1 3", "run 2", "mend 2 3", "run 3"]
    assert site.outcomes(workflow) == ["retry", "retry", "failed"]


def test_the_recovery_script_has_the_jobs_variables(site):
    job = {"command": "false", "failure_handler": "h", "env": {"OUT": "results"}}
    rule = {"exit_codes": [1], "max_retries": 1, "recovery_script": "echo $OUT > seen"}
    site.run(site.create([job], failure_handlers=[{"name": "h", "rules": [rule]}]))
    assert site.lines("seen") == ["results"]


def test_a_delay_grows_and_outlasts_the_idle_timeout(site):
    rule = {"exit_codes": [1], "max_retries": 2, "delay": "0.3s"}
    workflow = handled(site, "[ $TORC_ATTEMPT_ID = 3 ]", rule)
    site.run(workflow, idle_timeout_seconds=0.25, poll_seconds=600)
    first, second, third = site.results(workflow)
    assert second.started_at - first.finished_at >= 0.29
    assert third.started_at - second.finished_at >= 0.59
    assert third.status == "completed"


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
def test_a_retry_does_not_meet_what_the_failed_attempt_detached(site):
    look = "grep -qs 'State:.[^Z]' /proc/$(cat pids)/status && echo alive || echo dead"
    command = f"""[ $TORC_ATTEMPT_ID = 2 ] && {{ ({look}) >> seen; exit; }}
        setsid sh -c 'echo $$ > pids; exec sleep 600' &
        until [ -s pids ]; do sleep 0.01; done; ({look}) >> seen; exit 1"""
    site.run(handled(site, command, {"exit_codes": [1], "recovery_script": f"({look}) >> seen"}))
    assert site.lines("seen") == ["alive", "dead", "dead"]


@pytest.mark.parametrize(("code", "status"), [(5, "pending_failed"), (1, "failed")])
def test_only_an_unhandled_failure_is_left_pending(site, code, status):
    rule = {"exit_codes": [1], "max_retries": 1}
    workflow = handled(site, f"exit {code}", rule, use_pending_failed=True)
    site.run(workflow, idle_timeout_seconds=0.1)
    assert site.statuses(workflow) == [status]


def test_a_missing_output_fails_its_job_but_a_late_one_does_not(site, monkeypatch):
    monkeypatch.setattr(outputs, "LOCAL_TIMEOUT_SECONDS", 1)
    names = ["never", "late"]
    jobs = [{"command": f"echo > {name}.ran", "output_files": [name]} for name in names]
    workflow = site.create(jobs, files=[{"name": name, "path": name} for name in names])
    runner = site.start(workflow)
    site.await_lines("late.ran")
    site.touch("late")
    runner.result(30)
    assert site.statuses(workflow) == ["failed", "completed"]
    measures = site.results(workflow)[0].measures
    assert (measures.return_code, measures.cause) == (1, "missing_output")
    assert str(site.folder / "never") in measures.tail


def test_a_file_that_shows_only_once_its_folder_is_listed_is_found(tmp_path, monkeypatch):
    listing = os.scandir

    def list_like_nfs(folder):
        (tmp_path / "out").touch()
        return listing(folder)

    monkeypatch.setattr(os, "scandir", list_like_nfs)
    output = outputs.Output(str(tmp_path / "out"))
    outputs.refresh(output.path)
    assert output.was_written()


@pytest.mark.parametrize(
    ("option", "complaint"), [("workdir", "does not exist"), ("output_dir", "cannot write")]
)
def test_a_broken_runner_says_why_and_fails_no_job(site, option, complaint):
    site.touch("file")
    workflow = site.create(["true"] * 20)
    broken = site.start(workflow, **{option: site.folder / "file/folder"})
    wait_until(lambda: any(complaint in runner.note for runner in site.store.runners.active()))
    assert site.run(workflow).attempts == 20
    assert site.statuses(workflow) == ["completed"] * 20
    assert complaint in broken.result(30).fault


def test_a_runner_whose_folder_vanishes_hands_back_and_later_carries_on(site):
    (site.folder / "work").mkdir()
    first = {"command": "[ $TORC_ATTEMPT_ID = 2 ] || ! rmdir $PWD", "priority": 1}
    workflow = site.create([first, "true"])
    runner = site.start(workflow, workdir=site.folder / "work", max_parallel_jobs=1)
    wait_until(lambda: any(each.note for each in site.store.runners.active()))
    assert site.statuses(workflow) == ["ready", "ready"]
    (site.folder / "work").mkdir()
    assert runner.result(30).fault is None
    assert site.statuses(workflow) == ["completed", "completed"]


def test_failing_jobs_bench_no_runner(site):
    summary = site.run(site.create(["/bin/false"] * 50))
    assert (summary.outcomes, summary.fault) == ({"failed": 50}, None)
