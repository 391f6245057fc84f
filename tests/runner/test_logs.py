"""Where output goes, and reading it back from anywhere."""

import os
import shutil

import msgspec
import pytest

from tests.runner.jobs import wait_for
from tests.support import wait_until
from torc.model.errors import NotFound
from torc.runner.logs.chunks import CHUNK_BYTES, LogRequest
from torc.services.logs import reader as log_reader
from torc.services.logs.reader import AttemptLog, LogUnavailable

TALKS = "echo out; echo err >&2"


def files(site):
    return [path for path in (site.folder / "torc_output/job_stdio").rglob("*") if path.is_file()]


def read(site, workflow, index=0, stream="stdout", attempt=None, **how):
    log = AttemptLog(site.store, site.job_id(workflow, index), attempt)
    return b"".join(log.read(stream, **how))


@pytest.fixture
def from_afar(monkeypatch):
    """The reader shares no file system with the runner."""
    monkeypatch.setattr(log_reader, "read_chunk", lambda *_: None)
    monkeypatch.setattr(log_reader, "has_logs_of", lambda *_: False)


@pytest.mark.parametrize(
    ("stdio", "expected"),
    [
        ({}, {".o": "out\n", ".e": "err\n"}),
        ({"mode": "combined"}, {".log": "out\nerr\n"}),
        ({"mode": "no_stdout"}, {".e": "err\n"}),
        ({"mode": "no_stderr"}, {".o": "out\n"}),
        ({"mode": "none"}, {}),
        ({"delete_on_success": True}, {}),
    ],
)
def test_stdio_modes_and_no_empty_files(site, stdio, expected):
    workflow = site.create([TALKS, "true"], execution_config={"stdio": stdio})
    site.run(workflow)
    stem = f"job_wf{workflow}_j{site.job_id(workflow)}_r1_a1"
    found = {path.name: path.read_text() for path in files(site)}
    assert found == {stem + suffix: text for suffix, text in expected.items()}


def test_a_log_that_was_not_kept_is_not_called_empty(site):
    deleting = {"stdio": {"delete_on_success": True}}
    silenced = {"command": TALKS, "stdio": {"mode": "no_stdout"}}
    workflow = site.create(
        [{"command": TALKS} | deleting, silenced, {"command": "true"} | deleting]
    )
    site.run(workflow)
    for index, reason in enumerate(["delete_on_success", "mode is no_stdout"]):
        with pytest.raises(LogUnavailable, match=f"was not kept, since .*{reason}"):
            read(site, workflow, index)
    assert (read(site, workflow, 1, "stderr"), read(site, workflow, 2)) == (b"err\n", b"")


def test_a_log_on_another_disk_with_the_same_path_is_not_called_empty(site):
    workflow = site.create(["echo out"])
    site.run(workflow)
    for path in files(site):  # What is left looks like the folder of another of its runners.
        path.unlink()
    with pytest.raises(LogUnavailable, match=r"written to .*torc_output on .* has left"):
        read(site, workflow)
    assert read(site, workflow, stream="stderr") == b""


def test_packed_output_takes_one_file_and_reads_as_usual(site):
    job = {"name": "p{i}", "command": "echo out {i}; echo err {i} >&2", "parameters": {"i": "0:29"}}
    workflow = site.create([job, "true"], execution_config={"stdio": {"mode": "packed"}})
    site.run(workflow)
    assert len(files(site)) == 1
    assert read(site, workflow, 17) == b"out 17\n"
    assert read(site, workflow, 29, "stderr", offset=-3) == b"29\n"
    assert read(site, workflow, 30) == b""


def test_a_removed_pack_never_yields_another_jobs_output(site):
    jobs = ["echo first", {"command": "rm -r torc_output; echo second", "depends_on": ["j0"]}]
    workflow = site.create(jobs, execution_config={"stdio": {"mode": "packed"}})
    site.run(workflow)
    assert read(site, workflow, 1) == b"second\n"
    with pytest.raises(LogUnavailable, match="cannot be found from here"):
        read(site, workflow, 0)


def test_a_runner_makes_the_folder_for_its_own_log(site, caplog):
    caplog.set_level("INFO", "torc")
    site.run(site.create(["true"]), output_dir=site.folder / "fresh")
    [log] = (site.folder / "fresh").glob("job_runner_*.log")
    assert "serves workflow" in log.read_text()


def test_a_large_workflow_spreads_its_logs_over_folders(site):
    waiting = {"name": "w{i}", "command": "true", "labels": ["x"], "parameters": {"i": "1:10000"}}
    workflow = site.create(["echo first", waiting, "echo last"])
    site.run(workflow, idle_timeout_seconds=0.05)
    assert sorted(path.parent.name for path in files(site)) == ["0", "10"]
    assert read(site, workflow, 10_001) == b"last\n"


def test_each_attempt_keeps_its_log(site):
    handlers = [{"name": "h", "rules": [{"exit_codes": [1], "max_retries": 1}]}]
    job = {"command": "echo try $TORC_ATTEMPT_ID; false", "failure_handler": "h"}
    workflow = site.create([job], failure_handlers=handlers)
    with pytest.raises(NotFound, match="has not run; it is ready"):
        read(site, workflow)
    site.run(workflow)
    assert (read(site, workflow, attempt=1), read(site, workflow)) == (b"try 1\n", b"try 2\n")
    assert read(site, workflow, stream="stderr") == b""
    with pytest.raises(NotFound, match="no such attempt"):
        read(site, workflow, attempt=3)


@pytest.mark.parametrize("mode", ["separate", "packed"])
def test_a_runner_serves_a_running_jobs_log_in_bounded_pieces(site, from_afar, mode):
    command = f"head -c 600000 /dev/zero; echo > up; {wait_for('go')}; echo end"
    workflow = site.create([{"command": command, "stdio": {"mode": mode}}])
    site.start(None, persistent=True)
    site.await_lines("up")
    pieces = AttemptLog(site.store, site.job_id(workflow)).read(follow=True)
    first = next(pieces)
    site.touch("go")
    assert len(first) == CHUNK_BYTES
    assert first + b"".join(pieces) == bytes(600_000) + b"end\n"


def followed(site, rest):
    """A job whose first line has been read, and which goes on with the command `rest`."""
    workflow = site.create([f"echo first; echo > up; {wait_for('go')}; {rest}"])
    runner = site.start(workflow)
    site.await_lines("up")
    pieces = AttemptLog(site.store, site.job_id(workflow)).read(follow=True)
    assert next(pieces) == b"first\n"
    site.touch("go")
    return workflow, runner, pieces


def test_a_runner_stays_until_a_follower_has_read_the_end(site, from_afar, monkeypatch):
    monkeypatch.setattr("torc.runner.broker.listener._READERS_PAUSE_SECONDS", 3)
    workflow, runner, pieces = followed(site, "echo last")
    wait_until(lambda: site.statuses(workflow) == ["completed"])
    assert b"".join(pieces) == b"last\n"
    runner.result(60)


def test_a_follower_whose_runner_has_gone_gets_the_rest_of_the_tail(site, from_afar):
    _, runner, pieces = followed(site, "echo FATAL; false")
    runner.result(60)
    assert b"".join(pieces) == b"FATAL\n"


def test_the_stored_tail_remains_when_runner_and_files_are_gone(site):
    workflow = site.create([f"seq 5000; {TALKS}; false", "echo fine"])
    site.run(workflow)
    shutil.rmtree("torc_output")
    log = AttemptLog(site.store, site.job_id(workflow))
    assert b"".join(log.read()).endswith(b"5000\nout\nerr\n")
    assert log.is_tail
    with pytest.raises(LogUnavailable, match="torc_output on "):
        read(site, workflow, 1)


@pytest.mark.parametrize("place", ["../../../secret:0:9:0", "nonsense"])
def test_a_runner_serves_only_logs_and_survives_a_bad_request(site, place):
    (site.folder / "secret.pack").write_text("private")
    os.makedirs("torc_output/job_stdio/packed")
    daemon = site.start(None, persistent=True)
    runner = wait_until(site.store.runners.active)[0]
    request = msgspec.json.encode(LogRequest(1, 1, 1, 1, "stdout", place=place))
    reply = wait_until(lambda: site.store.runners.ask(runner.id, request))
    assert msgspec.msgpack.decode(reply) is None
    assert not daemon.done()


def test_time_series_are_served_live_and_saved(site):
    monitor = {
        "sample_interval_seconds": 1,
        "jobs": {"enabled": True, "granularity": "time_series"},
        "compute_node": {"enabled": True, "granularity": "time_series"},
    }
    workflow = site.create([f"echo > up; {wait_for('go')}"], resource_monitor=monitor)
    runner = site.start(workflow)
    site.await_lines("up")
    log = AttemptLog(site.store, site.job_id(workflow))
    wait_until(lambda: len(log.samples()) >= 2)
    live = log.samples()
    site.touch("go")
    node = site.store.runners.get(runner.result(30).runner_id)
    assert AttemptLog(site.store, site.job_id(workflow)).samples()[: len(live)] == live
    assert all(point.memory_bytes > 0 for point in live)
    assert node.summary["peak_memory_bytes"] > 0
    assert len(list(site.folder.glob("torc_output/resource_utilization/node_*.csv"))) == 1


def test_workflows_with_one_id_keep_their_own_logs_in_one_folder(site, torc):
    ours = site.create(["echo ours", "true"])
    site.run(ours)
    other = ("--namespace", f"{site.store.namespace}2")
    torc(*other, "run", torc.spec([{"name": name, "command": "echo theirs"} for name in "ab"]))
    assert (ours, read(site, ours, 0), read(site, ours, 1)) == (1, b"ours\n", b"")
    assert torc(*other, "jobs", "logs", 1).stdout == "theirs\n"
    listed = torc.json(*other, "results", "list", 1, "--include-logs")["items"]
    assert site.lines(listed[0]["job_stdout"]) == ["theirs"]
