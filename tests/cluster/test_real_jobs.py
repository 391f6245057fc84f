"""What jobs find inside a real Slurm's allocations, beside what plain `sbatch` gives them."""

import shutil

import pytest

from tests.cluster.helpers import configure, count, jobs, needing, scheduled, states, until
from tests.cluster.schedulers import slurm_sandbox
from tests.support import wait_until

pytestmark = pytest.mark.slow
needs_mpi = pytest.mark.skipif(not shutil.which("mpirun"), reason="needs Open MPI")

STEPS = {"execution_config": {"mode": "slurm"}}
MPI_RANKS = "printenv OMPI_COMM_WORLD_SIZE"


@pytest.fixture(autouse=True)
def _mpi_as_root(torc, monkeypatch):
    for name in ("OMPI_ALLOW_RUN_AS_ROOT", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM"):
        monkeypatch.setenv(name, "1")
        torc.env[name] = "1"


@pytest.fixture
def plain(slurm, tmp_path):
    """Returns the words that a command prints under plain sbatch with these options."""

    def run(command, *options):
        output = tmp_path / "plain.out"
        [id] = slurm("sbatch", "--parsable", f"--output={output}", *options, "--wrap", command)
        wait_until(lambda: not slurm("squeue", "-h", "-j", id))
        return sorted(output.read_text().split())

    return run


def written(torc, name):
    return sorted((torc.cwd / name).read_text().split())


def outcomes(store):
    return [result.outcome for result in store.results.read(1)]


@needs_mpi
@pytest.mark.parametrize("top", [{}, STEPS, scheduled(nodes=2)], ids=["planned", "steps", "nodes"])
def test_mpirun_gets_exactly_the_jobs_cpus_as_slots(torc, plain, top):
    expected = plain(f"mpirun {MPI_RANKS}", "--ntasks=4", "--nodelist=n3")
    command = f"mpirun {MPI_RANKS} > $TORC_JOB_NAME && mpirun -n 4 true && ! mpirun -n 5 true"
    torc("submit", needing(torc, 2, command, {"num_cpus": 4}, **top))
    torc("watch", 1)
    assert written(torc, "job0") == written(torc, "job1") == expected == ["4"] * 4


@needs_mpi
def test_mpirun_gets_the_jobs_cpus_on_a_workstation_too(torc):
    torc("run", needing(torc, 1, f"mpirun {MPI_RANKS} > ranks", {"num_cpus": 3}), "--num-cpus", 8)
    assert written(torc, "ranks") == ["3"] * 3


@needs_mpi
def test_a_job_of_two_nodes_gets_slots_on_two_of_three(torc, plain):
    expected = plain(f"mpirun {MPI_RANKS}", "--nodes=2", "--ntasks-per-node=3")
    command = f"mpirun {MPI_RANKS} > ranks; srun printenv SLURMD_NODENAME > nodes"
    torc("submit", needing(torc, 1, command, {"num_cpus": 3, "num_nodes": 2}, **scheduled(nodes=3)))
    torc("watch", 1)
    assert (written(torc, "ranks"), len(written(torc, "nodes"))) == (expected, 2)


@pytest.mark.parametrize(
    ("number", "needs"),
    [(1, {"num_nodes": 2, "num_cpus": 4}), (2, {"num_cpus": 1})],
    ids=["one runner", "a runner on each node"],
)
def test_srun_starts_the_tasks_that_the_scheduler_states(torc, plain, number, needs):
    command = "srun --overlap printenv SLURM_PROCID"
    expected = plain(command, "--nodes=2", "--ntasks-per-node=4")
    top = scheduled(nodes=2, ntasks_per_node=4)
    torc("submit", needing(torc, number, f"{command} > $TORC_JOB_NAME", needs, **top))
    torc("watch", 1)
    assert written(torc, "job0") == expected == list("01234567")


def test_half_node_jobs_that_call_srun_use_all_three_nodes(torc, slurm):
    step = f"srun --exact -N1 -n1 -c3 sh -c 'echo $SLURMD_NODENAME >> nodes; {until('go')}'"
    torc("submit", needing(torc, 6, step, {"num_cpus": 3, "memory": "12g"}, **scheduled(nodes=3)))
    wait_until(lambda: (torc.cwd / "nodes").exists() and len(written(torc, "nodes")) == 6)
    assert written(torc, "nodes") == ["n1", "n1", "n2", "n2", "n3", "n3"]
    (torc.cwd / "go").touch()
    torc("watch", 1)


@pytest.mark.parametrize(
    ("scheduler", "number", "cpus"),
    [({"extra": "--nodelist=n1"}, 8, 1), ({"nodes": 2, "extra": "--nodelist=n1,n3"}, 5, 3)],
    ids=["two threads to a core", "room only in sum"],
)
def test_no_timeout_runs_while_a_job_waits_for_room(torc, slurm, store, scheduler, number, cpus):
    listed = jobs(number, "sleep 3", resource_requirements="r", timeout="5s")
    needs = [{"name": "r", "num_cpus": cpus, "memory": "100m", "runtime": "PT1M"}]
    torc(
        "submit", torc.spec(listed, resource_requirements=needs, **scheduled(**scheduler), **STEPS)
    )
    torc("watch", 1)
    assert outcomes(store) == ["completed"] * number


def test_a_step_starts_beside_the_allocations_own_gpu_option(torc, slurm):
    top = scheduled(partition="gpu", extra="--gpus-per-node=2") | STEPS
    command = "echo $CUDA_VISIBLE_DEVICES ${SLURM_GPUS_PER_NODE:-unset} > seen"
    torc("submit", needing(torc, 1, command, {"num_gpus": 1}, **top))
    torc("watch", 1)
    assert written(torc, "seen") == ["0", "unset"]


@pytest.mark.parametrize(
    ("command", "top"),
    [
        ("true", STEPS),
        ("true", {"execution_config": {"mode": "slurm", "stdio": {"mode": "none"}}}),
        ("srun --overlap -n1 true", {}),
    ],
    ids=["steps", "steps without logs", "the jobs' own steps"],
)
def test_an_allocation_that_has_used_up_its_steps_fails_no_job(
    torc, few_steps, store, command, top
):
    torc.env |= few_steps
    configure(torc, hpc={"max_allocations": 1})
    torc("submit", needing(torc, 15, command, **top))
    wait_until(lambda: count(store, "completed") + count(store, "failed") == 15)
    assert (count(store, "failed"), len(states(store))) == (0, 2)


@pytest.fixture(scope="module")
def few_steps(_sandbox):
    with slurm_sandbox("MaxStepCount=12") as variables:
        yield variables


def test_a_job_outlives_the_old_limit_once_that_is_raised(torc, slurm, store):
    margins = {"sigkill_headroom_seconds": 25, "sigterm_lead_seconds": 4}
    spec = torc.spec(jobs(1, until("go")), execution_config=margins)
    [id] = torc.json("submit", spec, "--walltime", "1m")["allocation_ids"]
    wait_until(lambda: count(store, "running"))
    slurm("scontrol", "update", f"JobId={id}", "TimeLimit=20")
    # Its job would have been stopped 31 s after the start.
    wait_until(lambda: (r := store.runners.get(1)).claims_until - r.started_at > 1000)
    wait_until(lambda: store.now() - store.runners.get(1).started_at > 33, timeout=60)
    (torc.cwd / "go").touch()
    torc("watch", 1)
    assert outcomes(store) == ["completed"]
