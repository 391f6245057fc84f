"""Against a real Slurm: batch has n1 to n3, and gpu has n4 with two GPUs and a one-hour limit."""

import time

import pytest

from tests.cluster.helpers import (
    WHOLE_NODE,
    configure,
    count,
    finished,
    jobs,
    scheduled,
    states,
    tagged,
    until,
)
from tests.support import Torc, wait_until
from torc.autoscale.allocations.ledger import read_ledger

pytestmark = pytest.mark.slow

WHERE = "echo $SLURM_JOB_PARTITION $SLURMD_NODENAME $CUDA_VISIBLE_DEVICES > $TORC_JOB_NAME"


def written(torc, name):
    return (torc.cwd / name).read_text().split()


def test_slurm_then_a_labeled_runner_then_slurm_again(torc, slurm, store):
    listed = [
        {"name": "simulate_{i}", "command": WHERE, "parameters": {"i": "1:4"}},
        {
            "name": "postprocess",
            "command": f"{WHERE}; {until('go')}",
            "labels": ["windows"],
            "depends_on_regexes": ["^simulate_"],
        },
        {"name": "report", "command": WHERE, "depends_on": ["postprocess"]},
    ]
    torc("submit", torc.spec(listed, compute_node_wait_for_new_jobs_seconds=1))
    watch = torc.start("watch", 1, "--persistent", "--auto-schedule")
    labeled = torc.start("run", 1, "--label", "windows", "--persistent")
    wait_until(lambda: (torc.cwd / "postprocess").exists() and not slurm("squeue", "-h"))
    assert (states(store), watch.poll()) == (["complete"], None)
    (torc.cwd / "go").touch()
    finished(watch), finished(labeled)
    assert written(torc, "simulate_1")[0] == written(torc, "report")[0] == "batch"
    assert written(torc, "postprocess") == []
    [postprocess] = store.results.read(1, [4])
    _, second = read_ledger(store, 1).allocations
    # The next question to Slurm was 30 s away, so only an event can have prompted this.
    assert 0 < second.answered_by - postprocess.finished_at < 2


def test_a_gpu_class_runs_on_the_gpu_partition_with_the_default_walltime(torc, slurm):
    configure(torc, runner={"resource_classes": {"gpu": {"cores": 4, "gpus": 1, "queue": "gpu"}}})
    spec = torc.spec([tagged("train", WHERE, resource_class="gpu"), tagged("plain", WHERE)])
    torc("run", spec, "--runner", "slurm")
    assert written(torc, "train") == ["gpu", "n4", "0"]
    assert written(torc, "plain")[0] == "batch"


def test_a_gpu_requirement_finds_its_partition_after_the_stage_before(torc, slurm, store):
    gpu = {"name": "gpu", "num_cpus": 1, "memory": "1g", "num_gpus": 2}
    train = {
        "name": "train",
        "command": WHERE,
        "resource_requirements": "gpu",
        "depends_on": ["job0"],
    }
    torc("submit", torc.spec([*jobs(1), train], resource_requirements=[gpu]))
    wait_until(lambda: count(store, "completed") == 2)
    assert written(torc, "train") == ["gpu", "n4", "0,1"]


def test_a_job_whose_allocation_is_canceled_runs_again_in_another(torc, slurm, store):
    command = "echo $SLURM_JOB_ID >> ran; [ $(wc -l < ran) = 2 ] || sleep 100"
    [first] = torc.json("submit", torc.spec(jobs(1, command)))["allocation_ids"]
    watch = torc.start("watch", 1, "--auto-schedule")
    wait_until((torc.cwd / "ran").exists)
    slurm("scancel", first)
    finished(watch)
    assert written(torc, "ran")[0] == first != written(torc, "ran")[1]
    assert [result.status for result in store.results.read(1)][1:] == ["completed"]


def test_cancel_ends_running_and_pending_allocations(torc, slurm, store):
    torc("submit", torc.spec(jobs(1, "sleep 100"), **scheduled(action={"num_allocations": 4})))
    wait_until(lambda: count(store, "running"))
    torc("cancel", 1, "--no-prompts")
    wait_until(lambda: not slurm("squeue", "-h") and count(store, "canceled"))
    assert len(states(store)) == 4 and not read_ledger(store, 1).live


def test_one_worker_per_node(torc, slurm, store):
    both = f"{WHERE}; {until('job0')}; {until('job1')}"
    top = scheduled(nodes=2, action={"start_one_worker_per_node": True})
    listed = jobs(2, both, resource_requirements="node")
    torc("submit", torc.spec(listed, resource_requirements=[WHOLE_NODE], **top))
    torc("watch", 1)
    assert written(torc, "job0")[1] != written(torc, "job1")[1]
    assert [one.offer.capacity.num_cpus for one in store.runners.of(1)] == [8, 8]


def test_a_busy_runner_outlives_an_idle_one_and_hides_its_own_step(torc, slurm, store):
    top = scheduled(nodes=2, action={"start_one_worker_per_node": True})
    command = f"env > variables; {until('go')}; sleep 3"
    torc("submit", torc.spec(jobs(1, command), compute_node_wait_for_new_jobs_seconds=1, **top))
    wait_until(lambda: any(one.status == "left" for one in store.runners.of(1)))
    (torc.cwd / "go").touch()
    torc("watch", 1)
    assert len(list(store.results.read(1))) == 1
    names = {line.partition("=")[0] for line in written(torc, "variables")}
    assert names & {"SLURM_JOB_ID", "SLURM_NTASKS", "SLURM_CPU_BIND"} == {"SLURM_JOB_ID"}


def test_serialized_allocations_wait_for_each_other(torc, slurm, store):
    top = scheduled(serialize_allocations=True, action={"num_allocations": 2})
    torc("submit", torc.spec(jobs(1, until("go")), **top))
    wait_until(lambda: count(store, "running"))
    rows = torc.json("scheduled-compute-nodes", "list", 1)["items"]
    assert [(row["status"], row["reason"]) for row in rows] == [
        ("active", ""),
        ("pending", "Dependency"),
    ]
    (torc.cwd / "go").touch()
    torc("watch", 1)
    assert states(store)[1] == "canceled"


def test_a_job_is_handed_back_before_the_end_and_a_successor_runs_it(torc, slurm, store):
    command = "echo $SLURM_JOB_ID >> ran; [ $(wc -l < ran) = 2 ] || sleep 300"
    margins = {"sigkill_headroom_seconds": 25, "sigterm_lead_seconds": 4}
    torc("submit", torc.spec(jobs(1, command), execution_config=margins), "--walltime", "1m")
    wait_until(lambda: count(store, "completed"), timeout=100)
    assert [result.outcome for result in store.results.read(1)] == ["handed_back", "completed"]
    assert slurm("squeue", "-h", "-t", "all", "-o", "%T", "-j", written(torc, "ran")[0]) != [
        "TIMEOUT"
    ]


def test_slurm_mode_spreads_steps_over_the_nodes(torc, slurm, store):
    both = (
        f"echo $SLURMD_NODENAME $SLURM_STEP_ID > $TORC_JOB_NAME; {until('job0')}; {until('job1')}"
    )
    listed = jobs(2, both, resource_requirements="node")
    top = scheduled(nodes=2) | {"execution_config": {"mode": "slurm"}}
    torc("submit", torc.spec(listed, resource_requirements=[WHOLE_NODE], **top))
    torc("watch", 1)
    (node, step), (other_node, other_step) = written(torc, "job0"), written(torc, "job1")
    assert node != other_node and step != other_step
    assert len(store.runners.of(1)) == 1


def test_a_job_of_two_nodes_can_start_its_own_steps_on_both(torc, slurm):
    wide = WHOLE_NODE | {"num_nodes": 2, "num_cpus": 2}
    listed = jobs(
        1, "srun --ntasks-per-node=1 printenv SLURMD_NODENAME > nodes", resource_requirements="node"
    )
    outer = {"SLURM_MEM_PER_CPU": "1", "SLURM_CPU_BIND": "mask_cpu:0x8000"}
    torc("submit", torc.spec(listed, resource_requirements=[wide]), env=outer)
    torc("watch", 1)
    assert len(set(written(torc, "nodes"))) == 2


def test_a_runtime_that_equals_the_walltime_runs_and_the_end_time_is_known(torc, slurm, store):
    listed = jobs(1, resource_requirements="node")
    top = scheduled(walltime="00:30:00", mem="2G")
    torc("submit", torc.spec(listed, resource_requirements=[WHOLE_NODE], **top))
    torc("watch", 1)
    [runner] = store.runners.of(1)
    assert (runner.offer.capacity.num_cpus, runner.offer.capacity.memory_mib) == (8, 2048)
    assert runner.claims_until - time.time() == pytest.approx(1800, abs=240)


def test_a_generated_spec_runs(torc, slurm):
    listed = [*jobs(2, WHERE), {"name": "last", "command": WHERE, "depends_on": ["job0", "job1"]}]
    planned = torc("slurm", "generate", torc.spec(listed), "--account", "chip").stdout
    torc("submit", "-", input=planned)
    torc("watch", 1)
    assert written(torc, "last")[0] == "batch"


@pytest.mark.parametrize("folder", ["a %j 'b'\n#SBATCH --partition=gpu\n$(touch x)", "back\\slash"])
def test_names_and_paths_stay_text(torc, slurm, store, folder):
    home = torc.cwd / folder
    home.mkdir()
    name = "n\n#SBATCH --partition=gpu\ntouch x"
    torc("submit", torc.spec(jobs(1, WHERE), name=name, **scheduled(name)), cwd=home)
    torc("watch", 1)
    assert (home / "job0").read_text().split()[0] == "batch"
    assert not list(torc.cwd.rglob("x"))
    with open(read_ledger(store, 1).allocations[0].log_file) as log:
        assert "1 completed" in log.read()


def test_the_embedded_server_needs_no_set_up(slurm, tmp_path):
    torc = Torc(tmp_path, TORC_HOME=str(tmp_path / "home"), TORC_LISTEN="127.0.0.1")
    try:
        said = torc("submit", torc.spec(jobs(1, "echo $TORC_ACCESS_FILE > access"))).stderr
        assert "now listens at rediss://127.0.0.1" in said
        torc("watch", 1)
        assert written(torc, "access")[0].startswith(str(tmp_path / "home"))
    finally:
        torc("server", "stop")
        torc.close()
