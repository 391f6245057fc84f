"""A scheduler that another package adds through an entry point."""

import shutil
from pathlib import Path

import pytest

from tests.cluster.helpers import configure, jobs


@pytest.fixture
def plugin(torc, tmp_path):
    """Install `background_backend.py` as pip would, under the name `background`."""
    packages = tmp_path / "packages"
    (info := packages / "background-1.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text("Name: background\nVersion: 1\n")
    (info / "entry_points.txt").write_text(
        "[torc.schedulers]\nbackground = background_backend:Background\n"
    )
    shutil.copy(Path(__file__).with_name("background_backend.py"), packages)
    torc.env["PYTHONPATH"] = str(packages)


def test_a_third_back_end_runs_a_workflow_with_its_own_settings_and_ids(torc, plugin, store):
    configure(torc, runner={"type": "background", "schedulers": {"background": {"cpus": 3}}})
    torc("run", torc.spec(jobs(1, "echo $BACKGROUND_ID > seen")))
    [row] = torc.json("scheduled-compute-nodes", "list", 1)["items"]
    [runner] = store.runners.of(1)
    assert (torc.cwd / "seen").read_text().strip() == row["scheduler_id"] == f"bg.{row['name']}"
    assert (runner.offer.kind, runner.offer.allocation) == ("background", row["scheduler_id"])


def test_a_back_end_checks_its_own_settings(torc, plugin):
    configure(torc, runner={"schedulers": {"background": {"cpsu": 3}}})
    said = torc("submit", torc.spec(jobs(1)), "--runner", "background", code=1).stderr
    assert "runner.schedulers.background" in said and "cpsu" in said


def test_an_unknown_scheduler_is_an_error_that_lists_the_known_ones(torc, plugin, store):
    said = torc("run", torc.spec(jobs(1)), "--runner", "pbs", code=1).stderr
    assert "no scheduler named 'pbs'" in said and "lsf, " in said and "background" in said
    assert not store.workflows.ids()


def test_a_local_run_loads_no_other_package(torc, plugin, tmp_path):
    (tmp_path / "packages/background_backend.py").write_text("raise SystemExit('loaded')")
    torc("run", torc.spec(jobs(1)))
