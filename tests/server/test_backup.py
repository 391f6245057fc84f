import os

import pytest

from tests.server.clients import ask, client, completed, gated_jobs, let_finish, started
from torc import Client
from torc.model.errors import BrokerError, Conflict, InvalidInput
from torc.server.backup import back_up, restore
from torc.settings import load_settings


@pytest.mark.slow
def test_a_workflow_is_finished_in_another_home_from_a_backup(torc, tmp_path):
    jobs = gated_jobs()
    jobs[2]["labels"] = ["later"]
    workflow = torc.create(jobs, compute_node_wait_for_new_jobs_seconds=1)
    let_finish(tmp_path, "first", "second", "third")
    torc("run", workflow)
    torc("server", "backup", "torc.rdb")
    assert (tmp_path / "torc.rdb").stat().st_mode & 0o077 == 0

    torc.env = {"TORC_HOME": str(tmp_path / "new")}
    torc("server", "restore", "torc.rdb")
    torc("run", workflow, "--label", "later")
    torc("server", "stop")
    assert completed(torc, workflow) == 3
    assert started(tmp_path) == ["first", "second", "third"]


@pytest.fixture
def backup(server, tmp_path):
    """A snapshot from before the stopped server's last write."""
    ask(client(), "SET", "age", "old")
    back_up(load_settings(), tmp_path / "torc.rdb")
    ask(client(), "SET", "age", "new")
    server.stop()
    return tmp_path / "torc.rdb"


def test_restoring_sets_the_present_data_aside(server, backup):
    earlier = restore(server, backup)
    assert ask(client(), "GET", "age") == b"old"
    assert any(b"new" in path.read_bytes() for path in earlier.iterdir())
    with pytest.raises(Conflict, match="torc server stop"):
        restore(server, backup)


@pytest.mark.parametrize("kept", [slice(0, -20), slice(1, None), slice(0, 0)])
def test_a_damaged_backup_changes_nothing(server, backup, kept):
    backup.write_bytes(backup.read_bytes()[kept])
    with pytest.raises((BrokerError, InvalidInput), match=r"did not start|is not a backup"):
        restore(server, backup)
    assert ask(client(), "GET", "age") == b"new"


def test_an_empty_home_overwrites_no_backup(server, tmp_path):
    with pytest.raises(Conflict, match="holds no data"):
        back_up(load_settings(), tmp_path / "torc.rdb")


def test_a_backup_is_made_through_an_access_file(server, torc, tmp_path):
    server.start(listen="127.0.0.1")
    ask(client(), "SET", "large", large := os.urandom(3_000_000))
    elsewhere = {"TORC_HOME": str(tmp_path / "elsewhere")}
    torc("server", "backup", "torc.rdb", "--access-file", server.folder.access_file, env=elsewhere)
    assert not (tmp_path / "elsewhere").exists()
    server.stop()
    restore(server, tmp_path / "torc.rdb")
    assert ask(client(), "GET", "large") == large


def test_an_outside_broker_that_saves_to_its_disk_first_is_backed_up(server, brokers, tmp_path):
    broker = brokers.start("repl-diskless-sync no", password="hunter2")
    broker("SET", "from", "outside")
    outside = load_settings(url=broker.url, password="hunter2")
    back_up(outside, tmp_path / "torc.rdb")
    broker("ACL", "SETUSER", "default", "-sync")
    with pytest.raises(BrokerError, match="needs REPLCONF and SYNC"):
        back_up(outside, tmp_path / "torc.rdb")
    restore(server, tmp_path / "torc.rdb")
    assert ask(client(), "GET", "from") == b"outside"


@pytest.mark.parametrize("mode", ["separate", "combined"])
def test_a_run_that_is_repeated_after_a_restore_overwrites_no_log(server, tmp_path, mode):
    job = {"name": "count", "command": "echo x >> runs; wc -l < runs", "stdio": {"mode": mode}}
    with Client() as user:
        workflow = user.create({"name": "counting", "jobs": [job]})
        back_up(load_settings(), tmp_path / "torc.rdb")
        for _ in range(3):
            server.stop()
            restore(server, tmp_path / "torc.rdb")
            user.run(workflow)
        assert b"".join(user.log(1)).strip() == b"3"
    logs = (tmp_path / "torc_output" / "job_stdio").iterdir()
    found = {path.stem.partition("_a1")[2]: int(path.read_text()) for path in logs}
    assert found == {".earlier1": 1, ".earlier2": 2, "": 3}
