"""A runner inside an allocation: a real Slurm's, or one that LSF's variables describe."""

import os
import shlex
import subprocess
import time

import pytest

from tests.runner.jobs import are_gone, needs, wait_for
from tests.support import Torc, wait_until
from torc.model.errors import InvalidInput
from torc.model.resources import Capacity

STEPS = {"execution_config": {"mode": "slurm"}}
UNLIMITED = {"limit_resources": False}


@pytest.fixture
def in_slurm(site, monkeypatch):
    variables = {"JOB_ID": 7, "CPUS_ON_NODE": 512, "MEM_PER_NODE": 64, "CPU_BIND": "mask"}
    for name, value in (variables | {"JOB_END_TIME": int(time.time()) + 3600}).items():
        monkeypatch.setenv(f"SLURM_{name}", str(value))


def test_a_pilot_offers_what_was_granted_and_needs_no_lease(site, in_slurm):
    workflow = site.create(["echo $SLURM_JOB_ID [$SLURM_CPU_BIND] > seen"])
    runner = site.store.runners.get(site.run(workflow, pilot=True, num_cpus=None).runner_id)
    offer = runner.offer
    assert (offer.capacity, offer.allocation, offer.lease_seconds) == (Capacity(512, 64), "7", None)
    assert runner.claims_until - runner.started_at == pytest.approx(3600 - 90, abs=30)
    assert site.lines("seen") == ["7 []"]


def test_in_a_users_own_allocation_the_smallest_limit_and_the_lease_hold(site, in_slurm):
    offer = site.store.runners.get(site.run(site.create([]), num_cpus=None).runner_id).offer
    assert offer.capacity.num_cpus < 512
    assert (offer.capacity.memory_mib, offer.allocation, offer.lease_seconds) == (64, None, 300)


def test_jobs_on_whole_nodes_see_every_gpu(site, in_slurm, monkeypatch):
    monkeypatch.setenv("SLURM_JOB_NUM_NODES", "4")
    command = f"echo $CUDA_VISIBLE_DEVICES >> seen; {wait_for('go')}"
    jobs = [{"command": command, "resource_requirements": "needs"}] * 2
    wide = needs(num_nodes=2, num_gpus=2, memory="2m", runtime="1m")
    workflow = site.create(jobs, resource_requirements=[wide], execution_config=UNLIMITED)
    site.start(workflow, pilot=True, num_gpus=2)
    assert site.await_lines("seen", 2) == ["0,1", "0,1"]


def test_a_pilot_outside_an_allocation_is_refused(site):
    with pytest.raises(InvalidInput, match="inside a Slurm or LSF allocation"):
        site.run(site.create([]), pilot=True)


def test_only_a_fresh_pilot_takes_a_job_as_long_as_its_walltime(site, monkeypatch):
    monkeypatch.setenv("LSB_JOBID", "41")
    whole = {"resource_requirements": "needs"}
    jobs = [whole | {"command": wait_for("go")}, whole | {"command": "true", "depends_on": ["j0"]}]
    workflow = site.create(jobs, resource_requirements=[needs(runtime="PT15S")])
    pilot = site.start(workflow, pilot=True, walltime_seconds=15, idle_timeout_seconds=0.1)
    wait_until(lambda: any(r.claims_until < r.started_at + 15 for r in site.store.runners.active()))
    site.touch("go")
    pilot.result(30)
    assert site.statuses(workflow) == ["completed", "ready"]


@pytest.fixture
def sbatch(slurm, site, torc, monkeypatch):
    """Starts a pilot for a workflow, and returns the allocation's id."""
    for name, value in torc.env.items():
        monkeypatch.setenv(name, value)

    def submit(workflow, *flags):
        line = f"exec {shlex.quote(Torc.program)} run {workflow} --pilot"
        words = ["sbatch", "--parsable", "--time=10", "--mem=2G", *flags, "--wrap", line]
        return subprocess.check_output(words, text=True).strip()

    return submit


@pytest.mark.slow
def test_a_step_ends_with_its_work_and_has_its_scratch_folder(site, sbatch):
    jobs = [
        "seq 1000 > >(sleep 1; wc -l > count)",
        "sleep 600 &",
        {"command": "cd $TORC_SCRATCH_DIR && touch file && pwd > $OLDPWD/folder", "scratch": True},
    ]
    workflow = site.create(jobs, **STEPS)
    sbatch(workflow, "--cpus-per-task=2")
    wait_until(lambda: site.statuses(workflow) == ["completed"] * 3, 60)
    assert site.lines("count") == ["1000"]
    assert site.results(workflow, 1)[0].measures.tail.endswith("left running: `sleep`")
    assert not os.path.exists(site.lines("folder")[0])


@pytest.mark.slow
def test_steps_spread_jobs_over_the_nodes(site, sbatch):
    job = {"command": f"echo $SLURMD_NODENAME >> nodes; {wait_for('go')}; exit 3"}
    sized = [job | {"resource_requirements": "needs"}] * 2
    workflow = site.create(sized, resource_requirements=[needs(num_cpus=2, runtime="1m")], **STEPS)
    sbatch(workflow, "--nodes=2", "--cpus-per-task=2")
    assert len(set(site.await_lines("nodes", 2))) == 2
    site.touch("go")
    wait_until(lambda: site.statuses(workflow) == ["failed"] * 2)
    assert site.results(workflow)[0].measures.return_code == 3


@pytest.mark.slow
def test_a_job_of_several_nodes_starts_its_own_steps(site, sbatch):
    job = {"command": "srun printenv SLURMD_NODENAME > nodes", "resource_requirements": "needs"}
    workflow = site.create([job], resource_requirements=[needs(num_nodes=2, runtime="1m")])
    sbatch(workflow, "--nodes=2")
    wait_until(lambda: site.statuses(workflow) == ["completed"])
    assert len(set(site.lines("nodes"))) == 2


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["direct", "slurm"])
def test_slurms_devices_reach_the_jobs(site, sbatch, mode):
    job = {"command": f"echo $CUDA_VISIBLE_DEVICES >> seen; {wait_for('go')}"}
    workflow = site.create(
        [job | {"resource_requirements": "needs"}] * 2,
        resource_requirements=[needs(num_gpus=1, runtime="1m")],
        execution_config={"mode": mode},
    )
    sbatch(workflow, "--partition=gpu", "--gres=gpu:2", "--cpus-per-task=2")
    assert sorted(site.await_lines("seen", 2)) == ["0", "1"]
    site.touch("go")
    wait_until(lambda: site.statuses(workflow) == ["completed"] * 2)


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["direct", "slurm"])
def test_a_canceled_allocation_hands_its_job_back(site, sbatch, mode):
    workflow = site.create(["echo $$ > pids; sleep 600"], execution_config={"mode": mode})
    allocation = sbatch(workflow)
    pids = site.await_pids("pids")
    subprocess.run(["scancel", allocation], check=True)
    assert wait_until(lambda: site.outcomes(workflow)) == ["handed_back"]
    assert are_gone(pids)
