"""Jobs run once each, in order, in the right place and environment."""

import os

import pytest

from tests.runner.jobs import needs, wait_for
from tests.support import wait_until
from torc.model.errors import TorcError


def test_jobs_run_in_dependency_and_priority_order(site):
    workflow = site.create(
        [
            {"command": "echo low >> order", "priority": 1},
            {"command": "echo high >> order", "priority": 9},
            {"command": "echo last >> order", "priority": 99, "depends_on": ["j0", "j1"]},
        ]
    )
    summary = site.run(workflow, max_parallel_jobs=1)
    assert site.lines("order") == ["high", "low", "last"]
    assert (summary.reason, summary.attempts) == ("workflow_over", 3)
    assert site.store.runners.get(summary.runner_id).status == "left"


def test_several_runners_run_each_job_once(site):
    job = {"name": "j{i}", "command": "echo {i} >> ran", "parameters": {"i": "1:150"}}
    workflow = site.create([job])
    runners = [site.start(workflow) for _ in range(3)]
    assert sum(runner.result(60).attempts for runner in runners) == 150
    assert sorted(map(int, site.lines("ran"))) == list(range(1, 151))


@pytest.mark.parametrize("without_pidfd", [False, True])
def test_exit_codes_are_the_shells(site, monkeypatch, without_pidfd):
    if without_pidfd:
        monkeypatch.delattr(os, "pidfd_open", raising=False)
    (site.folder / "bare").write_text("exit 7\n")
    (site.folder / "bare").chmod(0o755)
    site.touch("plain")
    codes = {"/bin/true": 0, "exit 3": 3, "kill -9 $$": 137, "nope": 127, "./bare": 7}
    codes |= {"./plain": 126, "./absent": 127, "yes | head -1": 0}
    workflow = site.create(codes)
    site.run(workflow)
    assert [r.measures.return_code for r in site.store.results.read(workflow)] == [*codes.values()]


def test_a_command_may_be_longer_than_an_argument(site):
    workflow = site.create([f"echo {'x' * 200_000} | wc -c > size; exit 4"])
    site.run(workflow)
    assert int(site.lines("size")[0]) == 200_001
    assert site.results(workflow)[0].measures.return_code == 4


def test_a_job_learns_who_it_is(site):
    workflow = site.create(
        [{"command": "env > seen", "env": {"B": "$job"}}], env={"A": "1", "B": "2"}
    )
    site.run(workflow, setup=("export FROM_SETUP=yes",))
    seen = dict(line.partition("=")[::2] for line in site.lines("seen"))
    expected = {
        "TORC_WORKFLOW_ID": str(workflow),
        "TORC_JOB_ID": str(site.job_id(workflow)),
        "TORC_JOB_NAME": "j0",
        "TORC_RUN_ID": "1",
        "TORC_ATTEMPT_ID": "1",
        "TORC_OUTPUT_DIR": "torc_output",
        "TORC_API_URL": site.store.endpoint.display,
        "TORC_NAMESPACE": site.store.namespace,
        "TORC_WORKFLOW_SUBMISSION_DIR": str(site.folder),
        "A": "1",
        "B": "$job",
        "FROM_SETUP": "yes",
    }
    assert {name: seen.get(name) for name in expected} == expected


def test_a_failed_setup_stops_the_runner_before_any_job(site):
    workflow = site.create(["true"])
    with pytest.raises(TorcError, match="exit code 4: no such module"):
        site.run(workflow, setup=("echo no such module; exit 4",))
    assert site.statuses(workflow) == ["ready"]


def test_workdir_and_invocation_script(site):
    (site.folder / "sub").mkdir()
    jobs = [
        {"command": "touch here", "workdir": "sub"},
        {"command": "touch there", "workdir": "nowhere"},
        {"command": "printenv WRAPPED > wrapped", "invocation_script": "env WRAPPED=yes"},
    ]
    workflow = site.create(jobs)
    site.run(workflow)
    assert site.statuses(workflow) == ["completed", "failed", "completed"]
    assert (site.folder / "sub/here").exists()
    assert site.results(workflow)[0].measures.workdir == str(site.folder / "sub")
    assert "nowhere: No such file or directory" in site.results(workflow, 1)[0].measures.tail
    assert site.lines("wrapped") == ["yes"]


def test_each_job_gets_gpus_of_its_own(site, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "2,5")
    command = f"echo $CUDA_VISIBLE_DEVICES >> seen; {wait_for('go$CUDA_VISIBLE_DEVICES')}"
    jobs = [{"command": command, "resource_requirements": "needs"}] * 3
    jobs.append('echo "[$CUDA_VISIBLE_DEVICES]" > none')
    workflow = site.create(jobs, resource_requirements=[needs(num_gpus=1)])
    runner = site.start(workflow, num_cpus=8)
    assert sorted(site.await_lines("seen", 2)) == ["2", "5"]
    assert site.await_lines("none") == ["[]"]
    assert site.statuses(workflow)[2] == "ready"
    site.touch("go5")
    assert site.await_lines("seen", 3)[2] == "5"
    site.touch("go2")
    runner.result(30)


def test_a_daemon_serves_later_workflows_in_their_own_folders(site, monkeypatch):
    daemon = site.start(None, labels=("gpu", "windows"), persistent=True, poll_seconds=600)
    wait_until(site.store.runners.active)
    for name in ("first", "second"):
        (site.folder / name).mkdir()
        monkeypatch.chdir(site.folder / name)
        workflow = site.create([{"command": "pwd > where", "labels": ["windows"]}, "true"])
        monkeypatch.chdir(site.folder)
        wait_until(lambda w=workflow: site.statuses(w) == ["completed", "ready"])
        assert site.lines(f"{name}/where") == [str(site.folder / name)]
        site.store.workflows.delete(workflow)
    assert not daemon.done()
    site.store.runners.drain(site.store.runners.active()[0].id)
    assert daemon.result(30).reason == "drained"


def test_a_drained_runner_finishes_its_job_and_takes_no_other(site):
    workflow = site.create([{"command": f"echo > up; {wait_for('go')}", "priority": 1}, "true"])
    runner = site.start(workflow, max_parallel_jobs=1)
    site.await_lines("up")
    site.store.runners.drain(site.store.runners.active()[0].id)
    site.touch("go")
    assert runner.result(30).reason == "drained"
    assert site.statuses(workflow) == ["completed", "ready"]
