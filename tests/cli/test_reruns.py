"""Only what is affected runs again."""

import json
import os
import time

import pytest

from tests.cli.jobs import job
from tests.reruns.helpers import CONDITIONAL, DOWNSTREAM, logged, ran, reasons
from tests.store.helpers import Player
from torc.autoscale.triggers import Triggers
from torc.model.attempts import Outcome
from torc.store.layout.keys import Key


@pytest.fixture
def pipeline(cli):
    """raw -> clean -> report, `tune` with user data, and a bystander; all completed."""
    (cli.cwd / "raw.txt").write_text("1")
    jobs = [
        logged("clean", "cp ${files.input.raw} ${files.output.clean}"),
        logged("report", "cp ${files.input.clean} ${files.output.report}"),
        logged("tune", input_user_data=["rate"]),
        logged("other"),
    ]
    files = [{"name": name, "path": f"{name}.txt"} for name in ("raw", "clean", "report")]
    cli("run", cli.spec(jobs, files=files, user_data=[{"name": "rate", "data": 1}]))
    ran(cli)
    return 1


@pytest.fixture
def broken(cli):
    jobs = [
        logged("good"),
        logged("bad", "echo broken >&2; test -e mended || exit 7"),
        logged("after", depends_on=["bad"]),
        logged("anyway", depends_on=["bad"], cancel_on_blocking_job_failure=False),
    ]
    cli("run", cli.spec(jobs), code=1)
    ran(cli)
    return 1


def test_nothing_runs_again_if_nothing_changed(cli, pipeline):
    assert reasons(cli, "rerun", pipeline) == {}
    assert "nothing to run again" in cli("rerun", pipeline).stdout
    assert (ran(cli), cli.json("status", pipeline)["run_id"]) == ([], 1)


def test_rerun_takes_what_failed_and_keeps_earlier_attempts(cli, broken):
    expected = {"bad": "it is failed", "after": "it is canceled", "anyway": DOWNSTREAM}
    assert reasons(cli, "rerun", broken) == expected
    assert cli.statuses(broken)["bad"] == "failed"
    cli("rerun", broken, code=1)
    assert ran(cli) == ["anyway", "bad"]
    (cli.cwd / "mended").touch()
    cli("rerun", broken)
    assert ran(cli) == ["after", "anyway", "bad"]
    assert cli.column("run_id", "results", "list", broken) == [1, 3, 3, 3]
    attempts = cli.items("results", "list", "-j", 2, "--all-runs", "--include-logs")
    assert [(each["run_id"], each["return_code"]) for each in attempts] == [(1, 7), (2, 7), (3, 0)]
    assert all((cli.cwd / each["job_stderr"]).read_text() == "broken\n" for each in attempts)


def test_results_can_be_narrowed(cli, broken):
    def names(*flags):
        return cli.column("job_name", "results", "list", broken, *flags)

    assert names("--failed") == names("--return-code", 7) == names("-s", "failed") == ["bad"]
    assert names("-s", "completed", "--reverse-sort") == ["anyway", "good"]
    assert names("--compute-node", 99) == names("-r", 2) == []
    cli("jobs", "reset-status", 2)
    assert (names(), names("-r", 1)) == (["good", "anyway"], ["good", "bad", "anyway"])


@pytest.mark.parametrize("shift", [-100, 100])
def test_a_changed_input_reruns_its_readers_and_theirs(cli, pipeline, shift):
    raw = cli.cwd / "raw.txt"
    raw.write_text("2")
    os.utime(raw, (0, raw.stat().st_mtime + shift))
    expected = {"clean": "input raw.txt changed", "report": CONDITIONAL}
    assert reasons(cli, "workflows", "reinit", pipeline) == expected
    cli("rerun", pipeline)
    assert (ran(cli), (cli.cwd / "report.txt").read_text()) == (["clean", "report"], "2")
    assert reasons(cli, "rerun", pipeline) == {}


def test_a_change_survives_a_rerun_of_other_jobs(cli, pipeline):
    (cli.cwd / "raw.txt").write_text("2")
    cli("jobs", "reset-status", cli.job_id(pipeline, "other"))
    cli("run", pipeline)
    assert ran(cli) == ["other"]
    assert reasons(cli, "rerun", pipeline).keys() == {"clean", "report"}


def test_an_edited_intermediate_file_is_made_again(cli, pipeline):
    reasons(cli, "rerun", pipeline)
    (cli.cwd / "clean.txt").write_text("by hand")
    assert reasons(cli, "rerun", pipeline) == {
        "clean": "output clean.txt changed",
        "report": CONDITIONAL,
    }


def test_a_missing_output_reruns_its_writer(cli, pipeline):
    (cli.cwd / "report.txt").unlink()
    assert reasons(cli, "rerun", pipeline) == {"report": "output report.txt is missing"}


def test_files_are_found_from_another_folder(cli, pipeline, monkeypatch):
    monkeypatch.chdir(cli.cwd / "torc_output")
    assert reasons(cli, "rerun", pipeline) == {}


def test_a_changed_command_or_user_data_reruns_its_job_once(cli, pipeline):
    cli("jobs", "update", cli.job_id(pipeline, "other"), "-c", "echo new >> ran")
    cli("jobs", "update", cli.job_id(pipeline, "clean"), "--priority", 5)
    cli("user-data", "update", 1, "--data", "2")
    expected = {"other": "its command changed", "tune": "user data 'rate' changed"}
    assert reasons(cli, "rerun", pipeline) == expected
    cli("rerun", pipeline)
    assert ran(cli) == ["new", "tune"]
    cli("user-data", "update", 1, "--data", "2")
    assert reasons(cli, "rerun", pipeline) == {}


def test_a_missing_input_changes_nothing(cli, pipeline):
    for name in ("raw.txt", "clean.txt"):
        (cli.cwd / name).unlink()
    assert cli.json("rerun", pipeline, "--dry-run", code=1)["missing_inputs"] == ["raw.txt"]
    assert "raw.txt" in cli.refuses("rerun", pipeline)
    assert set(cli.statuses(pipeline).values()) == {"completed"}


def test_reinit_leaves_a_failure_until_its_command_changes(cli, broken):
    assert reasons(cli, "workflows", "reinit", broken) == {}
    cli("jobs", "update", 2, "-c", "true")
    assert cli.json("workflows", "reinit", broken)["run_id"] == 2
    assert list(cli.statuses(broken).values()) == ["completed", "ready", "blocked", "blocked"]


def test_init_runs_everything_again_but_keeps_a_new_workflow_in_its_first_run(cli, broken):
    assert cli.json("workflows", "init", broken)["run_id"] == 2
    assert list(cli.statuses(broken).values()) == ["ready", "ready", "blocked", "blocked"]
    assert cli.json("workflows", "init", cli.create([job("a")]))["run_id"] == 1


def test_reset_status_waits_for_the_next_run_to_reset_dependents(cli, broken):
    cli("workflows", "reset-status", broken, "--failed-only")
    waiting = ["completed", "uninitialized", "uninitialized", "completed"]
    assert list(cli.statuses(broken).values()) == waiting
    (cli.cwd / "mended").touch()
    cli("run", broken)
    assert ran(cli) == ["after", "anyway", "bad"]


@pytest.mark.parametrize(
    "choice",
    [[2], ["--status", "failed", "--workflow-id", 1], ["--return-code", 7, "--workflow-id", 1]],
)
def test_jobs_are_chosen_by_id_status_or_code(cli, broken, choice):
    assert reasons(cli, "jobs", "reset-status", *choice).keys() == {"bad"}
    cli("jobs", "reset-status", *choice, "--reinit")
    assert list(cli.statuses(broken).values()) == ["completed", "ready", "blocked", "blocked"]


def test_a_bad_choice_of_jobs_is_refused(cli, broken):
    other = cli.job_id(cli.create([job("a")]), "a")
    assert "matches" in cli.refuses("jobs", "reset-status", "--return-code", 9, "--workflow-id", 1)
    assert f"no job {other} in workflow 1" in cli.refuses("jobs", "reset-status", 2, other)
    cli.refuses("jobs", "reset-status", 2, "--status", "failed", code=2)


def test_running_jobs_refuse_a_reset_unless_it_is_forced(cli, store):
    workflow = cli.create([job("a")])
    player = Player(store, workflow)
    player.claim()
    assert "1 running job" in cli.refuses("workflows", "reset-status", workflow)
    cli("workflows", "init", workflow, "--force")
    assert Player(store, workflow).claim() == []
    assert player.finish("a") == ["a"]


def test_ephemeral_data_is_cleared_unless_no_job_would_write_it_again(cli):
    jobs = [
        job("kept", output_user_data=["of_kept"]),
        job("bad", "false", input_user_data=["source"], output_user_data=["of_bad", "lasting"]),
    ]
    names = ("of_kept", "of_bad", "source", "scratch", "lasting")
    records = [{"name": name, "data": 1, "is_ephemeral": name != "lasting"} for name in names]
    cli("run", cli.spec(jobs, user_data=records), code=1)
    assert cli.column("data", "user-data", "list", 1) == [1] * 5
    cli("rerun", 1, "--no-run")
    assert cli.column("data", "user-data", "list", 1) == [1, None, 1, None, 1]


def test_only_init_makes_the_start_action_due_again(cli):
    actions = [
        {"trigger_type": trigger, "action_type": "run_commands", "commands": [command]}
        for trigger, command in (
            ("on_workflow_start", "echo start >> ../ran"),
            ("on_workflow_complete", "echo end >> ../ran"),
        )
    ]
    cli("run", cli.spec([job("a", "false")], actions=actions), code=1)
    assert ran(cli) == ["end", "start"]
    cli("rerun", 1, code=1)
    assert ran(cli) == ["end"]
    cli("workflows", "reinit", 1)
    assert cli.column("executed", "workflows", "list-actions", 1) == [True, True]
    cli("workflows", "init", 1)
    cli("run", 1)
    assert ran(cli) == ["end", "start"]


def test_an_input_edited_between_create_and_run_is_no_change(cli):
    (raw := cli.cwd / "raw").touch()
    workflow = cli.create([job("a", input_files=["raw"])], files=[{"name": "raw", "path": "raw"}])
    os.utime(raw, (0, 5))
    cli("run", workflow)
    assert reasons(cli, "rerun", workflow) == {}


def test_a_change_under_a_running_reader_survives_a_forced_rerun(cli, store):
    (raw := cli.cwd / "raw").touch()
    workflow = cli.create([job("a", input_files=["raw"])], files=[{"name": "raw", "path": "raw"}])
    player = Player(store, workflow)
    player.claim()
    os.utime(raw, (0, 5))
    cli("rerun", workflow, "--force", "--no-run")
    player.finish("a")
    assert reasons(cli, "rerun", workflow) == {"a": "input raw changed"}


@pytest.mark.parametrize("edited", ["one", "two"])
def test_each_workdir_has_its_own_copy_of_a_relative_input(cli, edited):
    for folder in ("one", "two"):
        (cli.cwd / folder).mkdir()
        (cli.cwd / folder / "in").touch()
    jobs = [job(folder, workdir=folder, input_files=["in"]) for folder in ("one", "two")]
    cli("run", cli.spec(jobs, files=[{"name": "in", "path": "in"}]))
    assert reasons(cli, "rerun", 1) == {}
    (cli.cwd / edited / "in").write_text("edited")
    assert reasons(cli, "rerun", 1) == {edited: "input in changed"}


@pytest.mark.parametrize("lead", [-600, 600])
def test_the_clock_of_the_files_is_not_this_machines(cli, store, pipeline, monkeypatch, lead):
    key = store.broker.key(Key.RESULTS, pipeline)
    for result in store.results.read(pipeline):  # As format 1 has them.
        line = json.loads(store.broker.call("HGET", key, result.index))
        store.broker.call("HSET", key, result.index, json.dumps([*line[:6], line[6][:11]]))
    real = time.time
    monkeypatch.setattr(time, "time", lambda: real() + lead)
    assert reasons(cli, "rerun", pipeline) == {}
    os.utime(cli.cwd / "clean.txt", (0, real() + 1))
    assert reasons(cli, "rerun", pipeline) == {"report": "input clean.txt changed"}


def test_another_path_or_a_new_input_reruns_the_reader(cli, pipeline):
    cli("files", "update", 2, "--path", "raw.txt")
    other = cli.job_id(pipeline, "other")
    cli("user-data", "create", pipeline, "-n", "new", "-d", "1", "--consumer-job-id", other)
    cli("user-data", "update", 1, "--data", "true")
    assert reasons(cli, "rerun", pipeline) == {
        "clean": "the list of its files changed",
        "report": "the list of its files changed",
        "tune": "user data 'rate' changed",
        "other": "user data 'new' changed",
    }


def test_the_advice_after_a_partial_reset_keeps_finished_work(cli, broken):
    cli("workflows", "reset-status", broken, "--failed-only", "--no-prompts")
    assert f"`torc workflows reinit {broken}`" in cli("why", "--workflow", broken).stdout
    cli("workflows", "reinit", broken)
    assert cli.statuses(broken)["good"] == "completed"


def test_a_rerun_runs_where_the_jobs_last_ran(cli):
    (cli.cwd / "w").mkdir()
    cli("run", cli.spec([job("a", "touch $TORC_RUN_ID; false")]), "--workdir", "w", code=1)
    cli("rerun", 1, code=1)
    cli("rerun", 1, "--workdir", ".", code=1)
    assert "--workdir" in cli.refuses("rerun", 1, "--workdir", ".", "--runner", "slurm", code=2)
    assert (sorted(os.listdir("w")), os.path.exists("3")) == (["1", "2"], True)


def test_a_forced_rerun_spares_the_data_and_actions_of_a_job_that_runs_on(cli, store):
    prepare = {"trigger_type": "on_jobs_ready", "action_type": "run_commands", "commands": ["true"]}
    workflow = cli.create(
        [job("flaky"), job("writer", output_user_data=["u"])],
        user_data=[{"name": "u", "is_ephemeral": True}],
        actions=[prepare | {"jobs": ["writer"]}],
    )
    Triggers(store, workflow).spend(0)
    player = Player(store, workflow, 2)
    player.claim()
    player.finish("flaky", outcome=Outcome.FAILED)
    cli("user-data", "update", 1, "--data", "42")
    cli("rerun", workflow, "--force", "--no-run")
    assert cli.json("user-data", "get", 1)["data"] == 42
    assert Triggers(store, workflow).pending() == []


def test_a_writer_cannot_be_added_behind_a_waiting_reader(cli):
    (cli.cwd / "f").touch()
    cli.create([job("reader", input_files=["f"])], files=[{"name": "f", "path": "f"}])
    adding = ("jobs", "create", 1, "-n", "writer", "-c", "touch f", "-o", 1)
    assert "`torc jobs reset-status 1`" in cli.refuses(*adding)
    cli("jobs", "reset-status", 1, "--no-prompts")
    cli(*adding)
    cli("workflows", "reinit", 1)
    assert cli.statuses(1) == {"reader": "blocked", "writer": "ready"}


def test_an_import_remembers_what_was_edited(cli, pipeline):
    cli("user-data", "update", 1, "--data", "2")
    cli("jobs", "update", cli.job_id(pipeline, "other"), "--command", "true")
    cli("workflows", "export", pipeline, "--include-results", "-o", "out.json")
    copy = cli.json("workflows", "import", "out.json")["workflow_id"]
    expected = {"tune": "user data 'rate' changed", "other": "its command changed"}
    assert reasons(cli, "rerun", copy) == expected
