"""A forced rerun stops the running jobs that are already out of date."""

import pytest

from tests.reruns.helpers import files, logged, put, text
from tests.support import wait_until

COMMAND = "v=$(cat in); touch began; until [ -e go ]; do sleep 0.02; done; echo $v $MODE > out"


@pytest.mark.parametrize(
    ("change", "made"), [("input", "2"), ("setup", "1 prod"), ("nothing", "1")]
)
def test_a_running_job_starts_again_only_if_it_has_changed(torc, change, made):
    put(torc, "in", "1")
    job = logged("j", COMMAND, ["in"], ["out"])
    workflow = torc.create([job], files=files("in", "out"))
    torc.start("run", "--persistent")
    wait_until((torc.cwd / "began").exists)
    torc("status", workflow)  # Times within a few milliseconds of the start count as before it.
    if change == "input":
        put(torc, "in", "2")
    flags = ["--setup", "export MODE=prod"] if change == "setup" else []
    count = torc.json("rerun", workflow, "--force", "--no-run", *flags)["job_count"]
    put(torc, "go", "")
    torc("wait", workflow)
    assert (count, text(torc, "out")) == (change != "nothing", made)
