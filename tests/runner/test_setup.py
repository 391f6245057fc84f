"""A workflow's `setup`, on its own runners and on daemons."""

import os

import pytest

from tests.runner.jobs import are_gone, wait_for
from tests.support import wait_until
from torc.runner.context.setup import Setup, SetupFailed, SetupRun


def after(*commands, **env):
    return SetupRun([Setup("the setup", commands)], {"PATH": os.defpath} | env).run()


def test_it_runs_once_and_its_jobs_inherit_what_it_leaves(site):
    setup = ["echo ran >> setups", 'export MODE="$KIND-prod" OWN=setup', "unset HOME"]
    job = {"command": 'echo "$MODE $OWN ${HOME-none}" >> seen', "env": {"OWN": "job"}}
    site.run(site.create([job, job], setup=setup, env={"KIND": "fast"}))
    assert (site.lines("setups"), site.lines("seen")) == (["ran"], ["fast-prod job none"] * 2)


def test_a_failure_ends_the_workflows_own_runner_before_any_job(site):
    workflow = site.create(["touch ran"], setup="echo no such module >&2\n(exit 3)\nexport A=1")
    with pytest.raises(SetupFailed, match=r"setup of workflow 1 .* exit code 3: no such module"):
        site.run(workflow)
    assert site.statuses(workflow) == ["ready"]


def test_a_daemon_runs_other_workflows_during_a_setup_and_keeps_environments_apart(site):
    site.start(None, persistent=True, max_parallel_jobs=1, poll_seconds=600)
    setup = f"echo ran >> setups; {wait_for('go')}; export MODE=prod"
    slow = site.create(['echo "$MODE" >> slow'] * 2, setup=setup)
    site.await_lines("setups")
    site.create(['echo "${MODE-none}" > quick'])
    assert site.await_lines("quick") == ["none"]
    assert site.statuses(slow) == ["ready"] * 2
    site.touch("go")
    wait_until(lambda: site.statuses(slow) == ["completed"] * 2)
    site.store.workflows.reset(slow, start=True)
    assert site.await_lines("slow", 4) == ["prod"] * 4
    assert site.lines("setups") == ["ran"]


def test_on_a_daemon_a_failure_fails_the_jobs_and_is_tried_again_by_a_rerun(site):
    site.start(None, persistent=True)
    workflow = site.create(["true"], setup="cat licence")
    wait_until(lambda: site.statuses(workflow) == ["failed"])
    [result] = site.results(workflow)
    assert "setup of workflow 1 ended early, with exit code 1: cat: licence" in result.measures.tail
    site.touch("licence")
    site.store.workflows.reset(workflow, start=True)
    wait_until(lambda: site.statuses(workflow) == ["completed"])


@pytest.mark.parametrize("end", ["cancel", "leave"])
def test_a_daemon_kills_a_setup_that_nothing_waits_for(site, end):
    site.start(None, persistent=True, poll_seconds=0.1)
    workflow = site.create(["true"], setup="sh -c 'echo $$ > pid; exec sleep 60'")
    pids = site.await_pids("pid")
    site.store.workflows.cancel(workflow) if end == "cancel" else site.stop.set()
    wait_until(lambda: are_gone(pids))


def test_only_the_setups_own_commands_must_succeed(tmp_path):
    (script := tmp_path / "activate").write_text("false\nf() { false; true; }\nf\nexport A=1\n")
    assert after(f". {script}", "false || true")["A"] == "1"
    for ending in ("false && true", "exit 0"):
        with pytest.raises(SetupFailed, match="ended early"):
            after(ending)


def test_values_come_back_as_they_were_and_no_locale_is_added():
    env = after("export A=$'1\\n=2\\xff'", LANG="C")
    assert os.fsencode(env["A"]) == b"1\n=2\xff"
    assert "LC_CTYPE" not in env


def test_conda_activate_needs_no_conda_init(tmp_path):
    hook = 'conda() { export CONDA_DEFAULT_ENV="$2"; }'
    (conda := tmp_path / "conda").write_text(f"#!/bin/sh\n[ $2 = hook ] && echo '{hook}'\n")
    conda.chmod(0o755)
    assert after("conda activate study", CONDA_EXE=str(conda))["CONDA_DEFAULT_ENV"] == "study"
