import pytest

from tests.store.audit import audit


@pytest.fixture
def store(store):
    """Whatever a test does, the store must end up consistent."""
    yield store
    audit(store)
