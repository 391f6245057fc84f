"""Data that the release stored opens whole with the present code, which carries it on.

The release runs the workflows in project/ and reports on them. Then the code is replaced, while
the broker and one runner go on. Once that runner has finished, each test
carries on a workflow of its own.
"""

import os
import re
import shutil
import subprocess
from types import SimpleNamespace

import pytest

from tests.cluster.schedulers import StandIn
from tests.released.installation import HERE, Installation, assert_kept
from tests.support import TIMEOUT, wait_until

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("released_data")]

NAMES = ["held", "finished", "failed", "spawning", "waiting", "canceled", "submitted", "running"]
HELD, FINISHED, FAILED, SPAWNING, WAITING, CANCELED, SUBMITTED, RUNNING = IDS = range(1, 9)
LIMITS = ["limits set licence 2", "limits set seat 1"]

CONTENTS = [
    f"-f json {command} {workflow}"
    for workflow in IDS
    for command in (
        "workflows get",
        "status",
        "jobs list --include-relationships",
        "results list --all-runs",
        "files list",
        "user-data list",
        "resource-requirements list",
        "failure-handlers list",
        "slurm list",
        "workflows list-actions",
    )
]
HISTORY = [
    *(f"-f json events list {workflow}" for workflow in IDS),
    *(f"-f json compute-nodes list {workflow}" for workflow in IDS),
    f"-f json scheduled-compute-nodes list {SUBMITTED}",
    "-f json limits list",
    "-f json workflows list --include-archived",
]
# The ids of `finished` and `failed`'s jobs follow the three of `held`.
LOGS = [
    *(f"jobs logs {job}" for job in range(4, 9)),
    "jobs logs 5 --stderr",
    "jobs logs 8 --run 1 --attempt 1",
]
REPORTS = [*CONTENTS, *HISTORY, *LOGS]
READS = [
    f"why --workflow {SUBMITTED}",
    f"rerun {FINISHED} --dry-run",
    f"graph {FINISHED}",
    f"jobs get long --workflow {RUNNING}",
    f"workflows export {FINISHED}",
]
WRITES = [
    "create held.yaml",
    "jobs update 1 --command false",
    f"jobs create {HELD} -n more -c true",
    f"rerun {FAILED}",
    f"workflows reset-status {FAILED} --no-prompts",
    f"run {WAITING}",
    "run --persistent",
]
UNSTABLE = {"walltime_seconds", "walltime_formatted", "duration_seconds", "text", "advice"}
"""Figures that grow while a workflow runs, and the wording of why it waits."""


def make_data(torc):
    """Leave each workflow in the state that it is named for, and return the live runner."""
    torc.each([*LIMITS, "create held.yaml --hold"])
    torc("run", "finished.yaml")
    torc("run", "failed.yaml", code=1)
    torc("rerun", FAILED, code=1)
    torc("run", "spawning.yaml", code=1)
    torc.each(["create waiting.yaml", "create canceled.yaml", f"cancel {CANCELED} --no-prompts"])
    torc("submit", "submitted.yaml", "--no-prompts")
    runner = torc.start("run", "running.yaml")
    ran = torc.cwd / "ran"
    wait_until(lambda: "long" in ran.read_text().split())
    ran.unlink()
    torc.each([f"""events create {FINISHED} --data '{{"note": "looked fine"}}'"""])
    return runner


def import_all(torc, namespace):
    """Import every export into a new namespace, and report on the copies."""
    imports = [f"workflows import {name}.json" for name in NAMES]
    outputs = torc.each([*LIMITS, *imports, *CONTENTS], TORC_NAMESPACE=namespace)
    return {command: outputs[command] for command in CONTENTS}


def run_batch_script(torc, slurm):
    """Start the one batch script that waits in the queue."""
    ((allocation, queued),) = slurm.jobs.items()
    on_the_node = {"SLURM_JOB_ID": allocation, "SLURM_CPUS_ON_NODE": "2"}
    return subprocess.run(
        ["bash", "-c", queued["script"]],
        cwd=torc.cwd,
        env=os.environ | torc.env | on_the_node,
        capture_output=True,
        text=True,
    )


def stored_format(torc):
    (shown,) = torc.try_each(["doctor"]).values()
    return int(re.search(r"format.*version (\d+)", shown.stdout)[1])


@pytest.fixture(scope="module")
def upgrade(release, tmp_path_factory):
    """The upgraded installation, with what the release and the present code first reported."""
    folder = tmp_path_factory.mktemp("upgrade")
    project = shutil.copytree(HERE / "project", folder / "project")
    slurm = StandIn(folder / "stand-in")
    slurm.behave(hold=True)
    variables = {"TORC_HOME": str(folder / "home"), "TORC_LISTEN": "127.0.0.1"}
    torc = Installation(
        folder / "venv", release, project, RAN=str(project / "ran"), **variables | slurm.env
    )
    try:
        runner = make_data(torc)
        export = "workflows export {} --include-results --include-events -o {}.json"
        torc.each([*map(export.format, IDS, NAMES), "server backup torc.rdb"])
        before, imported = torc.each(REPORTS), import_all(torc, "by_the_release")
        torc.upgrade()
        after = torc.each(REPORTS)
        refused = torc.try_each(WRITES)
        refused["a queued batch script"] = run_batch_script(torc, slurm)
        after_refusals = torc.each([*CONTENTS, *READS])
        torc("server", "stop")
        torc("server", "start")
        (project / "go").touch()
        runner.wait(TIMEOUT)
        yield SimpleNamespace(
            torc=torc,
            slurm=slurm,
            runner=runner,
            before=before,
            imported=imported,
            after=after,
            refused=refused,
            after_refusals=after_refusals,
            finished=ran(torc),
            format=stored_format(torc),
        )
    finally:
        (project / "go").touch()
        torc.close()
        torc("server", "stop")


@pytest.fixture
def torc(upgrade):
    (upgrade.torc.cwd / "ran").write_text("")
    return upgrade.torc


def ran(torc):
    """The names of the jobs that have run in this test."""
    return sorted((torc.cwd / "ran").read_text().split())


def state(torc, workflow, **options):
    return torc.json("status", workflow, **options)["state"]


def without_event_ids(reports):
    """The release gave several events one id."""
    return {
        command: {
            "items": [{k: v for k, v in event.items() if k != "id"} for event in got["items"]]
        }
        if "events list" in command
        else got
        for command, got in reports.items()
    }


def test_the_release_left_each_state(upgrade):
    states = [upgrade.before[f"-f json status {workflow}"]["state"] for workflow in IDS]
    assert " ".join(states) == "held completed failed failed waiting canceled waiting running"
    assert upgrade.before[f"-f json status {SUBMITTED}"]["pending_scheduled_nodes"] == 1
    assert upgrade.before["jobs logs 4"] == "SOME TEXT\n"
    assert upgrade.before["jobs logs 8 --run 1 --attempt 1"] == "run 1 attempt 1\n"
    assert list(upgrade.torc.cwd.glob("torc_output/job_stdio/packed/*.pack"))


def test_everything_reads_as_the_release_read_it(upgrade):
    assert_kept(without_event_ids(upgrade.before), upgrade.after, UNSTABLE)


def test_a_backup_restores_whole_and_its_running_job_runs_again(upgrade, torc, tmp_path):
    elsewhere = {"TORC_HOME": str(tmp_path / "home"), "MENDED": "yes"}
    torc("server", "restore", "torc.rdb", env=elsewhere)
    try:
        restored = torc.each(REPORTS, **elsewhere)
        assert_kept(without_event_ids(upgrade.before), restored, UNSTABLE)
        (runner,) = restored[f"-f json compute-nodes list {RUNNING}"]["items"]
        torc("compute-nodes", "evict", runner["id"], "--no-prompts", env=elsewhere)
        torc("run", RUNNING, env=elsewhere)
        assert state(torc, RUNNING, env=elsewhere) == "completed"
        assert ran(torc) == ["later", "long"]
    finally:
        torc("server", "stop", env=elsewhere)


def test_exports_import_as_they_did_and_carry_on(upgrade, torc):
    copies = import_all(torc, "copies")
    assert_kept(upgrade.imported, copies, {"timestamp", *UNSTABLE})
    there = {"TORC_NAMESPACE": "copies", "MENDED": "yes"}
    torc("rerun", FAILED, env=there)
    torc("rerun", SPAWNING, env=there)
    assert ran(torc) == ["after", "bad", "work_1", "work_2"]


def test_a_runner_of_the_release_finishes_its_workflow_across_a_restart(upgrade, torc):
    assert upgrade.runner.returncode == 0, upgrade.runner.stderr.read()
    assert state(torc, RUNNING) == "completed"
    assert upgrade.finished == ["later"]
    assert {limit["used"] for limit in torc.json("limits", "list")["items"]} == {0}


def test_nothing_is_written_while_a_runner_of_the_release_is_alive(upgrade):
    (runner,) = upgrade.before[f"-f json compute-nodes list {RUNNING}"]["items"]
    for line, ended in upgrade.refused.items():
        assert ended.returncode == 1, line
        assert f"active ({runner['id']} on {runner['hostname']})" in ended.stderr, line
    submitted = f"-f json status {SUBMITTED}"
    assert "older torc" in upgrade.after_refusals[submitted]["reason"]["text"]
    others = {each: upgrade.after[each] for each in CONTENTS if each != submitted}
    assert_kept(others, upgrade.after_refusals, UNSTABLE)
    assert upgrade.format == 1


def test_after_the_first_write_the_release_is_refused(released, present):
    (released.cwd / "spec.yaml").write_text("{name: old, jobs: [{name: a, command: touch ran}]}")
    released("create", "spec.yaml")
    there = {"TORC_NAMESPACE": released.env["TORC_NAMESPACE"]}
    present("status", 1, env=there)
    released("status", 1)
    present("create", "spec.yaml", env=there)
    for ended in released.try_each(["status 1", "run 1", "run --persistent"]).values():
        assert ended.returncode == 1
        assert "format version 2, and this torc reads up to 1; upgrade torc" in ended.stderr
    assert not (released.cwd / "ran").exists()


def test_a_held_workflow_runs_with_all_that_its_spec_said(torc):
    torc("run", HELD)
    assert state(torc, HELD) == "completed"
    assert ran(torc) == ["context", "copy", "retry", "retry"]
    assert (torc.cwd / "held/context.txt").read_text() == "workflow job yes\n"
    assert (torc.cwd / "torc_output/held-is-over").exists()


def test_a_finished_workflow_reruns_only_what_changes(torc):
    torc("rerun", FINISHED)
    assert ran(torc) == []
    (torc.cwd / "text.txt").write_text("longer text\n")
    torc("rerun", FINISHED)
    assert ran(torc) == ["count", "shout"]
    assert torc("jobs", "logs", 4).stdout == "LONGER TEXT\n"
    assert torc("jobs", "logs", 4, "--run", 1).stdout == "SOME TEXT\n"
    (greeting,) = torc.json("user-data", "list", FINISHED)["items"]
    torc("user-data", "update", greeting["id"], "--data", '"goodbye"')
    torc("rerun", FINISHED)
    assert ran(torc) == ["count", "greet", "shout"]


def test_a_failed_workflow_reruns_what_did_not_succeed(torc):
    torc("rerun", FAILED, env={"MENDED": "yes"})
    assert ran(torc) == ["after", "bad"]
    results = torc.json("results", "list", FAILED, "--job-id", 8, "--all-runs")["items"]
    history = [(result["run_id"], result["return_code"]) for result in results]
    assert history == [(1, 1), (1, 1), (2, 1), (2, 1), (3, 0)]


def test_an_orchestrator_replays_its_call_and_spawns_on(torc):
    torc("rerun", SPAWNING, env={"MENDED": "yes"})
    assert ran(torc) == ["work_1", "work_2"]
    assert torc.json("status", SPAWNING)["total_jobs"] == 7
    final = torc.json("user-data", "list", SPAWNING)["items"][-1]["data"]
    assert (final["final"], final["state"]) == (True, [0, 1, 2])


def test_ready_jobs_go_to_the_runners_with_their_labels(torc):
    assert torc.json("status", WAITING)["unserved_ready_labels"] == {"gpu,windows": 1}
    torc("run", WAITING, "--label", "windows,gpu", "--idle-timeout", 1)
    assert ran(torc) == ["first"]
    torc("run", WAITING)
    assert torc.json("status", WAITING)["jobs_by_status"]["completed"] == 302


def test_a_canceled_workflow_is_taken_up_again(torc):
    torc("rerun", CANCELED)
    assert ran(torc) == ["one", "two"]


def test_a_batch_script_that_waited_in_the_queue_starts_the_present_runner(upgrade, torc):
    (allocation,) = upgrade.slurm.jobs
    ended = run_batch_script(torc, upgrade.slurm)
    assert ended.returncode == 0, ended.stderr
    assert state(torc, SUBMITTED) == "completed"
    assert ran(torc) == ["on_a_node"]
    (listed,) = torc.json("scheduled-compute-nodes", "list", SUBMITTED)["items"]
    assert str(listed["scheduler_id"]) == allocation
    assert len(upgrade.slurm.calls("sbatch")) == 1
