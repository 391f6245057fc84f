"""Parts of GPUs, and pinning, in allocations."""

import pytest

from tests.cluster.sites import GPU, job, planner, ready
from tests.runner.jobs import needs, wait_for
from tests.support import wait_until


@pytest.mark.parametrize(
    ("share", "count", "gpus"), [(2500, 4, 1), (2500, 5, 2), (3333, 6, 2), (4000, 3, 2)]
)
def test_the_planner_asks_for_the_devices_that_the_parts_fill(share, count, gpus):
    shape = job(minutes=50, num_gpus=1, gpu_share=share)
    [request] = planner(GPU).plan(ready({shape: count})).requests
    assert (request.gpus, request.cpus) == (gpus, count)


@pytest.mark.slow
def test_pinned_halves_run_together_on_one_gpu_of_a_real_slurm(torc, slurm):
    cpus = "$(awk '/Cpus_allowed_list/ {print $2}' /proc/self/status)"
    command = f"echo $CUDA_VISIBLE_DEVICES/$ROCR_VISIBLE_DEVICES/{cpus} >> seen; {wait_for('go')}"
    jobs = [{"name": name, "command": command, "resource_requirements": "needs"} for name in "ab"]
    torc("submit", torc.spec(jobs, resource_requirements=[needs(num_gpus=0.5)]), "--pin")
    seen = torc.cwd / "seen"
    wait_until(lambda: seen.exists() and len(seen.read_text().split()) == 2)
    assert slurm("squeue", "-h", "-o", "%b")[0].endswith("gpu:1")
    first, second = (line.split("/") for line in seen.read_text().split())
    assert first[:2] == second[:2] == ["0", ""]
    assert first[2].isdecimal()
    assert first[2] != second[2]
    (torc.cwd / "go").touch()
    torc("wait", 1)
