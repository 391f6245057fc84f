"""Executors that get allocations: from stand-ins for LSF, and from a real Slurm."""

import os

import pytest

from tests.cluster.conftest import scheduler  # noqa: F401
from tests.cluster.helpers import configure, states
from tests.executor.functions import add, hold, variables
from tests.support import TIMEOUT, wait_until
from torc import CallFailed, Executor, InvalidInput, make_api, map_function_to_jobs


@pytest.fixture
def lsf(torc, scheduler, client, monkeypatch):  # noqa: F811
    configure(torc, runner={"pool": {"max_workers": 2}})
    for name, value in torc.env.items():
        monkeypatch.setenv(name, value)
    return scheduler


def test_allocations_come_with_the_calls_and_go_when_idle(lsf, store, tmp_path):
    with Executor(runner="lsf", idle_timeout_seconds=1) as executor:
        assert not lsf.jobs
        asked = {executor.submit(variables, "LSB_JOBID").result()[0] for _ in range(20)}
        assert asked == set(lsf.jobs) and len(asked) == 1
        held = [executor.submit(hold, tmp_path, f"held{number}") for number in range(50)]
        wait_until(lambda: lsf.states == ["RUNNING"] * 2)
        (tmp_path / "go").touch()
        assert all(future.result() for future in held)
        wait_until(lambda: "RUNNING" not in lsf.states)
        assert executor.submit(variables, "LSB_JOBID").result()[0] not in (None, *asked)
    assert not {"pending", "active"} & set(states(store))
    wait_until(lambda: not {"RUNNING", "PENDING"} & set(lsf.states))


@pytest.mark.slow
def test_calls_fail_when_the_scheduler_keeps_refusing(lsf):
    lsf.behave(refuse="normal: No such queue. Job not submitted.")
    with Executor(runner="lsf") as executor:
        with pytest.raises(CallFailed, match="No such queue"):
            executor.submit(add, 1).result(TIMEOUT)
        lsf.behave()
        assert executor.submit(add, 1).result(TIMEOUT) == 2


def test_a_runner_that_cannot_be_had_creates_no_workflow(client, monkeypatch):
    monkeypatch.setenv("PATH", "")
    for options in ({"runner": "slurm"}, {"partition": "short"}):
        with pytest.raises(InvalidInput):
            Executor(**options)
    with pytest.raises(InvalidInput, match=r"one of local, daemons, slurm, lsf.*not 'slrum'"):
        Executor(runner="slrum")
    assert not list(client.workflows())


@pytest.mark.slow
def test_calls_run_on_slurm_and_go_on_without_their_script(slurm, client, tmp_path):
    def where():
        names = "SLURM_JOB_ID", "SLURM_JOB_PARTITION", "CUDA_VISIBLE_DEVICES"
        return [os.environ.get(name) for name in names]

    executor = Executor(runner="slurm", idle_timeout_seconds=30)
    told = {tuple(executor.submit(where).result(60)) for _ in range(20)}
    assert [each[:2] for each in told] == [(*slurm("squeue", "-h", "-o", "%i"), "batch")]
    assert sum(executor.map(add, range(500))) == sum(range(1, 501))
    # Only a runner in the first allocation is left to ask for the one with a GPU.
    executor.options(gpus=1).submit(lambda _: where(), executor.submit(hold, tmp_path))
    workflow_id = executor.detach()
    (tmp_path / "go").touch()
    assert client.wait(workflow_id, 60).has_succeeded
    with Executor.attach(workflow_id) as executor:
        assert executor.futures[-1].result()[1:] == ["gpu", "0"]
    wait_until(lambda: not slurm("squeue", "-h"), 10)


@pytest.mark.slow
def test_a_mapped_function_runs_as_a_step_of_its_own(slurm, torc, client, tmp_path):
    (tmp_path / "steps.py").write_text(
        "import os\n"
        "def step(name, params):\n"
        "    print(name)\n"
        "    return os.environ['SLURM_JOB_ID'] + '.' + os.environ['SLURM_STEP_ID']"
    )
    first = [{"name": "first", "command": "true"}]
    spec = {"name": "steps", "jobs": first, "execution_config": {"mode": "slurm"}}
    workflow_id, api = client.create(spec, hold=True), make_api()
    jobs = map_function_to_jobs(api, workflow_id, "steps", "step", [{}, {}])
    torc("run", workflow_id, "--runner", "slurm")
    outputs = [row.value for row in client.user_data.all(workflow_id)][1::2]
    assert len({each.data for each in outputs}) == 2
    assert [b"".join(client.log(job.id)) for job in jobs] == [b"1\n", b"2\n"]
