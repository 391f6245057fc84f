import pytest

from tests.server.clients import ask, client, completed, gated_jobs, let_finish, started
from torc.model.errors import BrokerError, Conflict, InvalidInput
from torc.server.backup import back_up, restore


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
    back_up(server, tmp_path / "torc.rdb")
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
        back_up(server, tmp_path / "torc.rdb")
