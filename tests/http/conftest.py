import httpx
import pytest

from tests.http.serving import Site, serving
from tests.store.audit import audit


@pytest.fixture
def site(store, tmp_path, monkeypatch):
    """`torc serve` in a folder of its own, with the users alice, bob, vera (viewer) and root."""
    (folder := tmp_path / "served").mkdir()
    monkeypatch.chdir(folder)
    with serving(store) as url, httpx.Client(timeout=60) as http:
        yield Site(store, url, http)
    audit(store)
