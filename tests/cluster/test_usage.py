"""What a study cost on a real Slurm, against Slurm's own account of it."""

import sys

import pytest

from tests.support import wait_until

pytestmark = pytest.mark.slow

SECONDS = 3
WORK = f"import time; held = b'x' * (150 << 20); time.sleep({SECONDS})"


def test_usage_agrees_with_slurm_and_corrected_requests_get_a_smaller_allocation(torc, slurm):
    sweep = {
        "name": "work_{i}",
        "command": f'{sys.executable} -c "{WORK}"; echo \'{{"i": {{i}}}}\' > $TORC_METRICS_FILE',
        "parameters": {"i": "1:2"},
        "resource_requirements": "roomy",
    }
    roomy = {"name": "roomy", "num_cpus": 3, "memory": "4g", "runtime": "PT20M"}
    spec = torc.spec([sweep], resource_requirements=[roomy])

    def run():
        (allocation,) = torc.json("submit", 1)["allocation_ids"]
        torc("wait", 1)
        wait_until(lambda: not slurm("squeue", "-h"))
        words = slurm("scontrol", "show", "job", allocation)
        return allocation, dict(word.partition("=")[::2] for word in words)

    torc("create", spec, "--hold")
    allocation, account = run()
    minutes, seconds = map(int, account["RunTime"].split(":")[1:])
    usage = torc.json("slurm", "usage", 1)
    (row,) = usage["items"]
    assert (row["scheduler_id"], row["status"]) == (allocation, "ended")
    assert (row["cpus"], row["nodes"]) == (int(account["NumCPUs"]), int(account["NumNodes"]))
    results = torc.json("results", "list", 1)["items"]
    longest = max(each["exec_time_minutes"] for each in results) * 60
    assert (row["seconds"], row["timed_by"]) == (minutes * 60 + seconds, "scheduler")
    assert usage["granted_core_hours"] == pytest.approx(row["cpus"] * row["seconds"] / 3600)
    assert 2 * 3 * SECONDS <= usage["core_hours_in_jobs"] * 3600 <= 2 * 3 * longest + 0.01

    (used,) = torc.json("workflows", "check-resources", 1)["sweeps"]
    assert 150 << 20 < used["used_memory_bytes"] < 200 << 20
    assert (used["asked_cpus"], used["fitting_cpus"], used["fitting_seconds"]) == (3, 1, 60)
    torc("workflows", "correct-resources", 1)
    torc("workflows", "reset-status", 1, "--no-prompts")
    _, corrected = run()
    assert int(corrected["NumCPUs"]) < int(account["NumCPUs"])
    assert torc.json("status", 1)["state"] == "completed"
    assert [each["attempts"] for each in torc.json("slurm", "usage", 1)["items"]] == [2, 2]


def test_a_step_writes_its_metrics_where_the_runner_finds_them(torc, slurm):
    job = {"name": "step", "command": """echo '{"step": '$SLURM_STEP_ID'}' > $TORC_METRICS_FILE"""}
    torc("submit", torc.spec([job], execution_config={"mode": "slurm"}))
    torc("wait", 1)
    assert torc.json("results", "list", 1)["items"][0]["metrics"] == {"step": 0}
    assert not list(torc.cwd.rglob("*.metrics.json"))
