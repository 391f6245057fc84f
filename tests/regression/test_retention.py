"""`torc delete --older-than` and `--logs`, and the supervisor's retention."""

import os

import pytest

from tests.store.helpers import Player
from tests.support import wait_until
from torc import Client, Executor
from torc.services.calls.workflow import expect_calls
from torc.services.supervision.rounds import Rounds
from torc.settings.supervisor import SupervisorSettings

MONITORED = {"enabled": True, "granularity": "time_series"}


def run(cli, *flags, mode="separate", word="said"):
    jobs = [{"name": "j{i}", "command": f"echo {word}; echo err >&2", "parameters": {"i": "1:2"}}]
    action = {"trigger_type": "on_workflow_complete", "action_type": "run_commands"}
    spec = cli.spec(
        jobs,
        actions=[action | {"commands": ["echo done"]}],
        execution_config={"stdio": {"mode": mode}},
        resource_monitor={"jobs": MONITORED, "compute_node": MONITORED},
    )
    cli("run", spec, *flags)


def files(cli, folder="torc_output"):
    """The files in an output folder, less the marks that say whose names are whose."""
    found = (cli.cwd / folder).rglob("*")
    return {each for each in found if not each.is_dir() and each.parent.name != "log_owners"}


def ids(cli):
    return sorted(cli.column("id", "workflows", "list", "--all-users", "--include-archived"))


@pytest.mark.parametrize("mode", ["separate", "combined", "packed"])
def test_all_of_its_logs_go_and_nothing_else(cli, mode):
    run(cli, "-o", "first", mode=mode)
    cli("workflows", "reset-status", 1, "--no-prompts")
    cli("run", 1, "-o", "torc_output")
    own = files(cli)
    run(cli, mode=mode)
    for name in ("notes.txt", "job_stdio/job_wf1_j1_r1_a1.o.bak", "job_stdio/job_wf10_j1_r1_a1.o"):
        (cli.cwd / "torc_output" / name).write_text("mine")
    (cli.cwd / "torc_output/job_stdio/job_wf1_j9_r1_a1.o").symlink_to("../notes.txt")
    before, count = files(cli), len(own | files(cli, "first"))
    assert f"and {count} log files" in cli("delete", 1, "--logs", "--dry-run").stdout
    assert files(cli) == before and ids(cli) == [1, 2]
    cli("delete", 1, "--logs", "--no-prompts")
    assert files(cli) == before - own and not files(cli, "first") and ids(cli) == [2]


@pytest.mark.parametrize("deleted", [0, 1])
def test_the_same_id_in_another_namespace_keeps_its_logs(cli, namespace, deleted):
    spaces = [("--namespace", namespace), ("--namespace", f"{namespace}-b")]
    for number, space in enumerate(spaces):
        run(cli, *space, word=f"word{number}")
    cli("delete", 1, "--logs", "--no-prompts", *spaces[deleted])
    assert f"word{1 - deleted}" in cli("jobs", "logs", 1, *spaces[1 - deleted]).stdout
    assert not any(f"word{deleted}\n" == each.read_text() for each in files(cli))
    assert any(each.name.startswith("job_runner") for each in files(cli))


def test_the_folders_of_a_large_workflow_go_too(cli, monkeypatch):
    monkeypatch.setattr("torc.runner.broker.workflow_run.LARGE_WORKFLOW", 1)
    run(cli)
    assert os.listdir("torc_output/job_stdio") == ["wf1"]
    cli("delete", 1, "--logs", "--no-prompts")
    assert os.listdir("torc_output/job_stdio") == []


def test_age_takes_only_ones_own_ended_and_unarchived_workflows(cli, monkeypatch):
    run(cli), run(cli)
    cli("workflows", "archive", "true", 2)
    cli("create", cli.spec([{"name": "waits", "command": "true"}]))
    monkeypatch.setenv("TORC_USERNAME", "bob")
    run(cli)
    monkeypatch.setenv("TORC_USERNAME", "ada")
    before = files(cli)
    assert cli.json("delete", "--older-than", "30d")["deleted"] == []
    assert "--no-prompts" in cli.refuses("delete", "--older-than", "0s")
    assert "belongs to bob" in cli.refuses("delete", 4, "--logs", "--no-prompts")
    assert cli.json("delete", "--older-than", "0s", "--no-prompts")["deleted"] == [1]
    assert files(cli) == before
    cli("delete", "--older-than", "0s", "--all-users", "--logs", "--no-prompts")
    assert ids(cli) == [2, 3] and files(cli) < before


def test_age_spares_an_idle_executor(cli, store, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with Executor(max_workers=1, client=Client(store=store)) as executor:
        assert executor.submit(abs, -1).result() == 1
        assert cli.json("delete", "--older-than", "0s", "--no-prompts")["deleted"] == []
        assert executor.submit(abs, -2).result() == 2
    expect_calls(store, 1, True)  # As a script that is killed leaves it.
    wait_until(lambda: cli.json("delete", "--older-than", "0s", "--no-prompts")["deleted"] == [1])


def test_a_running_workflow_keeps_its_logs(cli, store):
    cli("create", cli.spec([{"name": "a", "command": "true"}]))
    Player(store, 1).claim()
    assert "cancel it first" in cli.refuses("delete", 1, "--logs", "--no-prompts")


@pytest.mark.parametrize(
    ("flags", "code", "cause"),
    [
        ((), 2, "either"),
        ((1, "--older-than", "1d"), 2, "either"),
        ((1, "--all-users"), 2, "goes with"),
        (("--older-than", "30"), 1, "--older-than"),
        (("--older-than=",), 1, "--older-than"),
        (("--older-than=-1d",), 1, "--older-than"),
    ],
)
def test_a_doubtful_choice_is_refused(cli, flags, code, cause):
    assert cause in cli.refuses("delete", *flags, "--no-prompts", code=code)


@pytest.mark.parametrize("with_logs", [False, True])
def test_retention_takes_the_logs_only_if_asked(cli, store, with_logs):
    run(cli)
    Rounds(store, SupervisorSettings(retention_days=1e-12, retention_logs=with_logs)).expire()
    assert not ids(cli) and bool(files(cli)) != with_logs
