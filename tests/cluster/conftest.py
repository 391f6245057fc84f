import subprocess

import pytest

from tests.cluster.schedulers import NoSlurm, StandIn, slurm_sandbox
from tests.support import wait_until


@pytest.fixture
def scheduler(torc, tmp_path):
    """Stand-in commands, which `torc` asks often so that tests need not wait."""
    stand_in = StandIn(tmp_path / "stand-in")
    torc.env |= stand_in.env | {"TORC_RUNNER__QUERY_INTERVAL": "0.2"}
    yield stand_in
    torc.close()
    stand_in.close()


@pytest.fixture(scope="session")
def _sandbox():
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
