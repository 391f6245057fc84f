"""Reruns that begin while jobs and their runners are at work."""

import json

import pytest

from tests.reruns.helpers import files, logged, put, text
from tests.support import TIMEOUT, wait_until

pytestmark = pytest.mark.slow

COMMAND = "v=$(cat in); touch began; until [ -e go ]; do sleep 0.02; done; echo $v $MODE > out"


@pytest.mark.parametrize(
    ("change", "made"), [("input", "2"), ("setup", "1 prod"), ("nothing", "1")]
)
def test_a_running_job_starts_again_only_if_it_has_changed(torc, change, made):
    put(torc, "in", "1")
    job = logged("j", COMMAND, ["in"], ["out"])
    workflow = torc.create([job], files=files("in", "out"))
    torc.start("run", "--persistent")
    wait_until((torc.cwd / "began").exists)
    torc("status", workflow)  # Times within a few milliseconds of the start count as before it.
    if change == "input":
        put(torc, "in", "2")
    flags = ["--setup", "export MODE=prod"] if change == "setup" else []
    count = torc.json("rerun", workflow, "--force", "--no-run", *flags)["job_count"]
    put(torc, "go", "")
    torc("wait", workflow)
    assert (count, text(torc, "out")) == (change != "nothing", made)


def edited(torc, mode):
    spec = {"name": "s", "setup": f"export MODE={mode}", "jobs": [logged("j", COMMAND)]}
    put(torc, "s.json", json.dumps(spec))
    put(torc, "in", "1")
    return "s.json"


def test_a_runner_that_stays_runs_the_setup_of_an_edited_spec(torc):
    runner = torc.start("run", edited(torc, "test"))
    wait_until((torc.cwd / "began").exists)
    torc("rerun", edited(torc, "prod"), "--force", "--no-run")
    wait_until(lambda: text(torc, "ran").split() == ["j", "j"])
    put(torc, "go", "")
    assert (runner.wait(TIMEOUT), text(torc, "out")) == (0, "1 prod")


@pytest.mark.parametrize(
    ("flags", "cause"),
    [(["--setup", "true"], "another `--setup`"), (["--workdir", "other"], "folder is now")],
)
def test_a_runner_takes_no_job_of_a_run_that_is_meant_otherwise(torc, flags, cause):
    put(torc, "other/in", "1")
    runner = torc.start("run", edited(torc, "test"), "--setup", "export OLD=1")
    wait_until((torc.cwd / "began").exists)
    torc("rerun", 1, "--job", "j", "--force", "--no-run", *flags)
    assert any(cause in line for line in runner.stderr)
    assert text(torc, "ran") == "j"


def test_a_waiting_runner_hears_of_a_setup_that_resets_no_job(torc, store):
    last = logged("last", "echo $MODE > out", depends_on=["first"])
    runner = torc.start("run", torc.spec([logged("first", labels=["vm"]), last]))
    wait_until(store.runners.active)
    torc("rerun", 1, "--no-run", "--setup", "export MODE=prod")
    torc.start("run", 1, "--label", "vm")
    assert (runner.wait(TIMEOUT), text(torc, "out")) == (0, "prod")
