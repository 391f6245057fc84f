"""Commands take a job's name or a glob where they take its id."""

import pytest

from tests.cli.jobs import job

NAMES = ["prepare", "train_1", "train_2", "train[1]", "12", "report"]


def create(cli, *flags):
    jobs = [job(name, f"echo 'I am {name}'") for name in NAMES]
    jobs[1]["depends_on"] = jobs[2]["depends_on"] = ["prepare"]
    return cli.json("create", cli.spec(jobs), *flags)["workflow_id"]


@pytest.fixture
def workflow(cli):
    return create(cli, "--hold")


@pytest.mark.parametrize(
    ("flags", "names"),
    [
        (["--name", "report"], ["report"]),
        (["--name", "train_*"], ["train_1", "train_2"]),
        (["--name", "train[1]"], ["train[1]"]),
        (["--name", "12", "-n", "*_[2]"], ["train_2", "12"]),
        (["--name", "train*", "--reverse-sort", "--limit", 2], ["train[1]", "train_2"]),
        (["--name", "train"], []),
        (["--upstream-job-id", "prep*"], ["train_1", "train_2"]),
    ],
)
def test_the_list_is_filtered_by_name(cli, workflow, flags, names):
    assert cli.column("name", "jobs", "list", workflow, *flags) == names


def test_jobs_are_shown_by_name_or_glob(cli, workflow):
    assert cli.json("jobs", "get", "report")["id"] == cli.job_id(workflow, "report")
    assert cli.column("name", "jobs", "get", "[1]2") == ["12"]
    assert cli.json("why", "report", "-w", workflow)["kind"] == "held"
    assert cli.column("job_name", "why", "train_?") == ["train_1", "train_2"]
    assert "has not run" in cli("jobs", "logs", "rep*").stderr
    cli("run", workflow)
    assert cli("jobs", "logs", "report").stdout == "I am report\n"
    assert cli("jobs", "logs", "train_*").stdout == "I am train_1\nI am train_2\n"
    assert cli.column("job_name", "results", "list", "-j", "train_*") == ["train_1", "train_2"]
    assert cli.json("jobs", "reset-status", "train_*", "report")["job_count"] == 3


def test_jobs_are_changed_by_name_or_glob(cli, workflow):
    cli("jobs", "update", "train_*", "--priority", 7)
    assert cli.column("priority", "jobs", "list", workflow) == [0, 7, 7, 0, 0, 0]
    assert "one name" in cli.refuses("jobs", "update", "train_*", "--name", "same")
    added = cli.json("jobs", "create", workflow, "-n", "last", "-c", "true", "-b", "train_*,report")
    assert len(added["depends_on_job_ids"]) == 3
    assert "did you mean 'report'" in cli.refuses("jobs", "delete", "train_*", "repot")
    cli("jobs", "delete", "train_*", cli.job_id(workflow, "12"))
    assert "no job" in cli.refuses("jobs", "get", "train_*")
    cli("jobs", "cancel", "report")
    assert cli.statuses(workflow) == dict.fromkeys(
        ["prepare", "train[1]", "last"], "uninitialized"
    ) | {"report": "canceled"}


def test_a_change_by_name_never_guesses_the_workflow(cli, workflow, monkeypatch):
    newer = create(cli, "--hold")
    assert cli.json("jobs", "get", "report")["workflow_id"] == newer
    assert f"workflows {newer}, {workflow} have" in cli.refuses("jobs", "delete", "report")
    foreign = cli.job_id(newer, "report")
    assert f"no job {foreign} in" in cli.refuses("jobs", "delete", foreign, "-w", workflow)
    cli("jobs", "delete", "report", "-w", workflow)
    assert cli.json("jobs", "cancel", "report")["canceled"] == [foreign]
    monkeypatch.setenv("TORC_USERNAME", "someone_else")
    assert "none of your workflows" in cli.refuses("jobs", "delete", "prepare")


def test_dependencies_are_edited_while_a_job_is_uninitialized(cli, workflow):
    assert "cycle" in cli.refuses("jobs", "update", "prepare", "--depends-on", "train_1", "-c", "x")
    assert cli.json("jobs", "get", "prepare")["command"] != "x"
    cli("jobs", "update", "report", "--depends-on", "train_*")
    cli("jobs", "update", "train_2", "--clear-depends-on")
    cli("workflows", "init", workflow)
    blocked = cli.column("name", "jobs", "list", workflow, "--status", "blocked")
    assert blocked == ["train_1", "report"]
    assert "reset-status" in cli.refuses("jobs", "update", "report", "--clear-depends-on")


def test_files_and_user_data_are_linked_and_listed_by_a_jobs_name(cli, workflow):
    made = cli.json("files", "create", workflow, "-n", "model", "-p", "model.bin")
    cli("jobs", "create", workflow, "-n", "fit", "-c", "true", "-o", made["id"])
    assert cli.column("name", "files", "list", workflow, "--produced-by-job-id", "f?t") == ["model"]
    assert cli.items("files", "list", workflow, "--produced-by-job-id", "report") == []
    adding = ("user-data", "create", workflow, "-n", "rate", "-d", "1", "--consumer-job-id")
    assert "matches 2 jobs" in cli.refuses(*adding, "train_*")
    cli(*adding, "train_1")
    listing = ("user-data", "list", workflow, "--consumer-job-id", "train_*")
    assert cli.column("name", *listing) == ["rate"]
    assert cli.json("jobs", "spawn", "report", "--show-state")["lineage"] == "report"
