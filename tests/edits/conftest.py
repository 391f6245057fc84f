import pytest

from tests.cli.conftest import cli  # noqa: F401
from tests.client.conftest import client  # noqa: F401
from tests.store.audit import audit


@pytest.fixture(autouse=True)
def _audited(store):
    yield
    audit(store)
