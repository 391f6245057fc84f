import pytest

from torc import Client


@pytest.fixture
def client(redis_url, namespace, tmp_path, monkeypatch):
    """Any other client of the test reaches the same namespace."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TORC_API_URL", redis_url)
    monkeypatch.setenv("TORC_NAMESPACE", namespace)
    with Client() as opened:
        yield opened
