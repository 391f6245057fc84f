import os
import sys
from pathlib import Path

import pytest

from tests.store.audit import audit
from torc.api import make_api


@pytest.fixture(autouse=True)
def _own_programs_first(monkeypatch):
    """Jobs call `python`, `torc` and `pytorc`."""
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")


@pytest.fixture
def api(redis_url, namespace, monkeypatch, tmp_path):
    monkeypatch.setenv("TORC_NAMESPACE", namespace)
    monkeypatch.chdir(tmp_path)
    made = make_api(redis_url)
    yield made
    audit(made.store)
    made.store.close()
