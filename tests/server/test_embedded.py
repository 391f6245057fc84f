"""The life of the embedded server."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys

import psutil
import pytest

from tests.server.clients import ask, client, crash, gated_jobs, one_line, started
from tests.store.helpers import Player, create, job
from tests.support import TIMEOUT, wait_until
from torc.model.errors import BrokerError, BrokerUnavailable, InvalidInput
from torc.server.embedded import EmbeddedServer
from torc.server.standalone import standalone_server
from torc.settings import load_settings
from torc.store import Store


def test_start_status_and_stop(torc):
    assert torc.json("server", "status", code=1)["running"] is False
    pid = torc.json("server", "start")["pid"]
    assert torc.json("server", "status")["pid"] == pid
    assert torc.json("server", "stop") == {"stopped": True}
    assert "No server is running" in torc("server", "status", code=1).stdout


def test_eight_commands_at_once_get_one_server(torc, server):
    commands = [torc.start("ping", "-f", "json") for _ in range(8)]
    for command in commands:
        out, err = command.communicate()
        assert (command.returncode, err) == (0, "")
        assert json.loads(out)["status"] == "ok"
    assert server.folder.log.read_text().count("Configuration loaded") == 1


def test_it_keeps_its_data_and_only_its_user_can_reach_it(server):
    ask(client(), "SET", "kept", "yes")
    assert ask(client(), "CONFIG", "GET", "maxmemory-policy")[1] == b"noeviction"
    assert psutil.Process(server.status().pid).net_connections("inet") == []
    for path in (server.folder.path, server.folder.socket, server.folder.password):
        assert path.stat().st_mode & 0o077 == 0
    assert server.stop()
    assert ask(client(), "GET", "kept") == b"yes"


def test_a_running_client_restarts_a_dead_server(server):
    running = client()
    ask(running, "SET", "kept", "yes")
    crash(server)
    assert ask(running, "GET", "kept") == b"yes"


def test_neither_a_running_client_nor_its_job_undoes_stop(server, torc):
    running = client()
    ask(running, "PING")
    server.stop()
    with pytest.raises(BrokerUnavailable, match="is stopped"):
        ask(running, "PING")
    assert "is stopped" in one_line(torc("ping", env=running.environment(), code=1))
    assert not server.status().running
    server.start()
    assert ask(running, "PING") == b"PONG"


def test_a_running_client_outwaits_a_server_that_cannot_start(server):
    running = client()
    ask(running, "PING")
    crash(server)
    server.folder.log.unlink()
    server.folder.log.mkdir()
    with pytest.raises(BrokerUnavailable, match=r"server\.log"):
        ask(running, "PING")
    server.folder.log.rmdir()
    assert ask(running, "PING") == b"PONG"


@pytest.mark.parametrize("name", ["deep/" * 40, 'sp ace "quote" #%41 é\\'])
def test_any_path_can_be_the_home(tmp_path, name):
    home = tmp_path / name
    first = client(home=home)
    ask(first, "SET", "where", "here")
    assert ask(client(url=first.display), "GET", "where") == b"here"
    assert EmbeddedServer(home).stop()


def test_a_home_that_is_a_file_is_named(tmp_path):
    (tmp_path / "home").touch()
    with pytest.raises(BrokerError, match="set TORC_HOME to a writable folder"):
        ask(client(), "PING")


def test_damaged_data_is_reported_and_left_alone(server):
    ask(client(), "SET", "a", "b")
    server.stop()
    [log] = server.folder.data.glob("*.incr.aof")
    damaged = log.read_bytes().replace(b"*3", b"?3")
    log.write_bytes(damaged)
    with pytest.raises(BrokerError, match=r"did not start: Bad file format.*--fix"):
        server.start()
    assert log.read_bytes() == damaged


def test_the_command_that_starts_the_server_says_so_on_a_terminal(server, caplog, monkeypatch):
    monkeypatch.setattr(os, "isatty", lambda _: True)
    caplog.set_level("INFO", "torc")
    for _ in range(2):
        ask(client(), "PING")
    assert caplog.text.count("runs until `torc server stop`") == 1


def test_a_suspended_server_is_named_and_can_be_stopped(server):
    server.start()
    pid = server.status().pid
    os.kill(pid, signal.SIGSTOP)
    wait_until(lambda: psutil.Process(pid).status() == psutil.STATUS_STOPPED)
    for command in (server.start, server.status):
        with pytest.raises(BrokerUnavailable, match=f"suspended.*kill -CONT {pid}"):
            command()
    assert server.stop()


def test_a_server_that_lost_its_socket_is_reached_through_its_listener(server):
    server.start(listen="127.0.0.1")
    server.folder.socket.unlink()
    assert ask(client(), "PING") == b"PONG"
    assert server.stop()


def test_a_host_that_is_renamed_keeps_its_server(server, monkeypatch):
    ask(client(), "SET", "kept", "yes")
    monkeypatch.setattr(socket, "gethostname", lambda: "on-another-network")
    assert server.status().pid
    assert server.stop()
    assert ask(client(), "GET", "kept") == b"yes"


def test_finding_a_running_server_loads_nothing_that_starts_one(server):
    server.start()
    script = (
        "import sys, torc.server, torc.settings;"
        "torc.server.find_endpoint(torc.settings.load_settings()).connect('key');"
        "print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"torc.server.embedded", "psutil", "yaml", "trustme", "rattler"} & set(loaded)


def test_a_standalone_server_ends_with_its_last_command(tmp_path, server):
    standalone = EmbeddedServer(tmp_path / "db")
    with standalone_server(load_settings(url="redis://127.0.0.1:1"), "db") as first:
        with standalone_server(load_settings(), "db") as second:
            ask(client(home=second.home), "SET", "kept", "yes")
        assert standalone.status().running
        assert first.url == ""
    wait_until(lambda: not standalone.status().running)
    assert not server.folder.home.exists()
    with standalone_server(load_settings(), "db") as later:
        assert ask(client(home=later.home), "GET", "kept") == b"yes"


def test_the_original_torcs_database_is_no_standalone_folder(tmp_path):
    (tmp_path / "torc.db").touch()
    refusal = pytest.raises(InvalidInput, match="is a file")
    with refusal, standalone_server(load_settings(), "torc.db"):
        pass


def processes_of(server):
    """The server and its guard."""
    folder = str(server.folder.path.resolve())
    found = [each for each in psutil.process_iter(["cwd"]) if each.info["cwd"] == folder]
    assert len(found) == 2
    return found


def have_ended(processes):
    return not any(each.is_running() and each.status() != "zombie" for each in processes)


def test_a_server_whose_home_is_deleted_ends_and_spares_its_successor(server):
    running = client()
    ask(running, "SET", "age", "old")
    old = processes_of(server)
    shutil.rmtree(server.folder.home)
    with pytest.raises(BrokerError, match="data of the embedded server is gone"):
        ask(running, "PING")
    ask(client(), "SET", "age", "new")
    wait_until(lambda: have_ended(old))
    assert ask(client(), "GET", "age") == b"new"
    new = processes_of(server)
    server.stop()
    wait_until(lambda: have_ended(new))


def test_a_standalone_run_whose_output_folder_is_deleted_leaves_no_server(torc, tmp_path):
    run = torc.start("-s", "run", torc.spec(gated_jobs()))
    wait_until(lambda: started(tmp_path))
    processes = processes_of(EmbeddedServer(tmp_path / "torc_output" / "torc.db"))
    shutil.rmtree(tmp_path / "torc_output")
    wait_until(lambda: have_ended(processes))
    _, said = run.communicate(timeout=TIMEOUT)
    assert run.returncode == 1
    assert "data of the embedded server is gone" in said and "Traceback" not in said


@pytest.mark.slow
def test_a_standalone_server_ends_after_its_command_is_killed(torc, tmp_path):
    run = torc.start("-s", "run", torc.spec(gated_jobs()))
    wait_until(lambda: started(tmp_path))
    processes = processes_of(EmbeddedServer(tmp_path / "torc_output" / "torc.db"))
    run.kill()
    wait_until(lambda: have_ended(processes))


def test_stop_names_the_allocations_that_are_running(torc):
    store = Store(client(), "physics")
    workflow = create(store, job("a"))
    for allocation in ("4711", "4711", None):
        Player(store, workflow, kind="slurm", allocation=allocation, lease_seconds=None)
    Player(store, workflow, kind="slurm", allocation="4712").session.leave()
    store.close()
    lines = torc("server", "stop").stderr.splitlines()
    assert lines[1:] == ["  slurm job 4711, of workflow 1 in namespace physics"]
