"""A `--setup` is part of what a result was made from."""

from tests.reruns.helpers import files, logged, ran, reasons, text


def test_another_setup_runs_the_jobs_again_and_the_same_one_does_not(cli):
    jobs = [logged("plain", "echo $MODE > a"), logged("declared", "echo $MODE > b", writes=["b"])]
    cli("run", cli.spec(jobs, files=files("b")), "--setup", "export MODE=test")
    ran(cli)
    cli("rerun", 1, "--setup", "export MODE=test")
    assert ran(cli) == []
    changed = reasons(cli, "rerun", 1, "--setup", "export MODE=prod")
    assert changed == dict.fromkeys(["plain", "declared"], "the setup changed")
    cli("rerun", 1, "--setup", "export MODE=prod", "--no-run")
    cli("run", 1)
    assert (text(cli, "a"), text(cli, "b")) == ("prod", "prod")
    assert reasons(cli, "rerun", 1) == {}


def test_the_setup_of_a_labeled_runner_leaves_the_other_jobs_and_their_setup(cli):
    jobs = [logged("here", "echo $MODE > a"), logged("there", "echo $MODE > b", labels=["vm"])]
    workflow = cli.create(jobs)
    cli("rerun", workflow, "--setup", "export MODE=here", "--no-run")
    cli("run", workflow, "--label", "vm", "--idle-timeout", "0.1", code=None)
    cli("run", workflow)
    ran(cli)
    cli("rerun", workflow, "--label", "vm", "--setup", "export MODE=there")
    assert (ran(cli), text(cli, "b")) == (["there"], "there")
    cli("jobs", "reset-status", cli.job_id(workflow, "here"))
    cli("rerun", workflow)
    assert (ran(cli), text(cli, "a")) == (["here"], "here")


def test_the_setup_of_run_id_is_remembered_for_this_machine_only(cli, monkeypatch):
    workflow = cli.create([logged("j", "echo ${MODE-none} > a; false")])
    cli("run", workflow, "--setup", "export MODE=prod", code=None)
    cli("rerun", workflow, code=1)
    assert (ran(cli), text(cli, "a")) == (["j", "j"], "prod")
    monkeypatch.setattr("socket.gethostname", lambda: "another")
    cli("rerun", workflow, code=1)
    assert text(cli, "a") == "none"


def test_what_a_failure_wrote_under_another_setup_does_not_pass(cli):
    job = logged("j", "[ -e out ] || echo $MODE > out; [ -e mended ]", writes=["out"])
    cli("run", cli.spec([job], files=files("out")), "--setup", "export MODE=test", code=1)
    (cli.cwd / "mended").touch()
    cli("rerun", 1, "--setup", "export MODE=prod", code=1)
    assert cli.column("cause", "results", "list", 1) == ["missing_output"]
