import pytest

from tests.server.brokers import Brokers, server_program
from tests.support import Torc
from torc.server import process
from torc.server.embedded import EmbeddedServer


@pytest.fixture(autouse=True)
def _own_settings(tmp_path, monkeypatch):
    """The default broker of each test is an embedded server of its own, not yet started."""
    monkeypatch.setenv("TORC_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("TORC_SERVER_PROGRAM", server_program())
    monkeypatch.setenv("TORC_SYSTEM_CONFIG_DIR", str(tmp_path / "etc"))
    monkeypatch.chdir(tmp_path)
    yield
    for config in list(tmp_path.rglob("server/server.conf")):
        server = EmbeddedServer(config.parent.parent)
        if process.is_alive(server.folder):
            server.halt()


@pytest.fixture
def server(tmp_path):
    return EmbeddedServer(tmp_path / "home", server_program())


@pytest.fixture
def torc(tmp_path):
    command = Torc(tmp_path)
    yield command
    command.close()


@pytest.fixture
def brokers():
    with Brokers() as started:
        yield started
