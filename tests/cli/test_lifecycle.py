"""create, status, cancel, delete, and the commands on whole workflows and runners."""

import json
import subprocess
import sys

import pytest

from tests.cli.jobs import gated, job
from tests.runner.jobs import needs
from tests.store.helpers import Player
from tests.support import Torc, wait_until

STATUS_KEYS = """workflow_id workflow_name workflow_user total_jobs jobs_by_status is_complete
    total_exec_time_minutes total_exec_time_formatted active_compute_nodes pending_scheduled_nodes
    active_scheduled_nodes is_canceled runtime_blocked_ready_jobs"""
JOB_KEYS = """id workflow_id name command status priority attempt_id resource_requirements_id
    failure_handler_id scheduler_id invocation_script cancel_on_blocking_job_failure
    supports_termination"""
RESULT_KEYS = """id job_id job_name workflow_id run_id attempt_id return_code status
    completion_time exec_time_minutes compute_node_id peak_memory_bytes avg_memory_bytes
    peak_cpu_percent avg_cpu_percent"""
NODE_KEYS = """id workflow_id hostname pid start_time duration_seconds is_active num_cpus memory_gb
    num_gpus num_nodes time_limit compute_node_type scheduler scheduler_config_id labels
    sample_count"""
READS_INPUT = {
    "jobs": [job("a", "cat in.txt", input_files=["in"])],
    "files": [{"name": "in", "path": "in.txt"}],
}


def test_create_records_the_user_and_the_folder(cli):
    assert cli("create", cli.spec([job("a")])).stdout == "Created workflow 1\n"
    workflow = cli.json("workflows", "get", 1)
    assert (workflow["user"], workflow["submission_dir"]) == ("ada", str(cli.cwd))
    assert cli.statuses(1) == {"a": "ready"}


def test_create_reads_stdin(cli):
    created = cli.json("create", "-", input="name: x\njobs: [{name: a, command: ls}]")
    assert created.pop("id") == 1
    assert created == {"workflow_id": 1, "status": "success", "message": "Created workflow 1"}


def test_a_dry_run_needs_no_broker(cli):
    spec = cli.spec([job("a{i}", parameters={"i": "1:3"}), job("z", depends_on_regexes=["a"])])
    checked = cli.json("create", "--dry-run", spec, "--url", f"unix://{cli.cwd}/nobody.sock")
    assert (checked["valid"], checked["errors"]) == (True, [])
    assert (checked["summary"]["job_count"], checked["summary"]["dependency_count"]) == (4, 3)


def test_a_dry_run_of_a_bad_spec_gives_json_and_exit_1(cli):
    checked = cli.json("create", "--dry-run", cli.spec([job("a", depends_on=["b"])]), code=1)
    assert not checked["valid"] and "unknown job 'b'" in checked["errors"][0]


@pytest.mark.parametrize("release", [("workflows", "init"), ("workflows", "reinit"), ("run",)])
def test_a_held_workflow_waits_to_be_released(cli, release):
    workflow = cli.create([job("a")], "--hold")
    assert cli.statuses(workflow) == {"a": "uninitialized"}
    cli(*release, workflow)
    assert cli.statuses(workflow) == {"a": "completed" if release == ("run",) else "ready"}
    assert cli.json("status", workflow)["run_id"] == 1


def test_a_missing_input_holds_the_workflow_and_stops_a_run(cli):
    assert "in.txt" in cli("create", cli.spec(**READS_INPUT)).stderr
    assert "in.txt" in cli.refuses("run", 1)
    assert "in.txt" in cli.refuses("workflows", "init", 1)
    assert cli.statuses(1) == {"a": "uninitialized"}
    assert cli.column("exists", "files", "list-required-existing", 1) == [False]
    (cli.cwd / "in.txt").touch()
    cli("run", 1)
    assert cli.statuses(1) == {"a": "completed"}
    assert cli.column("st_mtime", "files", "list", 1) == [(cli.cwd / "in.txt").stat().st_mtime]


def test_running_a_spec_with_a_missing_input_stores_nothing(cli):
    assert "in.txt" in cli.refuses("run", cli.spec(**READS_INPUT))
    assert cli.items("workflows", "list") == []


def test_force_starts_without_an_input(cli):
    workflow = cli.create(**READS_INPUT)
    assert "in.txt" in cli("workflows", "init", workflow, "--force").stderr
    assert cli.statuses(workflow) == {"a": "ready"}


def test_an_input_is_looked_for_in_its_jobs_workdir(cli):
    (cli.cwd / "sub").mkdir()
    (cli.cwd / "sub/in.txt").touch()
    workflow = cli.create([job("a", input_files=["in"], workdir="sub")], files=READS_INPUT["files"])
    assert cli.statuses(workflow) == {"a": "ready"}


def test_records_have_the_original_keys(cli):
    cli("run", cli.spec([job("a")]))
    status = cli.json("status", 1)
    assert {*STATUS_KEYS.split(), "walltime_seconds", "walltime_formatted"} <= status.keys()
    assert "unserved_ready_labels" not in status
    assert (len(status["jobs_by_status"]), status["is_complete"]) == (11, True)
    assert status["reason"]["kind"] == "completed"
    for group, keys in (("jobs", JOB_KEYS), ("results", RESULT_KEYS), ("compute-nodes", NODE_KEYS)):
        (listed,) = cli.items(group, "list", 1)
        assert set(keys.split()) <= listed.keys() <= cli.json(group, "get", listed["id"]).keys()


def test_status_counts_ready_jobs_that_outlast_every_runner(cli, store):
    jobs = [job("long", resource_requirements="small")]
    workflow = cli.create(jobs, resource_requirements=[needs("small", runtime="2h")])
    Player(store, workflow, seconds_left=600)
    status = cli.json("status", workflow)
    assert (status["runtime_blocked_ready_jobs"], status["active_compute_nodes"]) == (1, 1)
    assert status["longest_ready_runtime_seconds"] == 7200
    assert 500 < status["max_allocation_remaining_seconds"] <= 600


def test_status_reaps_a_lost_runner(cli, store):
    workflow = cli.create([job("a")])
    assert Player(store, workflow, lease_seconds=0.1).claim() == ["a"]
    wait_until(lambda: cli.json("status", workflow)["jobs_by_status"]["ready"])


def test_status_imports_nothing_heavy(cli):
    cli.create([job("a")])
    script = (
        "import sys; from torc.cli.main import main; main(['status', '1']); print(*sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "Workflow 1" in done.stdout
    heavy = {"rich", "pydantic", "yaml", "psutil", "anyio", "torc.spec", "torc.runner"}
    assert not heavy.intersection(done.stdout.split())


def test_cancel_stops_running_jobs_and_rerun_resumes(cli):
    workflow = cli.create([gated("a"), job("b", depends_on=["a"])])
    runner = cli.start("run", workflow)
    wait_until(lambda: cli.items("jobs", "running", workflow))
    assert cli.json("cancel", workflow)["canceled_jobs"] == 2
    runner.wait(30)
    assert cli.statuses(workflow) == {"a": "canceled", "b": "canceled"}
    assert cli.json("workflows", "is-complete", 1) == {"is_complete": True, "is_canceled": True}
    (cli.cwd / "a.go").touch()
    assert cli.json("rerun", workflow)["status"] == "completed"


def test_cancel_leaves_the_outcome_of_a_workflow_that_has_ended(cli):
    cli("run", cli.spec([job("a")]))
    assert "already ended" in cli("cancel", 1).stdout
    assert cli.json("workflows", "is-complete", 1) == {"is_complete": True, "is_canceled": False}


def test_a_jobs_name_cannot_forge_a_line_of_the_summary(cli):
    said = cli("run", cli.spec([job("a\nWorkflow 9: done", "false")]), code=1).stdout
    assert "(a\\nWorkflow 9: done)" in said


def test_delete_needs_an_answer_and_checks_every_id_first(cli):
    first, second = cli.create([job("a")]), cli.create([job("a")])
    assert "--no-prompts" in cli.refuses("delete", first)
    assert "no workflow 99" in cli.refuses("delete", first, 99, "--force")
    assert cli.column("id", "workflows", "list") == [first, second]
    cli("delete", first, input="y\n")
    assert cli.column("id", "workflows", "list") == [second]


def test_the_list_shows_ones_own_unarchived_workflows(cli):
    for _ in range(3):
        cli.create([])
    cli("workflows", "archive", "true", 2)
    cli("workflows", "update", 3, "--owner-user", "grace", "--metadata", '{"k": 1}', "-n", "new")
    assert cli.column("id", "workflows", "list") == [1]
    assert cli.column("id", "workflows", "list", "--archived-only") == [2]
    assert cli.column("id", "workflows", "list", "--include-archived") == [1, 2]
    assert cli.column("name", "workflows", "list", "-a") == ["test", "new"]
    assert cli.json("workflows", "get", 3)["metadata"] == {"k": 1}


def test_the_execution_plan_of_a_spec_and_of_its_workflow_agree(cli):
    jobs = [job("z", depends_on=["a", "m"]), job("a"), job("b"), job("m", depends_on=["b"])]
    after_b = {"trigger_type": "on_jobs_complete", "jobs": ["b"]}
    actions = [after_b | {"action_type": "run_commands", "commands": ["ls"]}]
    workflow = cli.create(jobs, actions=actions)
    plan = cli.items("workflows", "execution-plan", workflow)
    assert [stage["job_names"] for stage in plan] == [["a", "b"], ["m"], ["z"]]
    assert [len(stage["actions"]) for stage in plan] == [0, 1, 0]
    assert plan == cli.items("workflows", "execution-plan", "spec0.json")
    assert "run ls" in cli("workflows", "execution-plan", workflow).stdout
    assert cli.column("job_ids", "workflows", "list-actions", workflow) == [[3]]


def test_a_drained_runner_finishes_its_job_and_takes_no_other(cli):
    workflow = cli.create([gated("a", priority=1), job("b")])
    runner = cli.start("run", workflow, "-j", 1)
    (running,) = wait_until(lambda: cli.items("jobs", "running", workflow))
    assert cli.json("compute-nodes", "drain", running["compute_node_id"])["status"] == "draining"
    (cli.cwd / "a.go").touch()
    assert runner.wait(30) == 0
    assert cli.statuses(workflow) == {"a": "completed", "b": "ready"}
    assert "already ended" in cli.refuses("compute-nodes", "drain", running["compute_node_id"])


def test_evict_frees_a_job_that_no_lease_would(cli, store):
    workflow = cli.create([job("a", on_runner_lost="hold")])
    player = Player(store, workflow)
    player.claim()
    assert cli.json("compute-nodes", "evict", player.id)["status"] == "evicted"
    assert cli.statuses(workflow) == {"a": "ready"}


def test_a_standalone_server_keeps_its_data_and_does_not_stay(tmp_path):
    torc = Torc(tmp_path, TORC_HOME=str(tmp_path / "unused"))
    torc("-s", "exec", "-c", "true")
    assert json.loads(torc("status", 1, "-s", "-f", "json").stdout)["state"] == "completed"
    assert not (tmp_path / "unused").exists()
    torc("server", "status", env={"TORC_HOME": str(tmp_path / "torc_output/torc.db")}, code=1)


def test_a_user_who_looks_in_the_wrong_place_is_told(cli, namespace):
    cli("run", cli.spec([job("good"), job("bad", "exit 3")]), code=1)
    cli.create([job("other")])
    assert "torc why -w 2" in cli("why", 2).stderr
    assert f"namespace {namespace!r} of " in cli.refuses("status", 3)
    assert cli.column("name", "jobs", "list", 1, "--failed") == ["bad"]
    assert ["Return", "Code:", "3"] in map(str.split, cli("jobs", "get", 2).stdout.splitlines())


def test_a_bad_runtime_leaves_the_job_as_it_was(cli):
    cli.create([job("a")])
    cli.refuses("jobs", "update", 1, "--name", "b", "--runtime", "0s")
    assert cli.statuses(1) == {"a": "ready"}
