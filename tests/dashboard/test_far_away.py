"""In Chromium: jobs that run on another machine, and on a real Slurm."""

import copy
import shutil
import subprocess

import pytest

from tests.cluster.helpers import count, finished, jobs, scheduled, until
from tests.dashboard.browsing import act, expect, visit
from tests.support import wait_until
from torc.autoscale.allocations.ledger import read_ledger

pytestmark = pytest.mark.slow


def test_a_log_comes_from_its_runner_and_then_from_the_broker(page, address, torc, tmp_path):
    """The runner writes to a disk that is mounted for it alone."""
    (disk := tmp_path / "disk").mkdir()
    mounting = ["unshare", "-rm", "sh", "-c", 'mount -t tmpfs none "$0" && exec "$@"', disk]
    if not shutil.which("unshare") or subprocess.run([*mounting, "true"]).returncode:
        pytest.skip("no mount namespaces here")
    command = f"echo first; {until(tmp_path / 'go')}; echo second; echo broken >&2; exit 3"
    torc.create(jobs(1, command))
    far = copy.copy(torc)
    far.program, *words = *mounting, torc.program, "run", "--persistent"
    runner = far.start(*words, "--workdir", disk, "-o", disk / "out")

    main = visit(page, address, "/jobs/1?stream=stdout")
    expect(main.locator(".log")).to_have_text("first")
    (tmp_path / "go").touch()
    expect(main.locator(".log")).to_have_text("first\nsecond")
    assert not list(disk.iterdir())
    wait_until(lambda: "failed" in main.locator("h1").inner_text())
    runner.terminate()
    runner.wait()
    visit(page, address, "/jobs/1")
    expect(main).to_contain_text("This is its end, as the broker keeps it")
    expect(main.locator(".log")).to_contain_text("broken")


def test_allocations_are_listed_canceled_and_asked_for_again(page, address, torc, slurm, store):
    # The partition has three nodes, so the second allocation has to wait.
    top = scheduled(nodes=3, action={"num_allocations": 2})
    spec = torc.spec(jobs(1, until("go")), compute_node_wait_for_new_jobs_seconds=1, **top)
    first, second = torc.json("submit", spec)["allocation_ids"]
    wait_until(lambda: count(store, "running"))
    main = visit(page, address, "/workflows/1/runners")

    def row(allocation):
        return main.get_by_role("row").filter(has=page.locator(f"td > b:text-is('{allocation}')"))

    expect(row(first).locator(".badge")).to_have_text("active")
    expect(row(second).locator(".badge")).to_have_text("pending")
    expect(row(second)).to_contain_text("3 nodes")

    act(page, "Cancel workflow", "Cancel workflow")
    wait_until(lambda: not slurm("squeue", "-h") and count(store, "canceled"))
    expect(row(second).locator(".badge")).to_have_text("canceled")

    (torc.cwd / "go").touch()
    act(page, "Rerun", "Rerun")
    expect(main).to_contain_text("torc watch 1 --auto-schedule")
    finished(torc.start("watch", 1, "--auto-schedule"))
    expect(main.locator("h1 .badge")).to_have_text("completed")
    third = read_ledger(store, 1).allocations[2].id
    expect(row(third)).to_contain_text("1 node")
