"""Where the jobs of a submitted workflow run, on a real Slurm."""

import pytest

from tests.support import TIMEOUT, wait_until

pytestmark = pytest.mark.slow

WHERE = 'echo "${SLURM_JOB_ID:+slurm} $PWD $MODE" >> %s/said'


def test_submitted_jobs_go_to_slurm_and_not_to_a_daemon(torc, slurm, store):
    torc.start("run", "--persistent")
    [daemon] = wait_until(store.runners.active)
    (project := torc.cwd / "project").mkdir()
    job = {"name": "j{i}", "command": WHERE % torc.cwd, "parameters": {"i": "1:4"}}
    spec = torc.spec([job], setup="export MODE=prod")
    torc("submit", spec, cwd=project)
    torc("create", spec, "--hold", cwd=project)
    torc("submit", 2)
    for workflow in (1, 2):
        torc("wait", workflow, "--timeout", 2 * TIMEOUT)
    assert (torc.cwd / "said").read_text().splitlines() == [f"slurm {project} prod"] * 8
    assert store.runners.get(daemon.id).claimed == 0


def test_a_rerun_with_another_setup_stays_on_the_cluster(torc, slurm):
    torc("submit", torc.spec([{"name": "j", "command": WHERE % torc.cwd}]))
    torc("wait", 1, "--timeout", 2 * TIMEOUT)
    torc("rerun", 1, "--setup", "export MODE=prod")
    torc("wait", 1, "--timeout", 2 * TIMEOUT)
    assert (torc.cwd / "said").read_text().splitlines()[1:] == [f"slurm {torc.cwd} prod"]


def test_an_allocation_refuses_another_folder_at_the_same_path(torc, slurm, store):
    (project := torc.cwd / "project").mkdir()
    torc("create", torc.spec([{"name": "a", "command": "true"}]), "--hold", cwd=project)
    project.rename(torc.cwd / "moved")
    project.mkdir()
    torc("submit", 1, cwd=project)

    def logs():
        return "".join(path.read_text() for path in project.glob("torc_output/slurm_*"))

    wait_until(lambda: "is not the folder of workflow 1" in logs(), 2 * TIMEOUT)
    assert store.workflows.get(1).first_claim_at is None
