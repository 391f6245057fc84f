"""Jobs that read a folder in which jobs write."""

import os
import random

import pytest

from tests.reruns.helpers import files, logged, put, ran, reasons, text
from torc.spec.cycles import strong_components


@pytest.mark.parametrize("folder", ["parts", "./parts/", "."])
def test_the_reader_of_a_folder_follows_the_writers_of_its_files(cli, folder):
    put(cli, "in", "1")
    jobs = [
        {"name": "sum", "command": "cat parts/a parts/deep/b > sum", "output_files": ["sum"]},
        {"name": "a", "command": "mkdir -p parts; cp in parts/a", "output_files": ["parts/a"]},
        {"name": "b", "command": "mkdir -p parts/deep; echo b > ${files.output.b}"},
    ]
    jobs[0] |= {"input_files": [folder], "priority": 9}
    jobs[1] |= {"input_files": ["in"]}
    declared = [*files(folder, "in", "sum", "parts/a"), {"name": "b", "path": "parts/deep/b"}]
    cli("run", cli.spec(jobs, files=declared), "-j", 1)
    assert text(cli, "sum") == "1b"
    assert reasons(cli, "rerun", 1) == {}
    put(cli, "in", "2")
    cli("rerun", 1)
    assert text(cli, "sum") == "2b"


def test_jobs_that_write_into_the_folder_that_they_read_make_no_cycle(cli):
    put(cli, "d/raw", "raw\n")
    jobs = [
        logged("report", "cat d/* > report", ["d"], ["report"], priority=9),
        logged("one", "echo one > d/1", ["d"], ["d/1"]),
        logged("two", "echo two > d/2", ["d"], ["d/2"]),
        logged("later", "cp d/1 d/3", ["d/1"], ["d/3"]),
        logged("first", "echo first > d/0", [], ["d/0"]),
    ]
    declared = files("d", "d/0", "d/1", "d/2", "d/3", "report")
    cli("run", cli.spec(jobs, files=declared), "-j", 1)
    assert text(cli, "ran").split()[0] == "first"
    assert text(cli, "report").split() == ["first", "one", "two", "one", "raw"]
    assert len(ran(cli)) == 5
    assert reasons(cli, "rerun", 1) == {}


@pytest.mark.parametrize("seed", range(20))
def test_jobs_share_a_ring_if_each_leads_to_the_other(seed):
    rng, jobs = random.Random(seed), range(12)
    sets = [tuple(rng.sample(jobs, rng.randrange(3))) for _ in range(8)]
    graph = [rng.choice(sets) for _ in jobs]
    reach = [{job} for job in jobs]
    for _ in jobs:
        reach = [each.union(*(graph[job] for job in each)) for each in reach]
    component = strong_components(graph)
    for a in jobs:
        assert {b for b in jobs if component[a] == component[b]} == {
            b for b in reach[a] if a in reach[b]
        }


def test_an_undeclared_file_that_a_job_writes_into_its_input_is_named(cli, caplog):
    put(cli, "d/raw", "raw")
    os.utime(cli.cwd / "d/raw", (1, 1))
    cli("run", cli.spec([logged("j", "echo $$ > d/index", ["d"])], files=files("d")))
    assert reasons(cli, "rerun", 1) == {"j": "input d changed"}
    assert "d/index changed while 'j', which reads that folder, ran" in caplog.text
