"""A cleaner may remove the runner's temporary folder at any time."""

import os
import shutil
import stat

import psutil

from tests.runner.jobs import are_gone, wait_for
from tests.support import wait_until

CLEAN = 'dirname "$TORC_ATTEMPT_TALLY" > folder; rm -r "$(cat folder)"'


def test_long_commands_and_packed_output_survive(site):
    long = f'echo {"x" * 40_000} | wc -c; stat -c %a "$(cat folder)"'
    jobs = [
        f"echo before; {CLEAN}; echo after",
        {"command": CLEAN, "depends_on": ["j0"], "stdio": {"mode": "none"}},
        {"command": f"({long}) > seen", "depends_on": ["j1"], "stdio": {"mode": "none"}},
        {"command": CLEAN, "depends_on": ["j2"], "stdio": {"mode": "none"}},
        {"command": "echo last", "depends_on": ["j3"]},
    ]
    workflow = site.create(jobs, execution_config={"stdio": {"mode": "packed"}})
    assert site.run(workflow).fault is None
    assert site.statuses(workflow) == ["completed"] * 5
    assert site.lines("seen") == ["40001", "700"]
    (pack,) = site.folder.glob("torc_output/job_stdio/packed/*")
    assert pack.read_text().split() == ["before", "after", "last"]
    assert not os.path.exists(site.lines("folder")[0])


def test_a_new_watchdog_still_kills_and_frees_the_jobs_of_a_dead_runner(site, torc):
    job = f'dirname "$TORC_ATTEMPT_TALLY" > folder; echo $$ > pids; {wait_for("never")}'
    workflow = site.create([job])
    runner = torc.start("run", workflow)
    pids = site.await_pids("pids")

    def watchdogs():
        children = psutil.Process(runner.pid).children()
        return {child for child in children if child.pid not in pids and not are_gone([child.pid])}

    (first,) = watchdogs()
    shutil.rmtree(folder := site.lines("folder")[0])
    first.kill()
    wait_until(lambda: watchdogs() - {first})
    assert stat.S_IMODE(os.stat(folder).st_mode) == 0o700
    runner.kill()
    wait_until(lambda: site.statuses(workflow) == ["ready"])
    assert are_gone(pids)
