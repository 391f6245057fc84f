"""Who takes a workflow's jobs, and in which folder and environment they run."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.runner.jobs import wait_for
from tests.support import TIMEOUT, wait_until
from torc import Client
from torc.runner.options import RunnerOptions
from torc.runner.run import run_jobs

SAY = 'echo "$PWD ${MODE-none}" >> %s/said'


@pytest.fixture
def daemon(store, cli):
    """Starts a daemon in this process, and returns its id."""
    stop = threading.Event()

    def start(**given):
        before = {runner.id for runner in store.runners.active()}
        options = {"num_cpus": 2, "poll_seconds": 0.1, "output_dir": cli.cwd / "daemon"} | given
        threads.submit(run_jobs, store, RunnerOptions(persistent=True, **options), stop=stop)
        return wait_until(lambda: {runner.id for runner in store.runners.active()} - before).pop()

    with ThreadPoolExecutor() as threads:
        yield start
        stop.set()


def jobs(command, count=1, **fields):
    return [{"name": f"j{number}", "command": command} | fields for number in range(count)]


def said(cli):
    return (cli.cwd / "said").read_text().splitlines()


def enter(cli, name):
    (cli.cwd / name).mkdir(exist_ok=True)
    os.chdir(cli.cwd / name)
    return cli.cwd / name


def test_a_local_run_keeps_its_jobs_from_daemons(cli, store, daemon):
    (folder := cli.cwd / "x").mkdir()
    daemon_id = daemon()
    spec = cli.spec(jobs(SAY % cli.cwd, 6))
    cli("run", spec, "--workdir", "x", "--setup", "export MODE=prod", "-j", 1)
    assert said(cli) == [f"{folder} prod"] * 6
    cli("exec", "-j", 1, "-c", "test -e ok # {i}", "--param", "i=1:6", code=1)
    Path("ok").touch()
    cli("rerun", 2, "-j", 1)
    with Client() as client:
        workflow = client.create(cli.spec(jobs("true", 6)), hold=True)
        assert client.run(workflow, max_parallel_jobs=1).attempts == 6
    assert store.runners.get(daemon_id).claimed == 0


def test_a_shared_run_gives_daemons_its_folder_and_setup(cli, store, daemon):
    (folder := cli.cwd / "x").mkdir()
    daemon_id = daemon()
    both = f"{SAY % cli.cwd}; touch $TORC_JOB_NAME; {wait_for('j0')}; {wait_for('j1')}"
    flags = ("--workdir", "x", "--setup", "export MODE=prod", "-j", 1, "--share")
    cli("run", cli.spec(jobs(both, 2)), *flags)
    assert said(cli) == [f"{folder} prod"] * 2
    assert store.runners.get(daemon_id).claimed


def test_why_explains_a_workflow_that_is_not_shared_and_its_advice_works(cli, daemon):
    daemon()
    with Client() as client:
        workflow = client.create(cli.spec(jobs("true")), share=False)
    status = cli.json("status", workflow)
    assert status["reason"]["kind"] == "not_shared"
    assert f"`torc rerun {workflow} --no-run`" in status["reason"]["advice"]
    cli("rerun", workflow, "--no-run")
    cli("wait", workflow, "--timeout", TIMEOUT)


def test_a_rerun_that_is_refused_changes_nothing(cli, store, daemon):
    daemon()
    workflow = cli.create(jobs(wait_for("go")))
    wait_until(lambda: cli.statuses(workflow) == {"j0": "running"})
    before = store.workflows.get(workflow)
    assert "running job" in cli.refuses("rerun", workflow, "--setup", "true", "--workdir", "daemon")
    now = store.workflows.get(workflow)
    assert (now.is_shared, now.settings) == (True, before.settings)


@pytest.mark.parametrize("remedy", ["rename back", "say where"])
def test_a_daemon_leaves_a_workflow_whose_folder_it_does_not_see(cli, daemon, remedy):
    project = enter(cli, "project")
    workflow = cli.create(jobs("rm -rf build; " + SAY % cli.cwd))
    (enter(cli, "other") / "build").mkdir()
    moved = project.rename(cli.cwd / "moved")
    project.mkdir()
    daemon()
    wait_until(lambda: cli.json("status", workflow)["reason"]["kind"] == "folder_not_seen")
    assert str(project) in cli("why", cli.job_id(workflow, "j0")).stdout
    assert cli.items("results", "list", workflow) == []
    if remedy == "rename back":
        moved.rename(project)
    else:
        cli("rerun", workflow, "--no-run", "--workdir", project := moved)
    cli("wait", workflow, "--timeout", TIMEOUT)
    assert said(cli) == [f"{project} none"]
    assert os.path.isdir("build")


def test_a_daemon_whose_folder_was_replaced_runs_the_new_ones_script(cli, store):
    project = enter(cli, "project")
    Path("script").write_text(f"echo old >> {cli.cwd}/said")
    cli.start("run", "--persistent", cwd=project)
    cli("wait", cli.create(jobs("sh script")), "--timeout", TIMEOUT)
    project.rename(cli.cwd / "project.bak")
    (enter(cli, "project") / "script").write_text(f"echo new >> {cli.cwd}/said")
    cli("wait", cli.create(jobs("sh script")), "--timeout", TIMEOUT)
    assert said(cli) == ["old", "new"]


def test_a_labeled_daemon_makes_a_folder_for_each_workflow_that_it_does_not_see(cli, daemon):
    enter(cli, "project")
    workflows = [cli.create(jobs(SAY % cli.cwd, labels=["vm"])) for _ in range(2)]
    enter(cli, "other")
    (cli.cwd / "project").rename(cli.cwd / "moved")
    daemon(labels=("vm",))
    for workflow in workflows:
        cli("wait", workflow, "--timeout", TIMEOUT)
    folders = {Path(line.removesuffix(" none")) for line in said(cli)}
    assert [folder.parent for folder in folders] == [cli.cwd / "daemon" / "work"] * 2


def test_a_runner_for_one_workflow_goes_to_its_folder_or_says_that_it_cannot(cli):
    project = enter(cli, "project")
    seen, unseen, told = (cli.create(jobs(SAY % cli.cwd)) for _ in range(3))
    other = enter(cli, "other")
    assert "Jobs run in" not in cli("run", seen).stderr
    cli("run", told, "--workdir", cli.cwd)
    project.rename(cli.cwd / "moved")
    assert f"Jobs run in {other}. The folder of workflow 2, {project}," in cli("run", unseen).stderr
    assert said(cli) == [f"{folder} none" for folder in (project, cli.cwd, other)]


def test_a_runner_stops_claiming_when_its_folder_is_replaced(cli):
    project = enter(cli, "project")
    replace = {"name": "replace", "command": f"mv {project} {cli.cwd}/old; mkdir {project}"}
    spec = cli.spec([replace, {"name": "next", "command": "true", "depends_on": ["replace"]}])
    done = cli("run", spec, "-o", cli.cwd / "logs", "--idle-timeout", 0.1, code=1)
    assert f"the workflow's folder is no longer at {project}" in done.stderr
    assert cli.statuses(1) == {"replace": "completed", "next": "ready"}


def test_a_rerun_remembers_the_folder_the_setup_and_the_output_folder(cli):
    (folder := cli.cwd / "x").mkdir()
    Path("env.sh").write_text("export MODE=prod")
    spec = cli.spec(jobs(f"{SAY % cli.cwd}; echo hello; false"))
    cli("run", spec, "--workdir", "x", "--setup", ". ./env.sh", "-o", "logs", code=1)
    enter(cli, "other")
    cli("rerun", 1, code=1)
    assert os.listdir() == []
    cli("rerun", 1, "--setup", "export MODE=test", "-o", "new", code=1)
    cli("rerun", 1, code=1)
    assert said(cli) == [f"{folder} {mode}" for mode in ("prod", "prod", "test", "test")]
    for logs in (cli.cwd / "logs", Path("new")):
        assert len(list(logs.glob("job_stdio/*.o"))) == 2


def test_a_run_outwaits_its_idle_timeout_only_while_the_workflow_can_go_on(cli, daemon):
    daemon(labels=("vm",))
    quick = {"compute_node_wait_for_new_jobs_seconds": 1}
    cli("limits", "set", "licence", 1)
    needs = {"limits": {"licence": 1}}
    colleagues = cli.create(jobs("sleep 2", labels=["vm"], **needs))
    wait_until(lambda: cli.statuses(colleagues) == {"j0": "running"})
    elsewhere = {"name": "far", "command": "sleep 2", "labels": ["vm"], "depends_on": ["j0"]}
    cli("run", cli.spec([*jobs("true", **needs), elsewhere], **quick))
    stuck = cli.json("run", cli.spec(jobs("true", labels=["nobody"]), **quick), code=1)
    assert stuck["reason"] == "idle"


def test_wait_exits_as_the_workflow_ended(cli, daemon):
    daemon()
    assert cli.json("wait", cli.create(jobs("true")))["status"] == "completed"
    assert "broken" in cli("wait", cli.create(jobs("echo broken; false")), code=1).stdout
    stuck = cli.create(jobs("true", labels=["nobody"]))
    assert "nobody" in cli("wait", stuck, "--timeout", 0.1, code=124).stderr
    cli("cancel", stuck, "--no-prompts")
    cli("wait", stuck, code=1)
    assert "no workflow 99" in cli.refuses("wait", 99)


def test_an_import_runs_where_it_was_imported_with_the_remembered_setup(cli):
    project = enter(cli, "project")
    cli("run", cli.spec(jobs(SAY % cli.cwd)), "--setup", "export MODE=prod")
    cli("workflows", "export", 1, "-o", cli.cwd / "export.json")
    copy = enter(cli, "copy")
    cli("workflows", "import", cli.cwd / "export.json")
    cli("run", 2)
    assert said(cli) == [f"{project} prod", f"{copy} prod"]
    assert (copy / "torc_output").is_dir()
