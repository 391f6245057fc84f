import os
import subprocess
import sys

import pytest

from torc.model.resources import GIB, Capacity
from torc.runner.host.capacity import Amount, offered_capacity, usable_cpus, usable_memory_mib
from torc.runner.options import RunnerOptions

VERSION_2 = {
    "proc/self/cgroup": "0::/job/step\n",
    "sys/fs/cgroup/job/memory.max": f"{GIB}\n",
    "sys/fs/cgroup/job/cpu.max": "50000 100000\n",
    "sys/fs/cgroup/job/step/memory.max": "max\n",
    "sys/fs/cgroup/job/step/cpu.max": "max 100000\n",
}
VERSION_1 = {
    "proc/self/cgroup": "4:memory:/job/step\n2:cpu,cpuacct:/job/step\n",
    "sys/fs/cgroup/memory/job/memory.limit_in_bytes": f"{GIB}\n",
    "sys/fs/cgroup/memory/job/step/memory.limit_in_bytes": "9223372036854771712\n",
    "sys/fs/cgroup/cpu/job/cpu.cfs_quota_us": "100000\n",
    "sys/fs/cgroup/cpu/job/cpu.cfs_period_us": "100000\n",
    "sys/fs/cgroup/cpu/job/step/cpu.cfs_quota_us": "-1\n",
    "sys/fs/cgroup/cpu/job/step/cpu.cfs_period_us": "100000\n",
}


@pytest.mark.parametrize("files", [VERSION_1, VERSION_2])
def test_the_smallest_limit_wins_even_on_a_parent_group(tmp_path, files):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert usable_cpus(root=tmp_path).value == 1
    assert usable_memory_mib(2048, tmp_path) == (1024, "cgroup")
    assert usable_memory_mib(512, tmp_path) == (512, "allocation")


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs CPU affinity")
def test_affinity_limits_the_cpus():
    code = (
        "import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]);"
        "from torc.runner.host.capacity import usable_cpus; print(usable_cpus().value)"
    )
    assert subprocess.check_output([sys.executable, "-c", code]) == b"1\n"


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ({}, Capacity(8, 4096)),
        ({"num_cpus": 64, "memory_gb": 0.5}, Capacity(64, 512)),
        ({"max_parallel_jobs": 3}, Capacity(max_parallel_jobs=3)),
        ({"max_parallel_jobs": 3, "num_cpus": 2}, Capacity(2, max_parallel_jobs=3)),
    ],
)
def test_flags_decide_what_is_checked(flags, expected):
    found = Amount(8, "affinity"), Amount(4096, "cgroup")
    assert offered_capacity(RunnerOptions(**flags), *found, 0)[0] == expected
