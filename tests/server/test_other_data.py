"""A runner whose server comes back with other data."""

import shutil
import signal

import pytest

from tests.runner.jobs import are_gone
from tests.support import TIMEOUT, wait_until

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("is_busy", [True, False])
def test_a_runner_does_not_take_up_another_workflow_with_its_id(torc, server, tmp_path, is_busy):
    (first := tmp_path / "a").mkdir()
    own = {"name": "own", "command": "echo $$ > pid; sleep 60", "labels": [] if is_busy else ["x"]}
    runner = torc.start("run", torc.spec([own]), cwd=first)
    wait_until(lambda: torc.json("compute-nodes", "list")["items"])
    pid = is_busy and wait_until(lambda: (first / "pid").exists() and (first / "pid").read_text())

    runner.send_signal(signal.SIGSTOP)  # Or it would start the server again at once.
    torc("server", "stop")
    for data in server.folder.path.glob("appendonlydir"):
        shutil.rmtree(data)
    other = torc.create([{"name": "other", "command": "touch ran"}], "--hold")
    torc("workflows", "init", other)
    runner.send_signal(signal.SIGCONT)

    _, said = runner.communicate(timeout=TIMEOUT)
    assert (other, runner.returncode) == (1, 1)
    assert "the broker has come back with other data" in said
    assert not pid or are_gone([int(pid)])
    assert torc.json("status", other)["jobs_by_status"]["ready"] == 1
