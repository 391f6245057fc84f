"""A spec can be applied to a workflow that the release made from it."""

import shutil

import pytest

from tests.released.installation import HERE

pytestmark = pytest.mark.slow


def test_an_unchanged_spec_reruns_nothing_and_an_edit_only_what_it_changes(released):
    shutil.copytree(HERE / "project", released.cwd, dirs_exist_ok=True)
    released.each(["limits set licence 2", "create held.yaml --hold"])
    released("run", "finished.yaml")
    released("jobs", "create", 2, "-n", "by_hand", "-c", "true")
    released("run", 2)
    released.upgrade()
    released.env["RAN"] = str(released.cwd / "ran")

    held = released.json("rerun", 1, "--spec", "held.yaml", "--dry-run")["items"]
    assert {job["reason"] for job in held} == {"it is uninitialized"}
    assert "nothing to run again" in released("rerun", 2, "--spec", "finished.yaml").stdout
    spec = released.cwd / "finished.yaml"
    spec.write_text(spec.read_text().replace("echo greeted", "echo hello"))
    released("rerun", "finished.yaml")
    assert (released.cwd / "ran").read_text().split() == ["greet"]
    assert len(released.json("jobs", "list", 2)["items"]) == 4
