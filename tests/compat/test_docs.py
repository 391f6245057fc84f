"""The examples of docs/dynamic-jobs.md run, and the names that it lists exist."""

import re
import subprocess
import sys
from importlib import import_module

import pytest

from tests.support import ROOT
from torc.api import DefaultApi

PAGE = (ROOT / "docs/dynamic-jobs.md").read_text()


@pytest.fixture(autouse=True)
def _examples(torc, tmp_path, monkeypatch):
    for name, text in re.findall(r"```\w+\n# (\S+)\n(.*?)```", PAGE, re.DOTALL):
        (tmp_path / name).write_text(text)
    monkeypatch.chdir(tmp_path)
    for name, value in torc.env.items():
        monkeypatch.setenv(name, value)


def python(*args):
    return subprocess.check_output([sys.executable, *args], text=True)


def test_the_orchestrator(torc, tmp_path):
    torc("run", "halve.yaml")
    assert (tmp_path / "steps.txt").read_text() == "1.0\n0.5\n"


def test_the_shell_script(torc, tmp_path):
    torc("run", torc.spec([{"name": "fan_out", "command": "bash fan_out.sh"}]))
    assert (tmp_path / "merged").read_text() == "1\n2\n"


def test_the_unit_test(store):
    assert "1 passed" in python("-m", "pytest", "-q", "test_halve.py")
    assert store.workflows.ids() == []


def test_the_mapped_function():
    assert python("squares.py") == "14\n"


def test_the_listed_names():
    for module, cell in re.findall(r"^\| `(torc(?:\.api|\.exceptions)?)` \|(.*)", PAGE, re.M):
        for name in re.findall(r"`(\w+)`", cell):
            assert hasattr(import_module(module), name), name
    http = (ROOT / "docs/http.md").read_text()
    table = http[http.index("| Topic | Operations |") : http.index("These are left out")]
    methods = {
        name for name in dir(DefaultApi) if hasattr(getattr(DefaultApi, name), "__wrapped__")
    }
    assert set(re.findall(r"`(\w+)`", table)) == methods - {"get_generation", "get_lineage_state"}
