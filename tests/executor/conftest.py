import itertools

import pytest

from tests.client.conftest import client  # noqa: F401
from tests.support import wait_until
from torc import Client, Executor
from torc.services.caller import Caller

_numbers = itertools.count(1)


@pytest.fixture(scope="module")
def own_client(redis_url, tmp_path_factory):
    caller = Caller("tester", str(tmp_path_factory.mktemp("calls")))
    with Client(redis_url, namespace=f"calls{next(_numbers)}", caller=caller) as opened:
        yield opened


@pytest.fixture(scope="module")
def executor(own_client):
    """Two workers, for all the tests of a module."""
    with Executor(2, client=own_client) as started:
        yield started


@pytest.fixture(autouse=True)
def _no_executor_outlives_a_failure(monkeypatch):
    """Or the test process would wait for its calls for ever."""
    leave = Executor.__exit__

    def stop_on_failure(executor, kind, error, traceback):
        leave(executor, kind, error and KeyboardInterrupt(), traceback)

    monkeypatch.setattr(Executor, "__exit__", stop_on_failure)


@pytest.fixture
def occupy(tmp_path):
    """Keeps workers busy until the file `go` exists, or the test ends."""
    from tests.executor.functions import hold

    def start(executor, count=2):
        futures = [executor.submit(hold, tmp_path, f"held{number}") for number in range(count)]
        wait_until(lambda: len(list(tmp_path.glob("held*"))) == count)
        return futures

    yield start
    (tmp_path / "go").touch()
