"""A real Redis for the whole run, and a fresh namespace of it for each test."""

import itertools
import os

import pytest

from tests.redis_server import RedisServer
from tests.support import Torc
from torc.store import Store
from torc.store.endpoints import endpoint_from_url

_numbers = itertools.count(1)


@pytest.fixture(scope="session", autouse=True)
def _own_surroundings(tmp_path_factory):
    """No test sees the user's settings or embedded server."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith("TORC_") and not name.startswith(("TORC_TEST_", "TORC_CORPUS")):
                patch.delenv(name)
        patch.setenv("TORC_HOME", str(tmp_path_factory.mktemp("home")))
        patch.setenv("XDG_CONFIG_HOME", str(tmp_path_factory.mktemp("config")))
        yield


@pytest.fixture(scope="session")
def redis_url():
    with RedisServer() as server:
        yield server.url


@pytest.fixture
def namespace():
    return f"test{next(_numbers)}"


@pytest.fixture
def store(redis_url, namespace):
    opened = Store(endpoint_from_url(redis_url), namespace)
    yield opened
    opened.close()


@pytest.fixture
def torc(redis_url, namespace, tmp_path):
    command = Torc(tmp_path, TORC_API_URL=redis_url, TORC_NAMESPACE=namespace)
    yield command
    command.close()
