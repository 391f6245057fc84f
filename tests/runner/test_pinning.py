import os
import random

import pytest

from tests.runner.jobs import needs, wait_for
from torc.runner.host.cores import CorePool


@pytest.fixture
def pool(tmp_path):
    """Two NUMA nodes of four cores, in which CPUs N and N + 8 are threads of one core."""
    files = {"node/node0/cpulist": "0-3,8-11", "node/node1/cpulist": "4-7,12-15"}
    for cpu in range(16):
        files[f"cpu/cpu{cpu}/topology/thread_siblings_list"] = f"{cpu % 8},{cpu % 8 + 8}"
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text(text + "\n")
    return CorePool(range(16), tmp_path)


def test_jobs_take_idle_cores_and_leave_a_node_whole(pool):
    taken = [pool.take(count) for count in (1, 1, 4, 8)]
    assert taken == [[0], [1], [2, 3, 10, 11], [4, 5, 6, 7, 12, 13, 14, 15]]


def test_no_cpu_is_given_twice_and_no_job_spans_nodes_without_need(pool):
    def node(cpu):
        return cpu % 8 // 4

    chance, held = random.Random(1), []
    for _ in range(2000):
        free = set(range(16)).difference(*held)
        if (count := chance.choice([1, 1, 2, 3, 5, 9])) > len(free):
            pool.give_back(held.pop(chance.randrange(len(held))))
            continue
        held.append(taken := pool.take(count))
        assert len(free.intersection(taken)) == count
        fits = any(sum(node(cpu) == each for cpu in free) >= count for each in (0, 1))
        assert len(set(map(node, taken))) == (1 if fits else 2)


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs CPU affinity")
def test_each_job_runs_on_cpus_of_its_own(site):
    own = sorted(os.sched_getaffinity(0))
    if len(own) < 2:
        pytest.skip("needs two CPUs")
    note = "echo $TORC_CPU_IDS $(nproc) $(awk '/Cpus_allowed_list/ {print $2}' /proc/self/status)"
    note = f"unset OMP_NUM_THREADS; {note}"
    both = {"command": f"{note} > both", "resource_requirements": "needs"}
    jobs = [*[f"{note} >> seen; {wait_for('go')}"] * 2, both | {"depends_on": ["j0", "j1"]}]
    workflow = site.create(jobs, resource_requirements=[needs(num_cpus=2)])
    runner = site.start(workflow, pin=True)
    seen = [line.split() for line in site.await_lines("seen", 2)]
    assert seen == [[cpu, "1", cpu] for cpu, *_ in seen]
    assert seen[0] != seen[1]
    site.touch("go")
    runner.result(30)
    assert site.lines("both")[0].split()[1] == "2"
