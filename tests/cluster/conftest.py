import pytest

from tests.cluster.schedulers import StandIn


@pytest.fixture
def scheduler(torc, tmp_path):
    """Stand-in commands, which `torc` asks often so that tests need not wait."""
    stand_in = StandIn(tmp_path / "stand-in")
    torc.env |= stand_in.env | {"TORC_RUNNER__QUERY_INTERVAL": "0.2"}
    yield stand_in
    torc.close()
    stand_in.close()
