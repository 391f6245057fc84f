import json
import sys

import pytest

from tests.cli.jobs import job
from tests.runner.jobs import needs
from tests.support import ROOT

RULES = [{"exit_codes": [3], "max_retries": 1}]
SCHEDULE = {"action_type": "schedule_nodes", "trigger_type": "on_jobs_ready"}
EVERYTHING = {
    "description": "all",
    "metadata": {"none": None},
    "env": {"A": "1"},
    "dynamic_jobs": {"max_iterations": 4},
    "execution_config": {"stdio": {"mode": "combined"}},
    "resource_monitor": {"enabled": False},
    "files": [{"name": "f", "path": "f.txt"}],
    "user_data": [{"name": "d", "data": {"none": None}, "is_ephemeral": True}],
    "resource_requirements": [needs("small", limits={"vcs": 1})],
    "failure_handlers": [{"name": "again", "rules": [RULES[0] | {"delay": "2s"}]}],
    "slurm_schedulers": [{"name": "short", "account": "lab", "walltime": "02:00:00"}],
    "actions": [SCHEDULE | {"jobs": ["bound"], "scheduler": "short", "scheduler_type": "slurm"}],
    "jobs": [
        job("sweep_{i}", "echo {i}", parameters={"i": "1:120"}, env={"I": "{i}", "A": "2"}),
        job("join_{i}", parameters={"i": "1:3"}, depends_on_regexes=["^sweep"], labels=["a"]),
        job("bound", scheduler="short", resource_requirements="small", output_files=["f"]),
        job("tagged", tags=[{"std.ResourceTag": {"cores": 2}}], input_files=["f"], priority=4),
        job("odd", timeout="1m", on_runner_lost="hold", workdir="sub", stdio={"mode": "none"}),
        job("more", failure_handler="again", limits={"vcs": 2}, input_user_data=["d"]),
        job("last", invocation_script="env", cancel_on_blocking_job_failure=False),
    ],
}
ORIGINAL = {
    "export_version": "1.0",
    "exported_at": "2026-02-01T10:00:00.123456789+00:00",
    "workflow": {
        "id": 70,
        "name": "old",
        "user": "grace",
        "description": None,
        "metadata": '{"k": 1}',
        "resource_monitor_config": '{"enabled": true, "granularity": "time_series"}',
        "jobs_sort_method": "gpus_runtime_memory",
        "compute_node_min_time_for_new_jobs_seconds": 300,
        "status_id": 70,
    },
    "files": [{"id": 8, "workflow_id": 70, "name": "f", "path": "f.txt", "st_mtime": None}],
    "user_data": [{"id": 3, "workflow_id": 70, "name": "d", "data": [1], "is_ephemeral": None}],
    "resource_requirements": [
        {"id": 5, "workflow_id": 70, "name": "default", "memory": "1m", "runtime": "P0DT1M"},
        {"id": 6, "workflow_id": 70, "name": "big", "num_cpus": 1, "memory": "1g"},
    ],
    "slurm_schedulers": [
        {"id": 2, "workflow_id": 70, "name": "s", "account": "lab", "walltime": "04:00:00"}
    ],
    "local_schedulers": [{"id": 9, "workflow_id": 70}],
    "failure_handlers": [{"id": 4, "workflow_id": 70, "name": "h", "rules": json.dumps(RULES)}],
    "jobs": [
        job("read", "cat f.txt", id=41, input_file_ids=[8], status="failed", scheduler_id=9)
        | {"depends_on_job_ids": None, "resource_requirements_id": 5, "priority": None},
        job("write", "touch f.txt", id=40, output_file_ids=[8], status="completed")
        | {"resource_requirements_id": 6, "failure_handler_id": 4, "scheduler_id": 2},
    ],
    "workflow_actions": [
        SCHEDULE
        | {"id": 1, "job_ids": [40], "executed": True}
        | {"action_config": {"scheduler_type": "slurm", "scheduler_id": 2, "num_allocations": 3}}
    ],
    "results": [
        {"id": 1, "job_id": 41, "run_id": 2, "attempt_id": None, "return_code": 9}
        | {"status": "failed", "completion_time": "2026-02-01T09:00:00Z", "exec_time_minutes": 1.5}
    ],
    "events": [{"id": 1, "workflow_id": 70, "timestamp": 1769936400000, "data": {"k": "v"}}],
}


def imported(cli, document, *flags):
    return cli.json("workflows", "import", "-", *flags, input=json.dumps(document))["workflow_id"]


def contents(store, workflow):
    """All that is stored, but for ids. A job's own settings and its profile's are one."""
    tables = (store.files, store.user_data, store.requirements, store.failure_handlers)
    dependencies = store.jobs.dependencies(workflow)
    jobs = []
    for each in store.jobs.read(workflow):
        fields = {"name": each.name, "command": each.command, "priority": each.priority}
        for part in (each.profile, each.details):
            values = {name: getattr(part, name) for name in part.__struct_fields__}
            fields |= {name: value for name, value in values.items() if value not in (None, ())}
        fields["env"] = dict(each.profile.env + each.details.env)
        jobs.append((fields, list(dependencies.upstream(each.index))))
    rows = [
        [row.value for row in table.all(workflow)]
        for table in (*tables, store.schedulers, store.actions)
    ]
    return store.workflows.get(workflow).settings, store.workflows.sweeps(workflow), rows, jobs


def test_an_export_round_trips_whole(cli, store):
    cli("limits", "set", "vcs", 5)
    workflow = cli.create(**EVERYTHING)
    document = cli.export(workflow)
    assert contents(store, imported(cli, document)) == contents(store, workflow)
    assert sum("same_dependencies_as" in each for each in document["jobs"]) == 2


def test_a_task_file_round_trips_whole(cli, store):
    (cli.cwd / "torc.yaml").write_text(f"task_libraries: [{ROOT}/examples/tasks/lib]")
    cli("create", ROOT / "examples/tasks/flow.yaml")
    document = cli.export(1)
    cli("cancel", 1, "--no-prompts")  # Or the copy would get run directories of its own.
    assert contents(store, imported(cli, document)) == contents(store, 1)


def test_with_results_an_import_carries_on_where_the_export_stopped(cli):
    jobs = [job("gone"), job("good", "echo >> ran"), job("bad", "echo no; test -e mended")]
    cli("run", cli.spec([*jobs, job("after", depends_on=["gone", "bad"])]), code=1)
    cli("jobs", "delete", 1)
    cli("events", "create", 1, "-t", "note", "-d", "{}")
    for _ in range(2):
        cli("workflows", "export", 1, "--include-results", "--include-events", "-o", "out.json")
    copy = cli.json("workflows", "import", "out.json", "--name", "copy")["workflow_id"]
    assert cli.statuses(copy) == cli.statuses(1)
    for key in ("job_name", "completion_time", "start_time", "exec_time_minutes", "output_tail"):
        assert cli.column(key, "results", "list", copy) == cli.column(key, "results", "list", 1)
    assert len(cli.items("events", "list", copy, "-t", "note")) == 1
    (cli.cwd / "mended").touch()
    cli("rerun", copy)
    assert (cli.cwd / "ran").read_text() == "\n"
    assert cli.column("run_id", "results", "list", copy) == [1, 2, 2]
    fresh = cli.json("workflows", "import", "out.json", "--skip-results")["workflow_id"]
    assert set(cli.statuses(fresh).values()) == {"uninitialized"}


def test_an_export_of_the_original_imports(cli):
    workflow = imported(cli, ORIGINAL)
    assert cli.statuses(workflow) == {"read": "uninitialized", "write": "uninitialized"}
    settings = cli.json("workflows", "get", workflow)
    assert (settings["metadata"], settings["resource_monitor"]["jobs"]) == ({"k": 1}, "time_series")
    (action,) = cli.items("workflows", "list-actions", workflow)
    assert (action["scheduler"], action["num_allocations"], action["job_ids"]) == ("s", 3, [2])
    assert cli.column("scheduler_id", "jobs", "list", workflow) == [None, 1]
    (result,) = cli.items("results", "list", workflow, "--all-runs")
    assert (result["job_name"], result["start_time"]) == ("read", "2026-02-01T08:58:30.000Z")
    assert cli.json("workflows", "init", workflow)["run_id"] == 3
    assert cli.statuses(workflow) == {"read": "blocked", "write": "ready"}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"export_version": "2.0"}, "export_version 2.0"),
        ({"jobs": None}, "missing required field `jobs`"),
        ({"files": []}, "refers to file 8"),
        ({"files": [{"id": 8, "name": "f"}]}, "`path`"),
        ({"jobs": [job("a", id=40), job("a", id=41)]}, "2 jobs named 'a'"),
        ({"jobs": [job("a", id=40), job("b", id=40)]}, "two of job 40"),
        ({"jobs": [job("a", id=40, depends_on_job_ids=[40]), job("b", id=41)]}, "cycle"),
        ({"jobs": [job("a", id=40, labels=[""])]}, "job 'a': a label cannot be empty"),
        ({"results": [ORIGINAL["results"][0] | {"completion_time": "noon"}]}, "'noon'"),
        ({"failure_handlers": [{"id": 4, "name": "h", "rules": "["}]}, "'rules'"),
    ],
)
def test_a_damaged_export_names_its_fault_and_stores_nothing(cli, change, cause):
    assert cause in cli.refuses("workflows", "import", "-", input=json.dumps(ORIGINAL | change))
    assert cli.items("workflows", "list") == []


def test_a_misspelt_key_in_an_edited_export_is_not_dropped(cli):
    document = cli.export(cli.create([job("a")]))
    document["jobs"][0]["lables"] = ["vm"]
    message = cli.refuses("workflows", "import", "-", input=json.dumps(document))
    assert "did you mean 'labels'" in message


@pytest.mark.parametrize("text", ["", "[]", '{"name": "spec", "jobs": []}', "[" * 100_000])
def test_what_is_no_export_is_refused(cli, text):
    assert "export" in cli.refuses("workflows", "import", "-", input=text)


def test_only_its_owner_can_read_an_export_that_holds_a_secret(cli, monkeypatch):
    monkeypatch.setenv("TOKEN", "s3cret")
    cli.create([job("a", "login {token}")], variables={"token": "${env:TOKEN}"})
    files = [cli.cwd / name for name in ("new", "earlier", "redirected")]
    for existing in files[1:]:
        existing.touch()
        existing.chmod(0o644)
    cli("workflows", "export", 1, "-o", "new")
    cli("workflows", "export", 1, "-o", "earlier")
    with files[2].open("w") as file, monkeypatch.context() as patched:
        patched.setattr(sys, "stdout", file)
        cli("workflows", "export", 1)
    for file in files:
        assert "login s3cret" in file.read_text()
        assert file.stat().st_mode & 0o777 == 0o600
