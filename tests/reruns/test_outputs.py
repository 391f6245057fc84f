"""A declared output must have been written by its job."""

import pytest

from tests.reruns.helpers import files, logged, put, ran, reasons, text
from tests.support import wait_until
from torc.runner.files import outputs

RETRY = [{"name": "again", "rules": [{"match_all_exit_codes": True, "max_retries": 1}]}]
FILTER = "grep -q good in && cp in mid; true"


@pytest.fixture(autouse=True)
def _no_waiting(monkeypatch):
    monkeypatch.setattr(outputs, "LOCAL_TIMEOUT_SECONDS", 0)


def test_an_old_output_does_not_pass_however_often_the_job_is_tried(cli):
    put(cli, "in", "good")
    jobs = [
        logged("filter", FILTER, ["in"], ["mid"], failure_handler="again"),
        logged("reader", "cp mid out", ["mid"], ["out"]),
    ]
    cli("run", cli.spec(jobs, files=files("in", "mid", "out"), failure_handlers=RETRY))
    put(cli, "in", "bad")
    for _ in range(2):
        assert "older than this job" in cli("rerun", 1, code=1).stdout
        assert cli.statuses(1) == {"filter": "failed", "reader": "canceled"}
        assert text(cli, "mid") == "good"
        (cli.cwd / "mid").touch()


def test_a_file_can_opt_out(cli):
    put(cli, "in", "good")
    put(cli, "mid", "old")
    job = logged("make", "test -e mid", ["in"], ["mid"])
    cli("run", cli.spec([job], files=files("in") + files("mid", allow_unchanged=True)))
    assert reasons(cli, "rerun", 1) == {}


def test_links_folders_devices_and_copies_with_old_times_count_as_written(cli):
    put(cli, "in", "1")
    jobs = [
        logged("link", "ln -sf in link", writes=["link"]),
        logged("copy", "cp -p in copy", writes=["copy"]),
        logged("folder", "mkdir -p d/e; echo 1 > d/e/f", writes=["d"]),
        logged("device", "echo > /dev/null", writes=["/dev/null"]),
    ]
    cli("run", cli.spec(jobs, files=files("link", "copy", "d", "/dev/null")))
    cli("workflows", "init", 1)
    cli("run", 1)
    assert len(ran(cli)) == 8


@pytest.mark.parametrize("is_edited", [False, True])
def test_a_later_attempt_resumes_only_with_the_same_inputs(cli, is_edited):
    put(cli, "in", "1")
    command = "test -e a || { cp in a; exit 1; }; cp in b"
    job = logged("both", command, ["in"], ["a", "b"])
    cli("run", cli.spec([job], files=files("in", "a", "b")), code=1)
    put(cli, "in", "2" if is_edited else "1")
    cli("rerun", 1, code=int(is_edited))


@pytest.mark.parametrize("is_edited", [False, True])
def test_so_does_one_after_its_runner_was_killed(cli, is_edited):
    put(cli, "in", "1")
    command = "test -e a || { cp in a; kill -KILL $PPID; sleep 60; }; cp in b"
    cli.create([logged("both", command, ["in"], ["a", "b"])], files=files("in", "a", "b"))
    cli.start("run", 1).wait()
    wait_until(lambda: cli.statuses(1) == {"both": "ready"})
    if is_edited:
        put(cli, "in", "2")
    cli("rerun", 1, code=int(is_edited))


@pytest.mark.parametrize("first", ["", "rm -rf parts;"])
def test_a_file_that_stays_in_an_output_folder_from_an_earlier_run_is_named(cli, caplog, first):
    put(cli, "in", "old")
    job = logged("split", f"{first} mkdir -p parts; touch parts/$(cat in)", ["in"], ["parts"])
    cli("run", cli.spec([job], files=files("in", "parts")))
    put(cli, "in", "new")
    cli("rerun", 1)
    is_named = f"did not write {cli.cwd}/parts/old again" in caplog.text
    assert is_named == (cli.cwd / "parts/old").exists() == (not first)
