"""`torc run` as a user meets it."""

import os
import pty
import signal
from contextlib import suppress

import pytest

from tests.runner.jobs import STUBBORN_TREE, are_gone, wait_for
from tests.support import wait_until

SHORT_GRACE = {"execution_config": {"sigterm_lead_seconds": 1}}


def test_a_spec_runs_to_its_end(site, torc):
    done = torc("run", torc.spec([{"name": "a", "command": "echo hello"}]))
    assert "Workflow 1: 1 completed" in done.stdout
    assert site.lines("torc_output/job_stdio/job_wf1_j1_r1_a1.o") == ["hello"]
    (log,) = site.folder.glob("torc_output/job_runner_*_wf1_r1.log")
    assert "serves workflow 1" in log.read_text()


def test_a_failure_is_shown_as_text_and_fails_only_the_run_of_a_spec(site, torc):
    noisy = r"seq 100; printf '\033[2Jgone wrong\n' >&2; exit 3"
    done = torc("run", torc.spec([{"name": "bad", "command": noisy}]), code=1)
    assert "Job 1 (bad) failed, code 3" in done.stdout
    assert "    100\n    \\x1b[2Jgone wrong\n" in done.stdout
    assert "    50\n" not in done.stdout
    record = torc.json("run", site.create(["false"]))
    assert (record["status"], record["had_failures"]) == ("failed", True)


def test_the_summary_has_failures_from_other_runners_with_their_causes(site, torc):
    site.start(None, labels=("far",), persistent=True)
    wait_until(site.store.runners.active)
    crash = {"name": "crash", "command": "echo last words; kill -SEGV $$", "labels": ["far"]}
    slow = {"name": "slow", "command": "sleep 600", "timeout": "0.1s"}
    done = torc("run", torc.spec([crash, slow]), "--time-limit", "1:00:00", code=1)
    assert "(crash) failed, code 139 (SIGSEGV), on runner 1 (" in done.stdout
    assert "    $ echo last words; kill -SEGV $$\n    last words\n" in done.stdout
    assert "(slow) terminated, code 152 (timed out)\n" in done.stdout
    assert "`torc recover 1`" in done.stdout and "`torc rerun 1`" in done.stdout
    assert "no runner yet" not in done.stderr


def test_labels_that_no_runner_has_are_named_at_the_start(site, torc):
    jobs = [{"name": "a", "command": "true", "labels": ["windwos"]}]
    done = torc("run", torc.spec(jobs), "--idle-timeout", 0.1, code=1)
    assert "1 job; start one with `torc run 1 --label windwos --persistent`" in done.stderr
    assert "`torc why --workflow 1`" in done.stdout and "carries on" not in done.stdout


def test_labels_come_repeated_or_with_commas(site, torc):
    workflow = site.create([{"command": "true", "labels": ["a", "b", "c"]}])
    torc("run", workflow, "--label", "c,a", "--label", "b")
    assert site.statuses(workflow) == ["completed"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGUSR2])
def test_a_signal_hands_the_jobs_back_and_the_next_run_carries_on(site, torc, number):
    command = "[ $TORC_ATTEMPT_ID = 2 ] || { echo $$ > pids; sleep 600; }"
    runner = torc.start("run", torc.spec([{"name": "a", "command": command}]))
    pids = site.await_pids("pids")
    runner.send_signal(number)
    assert "`torc run 1` carries on" in runner.communicate(timeout=30)[0]
    assert runner.returncode == 1
    assert are_gone(pids)
    site.run(1)
    assert site.outcomes(1) == ["handed_back", "completed"]


def test_a_second_ctrl_c_does_not_wait_for_the_grace(site, torc):
    workflow = site.create([STUBBORN_TREE], execution_config={"sigterm_lead_seconds": 600})
    runner = torc.start("run", workflow)
    pids = site.await_pids("pids", 3)
    runner.send_signal(signal.SIGINT)
    assert any("Stopping 1 job" in line for line in runner.stderr)
    runner.send_signal(signal.SIGINT)
    assert runner.wait(30) == 0
    assert are_gone(pids)


def test_a_terminal_shows_progress(site, torc):
    ours, theirs = pty.openpty()
    workflow = site.create(["false", wait_for("go")])
    runner = torc.start("run", workflow, stderr=theirs, env={"TERM": "xterm"})
    os.close(theirs)
    shown = b""
    while b"1/2 done, 1 running" not in shown or b"(j0) failed, code 1" not in shown:
        shown += os.read(ours, 4096)
    site.touch("go")
    with suppress(OSError):
        while os.read(ours, 4096):
            pass
    os.close(ours)
    assert runner.wait(30) == 0


def test_slots_may_outnumber_the_file_descriptors(site, torc):
    workflow = site.create([{"name": "j{i}", "command": "sleep 0.3", "parameters": {"i": "1:80"}}])
    program, torc.program = torc.program, "bash"
    torc("-c", f"exec 200</dev/null; ulimit -n 64; exec '{program}' run {workflow} -j 80")
    assert site.statuses(workflow) == ["completed"] * 80


def test_a_job_does_not_see_the_password(site, torc):
    workflow = site.create(["env > seen"])
    url = torc.env["TORC_API_URL"].replace("//", "//default:not-needed-here@")
    torc("run", workflow, env={"TORC_API_URL": url})
    assert "not-needed-here" not in (site.folder / "seen").read_text()


@pytest.mark.parametrize(
    ("flags", "code", "complaint"),
    [
        ([], 2, "give a spec or a workflow's id"),
        (["77"], 1, "there is no workflow 77"),
        (["SPEC", "--time-limit", "10"], 1, "--time-limit: '10' is not a duration"),
        (["SPEC", "--end-time", "2001-01-01T00:00:00Z"], 1, "has already passed"),
        (["SPEC", "--time-limit", "1:00"], 1, "write HH:MM:SS"),
        (["SPEC", "--runner", "slurm", "--num-gpus", "0"], 2, "--num-gpus is for a runner on this"),
        (["SPEC", "--runner", "lsf", "--setup", "x"], 2, "--setup is for a runner on this"),
        (["SPEC", "--label", "a,,b"], 1, "a label cannot be empty"),
        (["SPEC", "-o", "/dev/null/out"], 1, "cannot write to the output folder"),
    ],
)
def test_bad_flags_store_nothing(site, torc, flags, code, complaint):
    spec = torc.spec([{"name": "a", "command": "true"}])
    done = torc("run", *(spec if flag == "SPEC" else flag for flag in flags), code=code)
    assert complaint in done.stderr
    assert site.store.workflows.ids() == []


def test_jobs_find_torc_where_no_environment_was_activated(site, torc):
    spec = torc.spec([{"name": "a", "command": "command -v torc pytorc > found"}])
    torc("run", spec, env={"PATH": "/usr/bin:/bin"})
    assert [os.path.basename(path) for path in site.lines("found")] == ["torc", "pytorc"]


def test_exit_codes_survive_a_parent_that_ignores_its_children(site, torc):
    workflow = site.create(["exit 3"])
    torc("run", workflow, preexec_fn=lambda: signal.signal(signal.SIGCHLD, signal.SIG_IGN))
    assert site.results(workflow)[0].measures.return_code == 3
