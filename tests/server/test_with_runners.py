"""The embedded server under real runners."""

import os
import signal

import pytest

from tests.server.clients import completed, gated_jobs, let_finish, started
from tests.support import TIMEOUT, wait_until
from torc.server import process
from torc.server.embedded import EmbeddedServer


def test_a_runner_restarts_a_dead_server_which_then_outlives_it(torc, server, tmp_path):
    runner = torc.start("run", torc.spec(gated_jobs()))
    wait_until(lambda: started(tmp_path))
    pid = server.status().pid
    os.kill(pid, signal.SIGKILL)
    let_finish(tmp_path, "first", "second", "third")
    _, log = runner.communicate(timeout=TIMEOUT)
    assert runner.returncode == 0, log
    assert started(tmp_path) == ["first", "second", "third"]
    assert server.status().pid not in (None, pid)


@pytest.mark.slow
def test_a_runner_waits_for_a_server_that_was_stopped(torc, server, tmp_path):
    log = tmp_path / "runner.log"
    with log.open("w") as stderr:
        runner = torc.start("run", torc.spec(gated_jobs()), stderr=stderr)
    wait_until(lambda: started(tmp_path))
    torc("server", "stop")
    let_finish(tmp_path, "first", "second", "third")
    wait_until(lambda: "is stopped" in log.read_text())
    assert not process.is_alive(server.folder)
    torc("server", "start")
    assert runner.wait(TIMEOUT) == 0
    assert started(tmp_path) == ["first", "second", "third"]


def test_standalone_leaves_data_but_no_server(torc, server, tmp_path):
    torc("-s", "run", torc.spec([{"name": "calls_torc", "command": f"{torc.program} status 1"}]))
    assert completed(torc, 1, "--standalone") == 1
    assert not EmbeddedServer(tmp_path / "torc_output" / "torc.db").status().running
    assert not server.folder.path.exists()
