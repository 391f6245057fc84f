"""A job ends when its work has, and whatever torc has to kill is named."""

import os
import signal
import sys

import pytest

from tests.runner.jobs import PYTHON, are_gone
from torc.runner.processes import leftovers

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")

DETACH = """setsid sh -c 'echo $$ > pids; exec sleep 600' &
    until [ -s pids ]; do sleep 0.01; done; exit {code}"""


@pytest.fixture(autouse=True)
def _short_waits(monkeypatch):
    monkeypatch.setattr(leftovers, "IDLE_SECONDS", 0.6)
    monkeypatch.setattr(leftovers, "TRICKLE_SECONDS", 2.5)


def test_idle_leftovers_are_killed_and_named(site):
    jobs = [
        "sleep 600 > server.log & echo $! >> pids",
        "set -m; sleep 601 & echo $! >> pids",
        "while :; do echo tick; sleep 0.2; done & echo $! >> pids",
        "true & wait",
    ]
    workflow = site.create(jobs)
    summary = site.run(workflow, max_parallel_jobs=4, num_cpus=4)
    assert are_gone(site.await_pids("pids", 3))
    assert site.statuses(workflow) == ["completed"] * 4
    server, other_group, monitor, clean = (site.results(workflow, n)[0].measures for n in range(4))
    assert server.tail == (
        "torc: killed what the command left running: `sleep`; "
        f"still open for writing: {site.folder}/server.log"
    )
    assert other_group.tail.endswith("left running: `sleep`")
    logs = [path.read_text() for path in site.folder.glob("torc_output/job_stdio/*.e")]
    assert "torc: killed what the command left running: `sleep`\n" in logs
    assert "`bash`" in monitor.tail and "echo tick" not in monitor.tail
    assert [each.cause for each in (server, other_group, monitor)] == ["leftovers"] * 3
    assert (clean.cause, clean.tail) == (None, None)
    assert sorted(each.name for each in summary.with_leftovers) == ["j0", "j1", "j2"]


def test_work_is_waited_for_before_dependents_start(site):
    step = "sum(range(9**6)); time.sleep(0.005)"
    spin = f"import time\nend = time.time() + 3\nwhile time.time() < end: {step}"
    jobs = [
        f"({PYTHON} -c '{spin}'; echo done > computed) &",
        "echo done > >(sleep 3; cat > piped)",
        "(for i in 1 2 3 4 5; do echo $i; sleep 0.3; done; echo done) > trickled &",
        {"command": "tail -qn1 computed piped trickled > seen", "depends_on": ["j0", "j1", "j2"]},
    ]
    workflow = site.create(jobs)
    site.run(workflow, num_cpus=3)
    assert site.lines("seen") == ["done"] * 3
    assert [result.measures.cause for result in site.store.results.read(workflow)] == [None] * 4


def test_an_output_that_a_killed_leftover_had_open_fails_the_job(site):
    job = {"command": "(echo half; sleep 600; echo rest) > out &", "output_files": ["out"]}
    workflow = site.create([job], files=[{"name": "out", "path": "out"}])
    site.run(workflow)
    (result,) = site.results(workflow)
    assert (result.status, result.measures.cause) == ("failed", "cut_short")
    assert f"{site.folder}/out may be incomplete" in result.measures.tail


def test_endless_work_ends_with_a_failure_or_at_the_timeout(site):
    endless = "yes | sleep 600 & echo $! >> pids"
    workflow = site.create([f"{endless}; exit 3", {"command": endless, "timeout": "1.5s"}])
    site.run(workflow)
    assert are_gone(site.await_pids("pids", 2))
    assert site.statuses(workflow) == ["failed", "terminated"]
    assert "`sleep`" in site.results(workflow)[0].measures.tail


def test_what_a_failed_job_detached_is_dead_by_its_result(site):
    workflow = site.create([DETACH.format(code=1)])
    site.run(workflow)
    assert are_gone(site.await_pids("pids"))
    assert "had detached: `" in site.results(workflow)[0].measures.tail


def test_a_service_that_a_successful_job_detached_lives_on(site):
    workflow = site.create([DETACH.format(code=0)])
    site.run(workflow)
    (pid,) = site.await_pids("pids")
    assert not are_gone([pid])
    os.kill(pid, signal.SIGKILL)
    assert site.results(workflow)[0].measures.cause is None


@pytest.mark.slow
def test_the_summary_names_leftovers(torc):
    said = torc("run", torc.spec([{"name": "serve", "command": "sleep 600 &"}])).stdout
    assert "(serve): killed what the command left running: `sleep`" in said
