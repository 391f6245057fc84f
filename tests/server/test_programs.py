"""Finding a server program, and installing one."""

import shutil

import pytest

from tests.server.brokers import server_program
from tests.server.clients import one_line
from torc.model.errors import BrokerError
from torc.server import programs


@pytest.fixture
def bare_path(tmp_path, monkeypatch, server):
    """The only folder on PATH, with no server in it."""
    folder = tmp_path / "bin"
    folder.mkdir()
    (folder / "real").symlink_to(server_program())
    monkeypatch.setenv("PATH", str(folder))
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    monkeypatch.setenv("RATTLER_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.delenv("TORC_SERVER_PROGRAM")
    return folder


def test_a_redis_that_is_too_old_is_passed_over(bare_path):
    old = bare_path / "redis-server"
    old.write_text("#!/bin/sh\necho Redis server v=6.2.7 sha=0\n")
    old.chmod(0o755)
    assert programs.existing_program() is None
    with pytest.raises(BrokerError, match=r"not Redis 7\.0 or later"):
        programs.find_program("redis-server")
    shutil.move(bare_path / "real", bare_path / "valkey-server")
    assert programs.find_program() == str(bare_path / "valkey-server")


def test_a_failed_installation_names_the_package(bare_path, torc, tmp_path):
    (tmp_path / "rattler.py").write_text("raise SystemExit('no route to conda-forge')")
    result = torc("--log-level", "error", "ping", env={"PYTHONPATH": str(tmp_path)}, code=1)
    assert "could not install Valkey (no route to conda-forge)" in one_line(result)
    assert "Debian, Ubuntu: redis-server" in result.stderr


@pytest.mark.slow
def test_with_no_server_installed_valkey_is_fetched_once(bare_path, torc):
    commands = [torc.start("ping") for _ in range(3)]
    outs, errs = zip(*(command.communicate() for command in commands), strict=True)
    if "could not install" in errs[0] and "conda-forge/" in errs[0]:
        pytest.skip("conda-forge cannot be reached")
    assert all(out.startswith("Valkey") for out in outs), errs
    assert "".join(errs).count("Installing Valkey from conda-forge") == 1
    torc("server", "stop")
    assert torc("ping").stderr == ""
