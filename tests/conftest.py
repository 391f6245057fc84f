"""A real Redis for the whole run, and a fresh namespace of it for each test."""

import itertools
import os
import subprocess

import pytest

from tests.redis_server import RedisServer
from tests.support import Torc, wait_until
from torc.store import Store
from torc.store.connection.endpoints import endpoint_from_url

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


@pytest.fixture(scope="session")
def _sandbox():
    """The variables that lead to a real Slurm."""
    from tests.cluster.schedulers import NoSlurm, slurm_sandbox

    try:
        with slurm_sandbox() as variables:
            yield variables
    except NoSlurm as error:
        pytest.skip(f"no real Slurm here: {error}")


@pytest.fixture
def slurm(_sandbox, torc, monkeypatch):
    """Runs a command of a real Slurm, which is empty before and after the test."""
    monkeypatch.setenv("SLURM_CONF", _sandbox["SLURM_CONF"])

    def run(*words):
        return subprocess.check_output(words, text=True).split()

    def is_empty():
        if left := run("squeue", "-h", "-o", "%i"):
            run("scancel", *left)
        return not left

    yield run
    torc.close()
    wait_until(is_empty)
