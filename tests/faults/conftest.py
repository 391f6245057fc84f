"""Each test has a Redis of its own. `store` and `site` reach it directly, `far` through `proxy`."""

import pytest

from tests.faults.broker import FrailRedis
from tests.faults.proxy import Proxy
from tests.runner.conftest import site  # noqa: F401
from tests.store.audit import audit
from torc.store import Store
from torc.store.connection.endpoints import endpoint_from_url


@pytest.fixture
def server():
    with FrailRedis() as started:
        yield started


@pytest.fixture
def redis_url(server):
    return server.url


@pytest.fixture
def store(store):
    yield store
    audit(store)


@pytest.fixture
def proxy(server):
    with Proxy(server.port) as started:
        yield started


@pytest.fixture
def far(proxy, namespace):
    opened = Store(endpoint_from_url(proxy.url), namespace)
    yield opened
    opened.close()
