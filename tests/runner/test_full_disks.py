"""A full disk fails no innocent job, and a job that fills it does not stop the runners for good."""

import shutil
import subprocess

import pytest

from tests.runner.jobs import wait_for
from tests.support import wait_until
from torc.runner import loop
from torc.runner.jobs import slots

pytestmark = pytest.mark.slow


@pytest.fixture
def small_disk(tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "_FAULT_RECHECK_SECONDS", 0.1)
    monkeypatch.setattr(slots, "_DISK_CHECK_SECONDS", 0.3)
    disk = tmp_path / "disk"
    disk.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=1m", "tmpfs", disk]
    if not shutil.which("mount") or subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("needs the right to mount a file system")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def test_a_full_disk_stops_the_claims_and_fails_no_job(site, small_disk):
    fill = {"command": "head -c 2M /dev/zero > disk/filler; true", "priority": 1}
    workflow = site.create([fill] + ["echo words"] * 20)
    runner = site.start(workflow, output_dir=small_disk, max_parallel_jobs=1)
    wait_until(lambda: any("No space left" in each.note for each in site.store.runners.active()))
    (small_disk / "filler").unlink()
    runner.result(30)
    assert site.statuses(workflow) == ["completed"] * 21


@pytest.mark.parametrize(
    ("command", "mode"),
    [
        ("yes", "separate"),
        ("yes; true", "combined"),
        ("yes; sleep 600", "separate"),
        ("yes | head -c 2M", "packed"),
    ],
)
def test_a_job_that_prints_more_than_the_disk_holds_fails(site, small_disk, command, mode):
    flood = {"command": command, "priority": 1, "stdio": {"mode": mode}}
    workflow = site.create([flood] + ["echo words"] * 5)
    summary = site.run(workflow, output_dir=small_disk, max_parallel_jobs=1)
    assert site.statuses(workflow) == ["failed"] + ["completed"] * 5
    assert [result.measures.cause for result in site.results(workflow)] == ["disk_full"] * 5
    assert shutil.disk_usage(small_disk).free > 512 * 1024
    assert summary.reason == "workflow_over"


def test_its_neighbour_is_not_blamed_and_a_delete_frees_the_disk(site, small_disk, monkeypatch):
    monkeypatch.setattr(slots, "_DISK_CHECK_SECONDS", 600)
    site.start(None, output_dir=small_disk)
    flood = site.create([f"yes; echo > full; {wait_for('never')}"])
    site.await_lines("full")
    neighbour = site.create(["echo words"])
    wait_until(lambda: site.outcomes(neighbour) == ["handed_back"])
    site.store.workflows.delete(flood)
    wait_until(lambda: site.statuses(neighbour) == ["completed"])
