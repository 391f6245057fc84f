"""The client's and the general commands' part in a cluster run, against stand-ins for LSF."""

import pytest

from tests.cli.jobs import job
from tests.cluster.schedulers import StandIn
from tests.support import wait_until
from torc import Client, JobStatus

pytestmark = pytest.mark.slow


@pytest.fixture
def scheduler(cli, monkeypatch):
    stand_in = StandIn(cli.cwd / "stand-in")
    for name, value in stand_in.env.items():
        monkeypatch.setenv(name, value)
    yield stand_in
    stand_in.close()


def test_a_rerun_goes_back_to_the_cluster(cli, scheduler):
    workflow = cli.create([job("a", "echo $LSB_JOBID >> where; test -e mended")], "--hold")
    with Client() as client:
        (first,) = client.submit(workflow, runner="lsf")
        assert client.wait(workflow, 60).counts[JobStatus.FAILED] == 1
        wait_until(lambda: "RUNNING" not in scheduler.states)
        (cli.cwd / "mended").touch()
        (second,) = cli.json("rerun", workflow)["allocation_ids"]
        assert client.wait(workflow, 60).counts[JobStatus.COMPLETED] == 1
    assert (cli.cwd / "where").read_text().split() == [first.id, second]


@pytest.mark.parametrize("ending", [("cancel",), ("delete", "--force")])
def test_allocations_are_counted_and_end_with_their_workflow(cli, scheduler, ending):
    workflow = cli.create([job("a", "sleep 100")], "--hold")
    cli("submit", workflow, "--runner", "lsf")
    wait_until(lambda: cli.items("jobs", "running", workflow))
    status = cli.json("status", workflow)
    assert status["pending_scheduled_nodes"] + status["active_scheduled_nodes"] == 1
    (allocation,) = cli.column("id", "scheduled-compute-nodes", "list", workflow)
    for number, runners in ((allocation, 1), (allocation + 1, 0)):
        flag = f"--scheduled-compute-node={number}"
        assert len(cli.items("compute-nodes", "list", workflow, flag)) == runners
    cli(*ending, workflow)
    assert len(scheduler.calls("bkill")) == 1
