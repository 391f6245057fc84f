"""Hosts that share TORC_HOME, but neither locks nor sockets."""

import json
import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from tests.server.clients import one_line


def start_on(host, *args):
    command = [sys.executable, Path(__file__).with_name("as_host.py"), host, "-f", "json", *args]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def finish(process):
    out, err = process.communicate()
    return subprocess.CompletedProcess(process.args, process.returncode, out, err)


def on(host, *args):
    return finish(start_on(host, *args))


@pytest.fixture(autouse=True)
def _no_server_left(server):
    yield
    for claim in server.folder.path.glob("*.pid"):
        with suppress(ValueError, ProcessLookupError):
            os.kill(int(claim.read_text()), signal.SIGKILL)


def test_hosts_that_race_start_one_server(server):
    results = map(finish, [start_on(f"node{number}", "server", "start") for number in range(4)])
    assert sorted(result.returncode for result in results) == [0, 1, 1, 1]
    assert server.folder.log.read_text().count("Configuration loaded") == 1


def test_another_host_connects_by_itself_once_the_listener_is_on(server):
    assert on("login", "ping").returncode == 0
    assert "runs on login and does not listen" in one_line(on("node", "ping"))
    assert on("login", "server", "start", "--listen", "127.0.0.1").returncode == 0
    assert on("node", "ping").returncode == 0
    assert "belongs to login" in one_line(on("node", "server", "stop"))
    assert "still running on login" in one_line(on("node", "server", "start", "--take-over"))
    assert server.folder.log.read_text().count("Configuration loaded") == 1


def test_the_data_moves_after_a_stop_but_after_a_crash_only_on_request():
    on("login", "server", "start")
    on("login", "server", "stop")
    os.kill(json.loads(on("node", "server", "start").stdout)["pid"], signal.SIGKILL)
    assert "--take-over" in one_line(on("login", "ping"))
    assert json.loads(on("login", "server", "start", "--take-over").stdout)["host"] == "login"
