"""What jobs and allocations asked for, against what they used. The measures here are given."""

import shutil

import pytest

from tests.store.helpers import Player
from torc.model.attempts import Measures, Outcome, Report
from torc.model.resources import GIB, MIB, Capacity


def needs(name, cpus, memory, runtime, **more):
    return {"name": name, "num_cpus": cpus, "memory": memory, "runtime": runtime, **more}


def job(name, requirement, command="true", **more):
    return {"name": name, "command": command, "resource_requirements": requirement, **more}


def used(seconds, memory, percent, code=0, cause=None):
    return Measures(code, seconds, None, memory, None, percent, percent, cause)


REQUIREMENTS = [
    needs("roomy", 8, "16g", "PT4H"),
    needs("tight", 1, "1g", "PT10M"),
    needs("killed", 2, "1g", "PT1H"),
    needs("busy", 16, "2g", "PT1H"),
    needs("remote", 8, "8g", "PT1H"),
]
JOBS = [
    job("sim_{i}", "roomy", parameters={"i": "1:2"}),
    job("fit", "tight"),
    job("big", "killed"),
    job("solve", "busy"),
    job("mpi", "remote", "srun ./solver"),
]
USE = {
    "sim_1": used(600, 1 * GIB, 100),
    "sim_2": used(1200, 2 * GIB, 195),
    "fit": used(900, 1536 * MIB, 400),
    "big": used(5, 900 * MIB, 100, 137, "memory"),
    "solve": used(3400, 1900 * MIB, 1630),
    "mpi": used(3000, 5 * MIB, 1),
}


@pytest.fixture
def study(cli, store):
    workflow = cli.create(JOBS, resource_requirements=REQUIREMENTS)
    player = Player(store, workflow, capacity=Capacity(64, num_nodes=2), allocation="77")
    player.claim()
    outcomes = dict.fromkeys(USE, Outcome.COMPLETED) | {"big": Outcome.FAILED}
    player.session.exchange([Report(player.held[n], outcomes[n], USE[n]) for n in USE])
    player.session.leave()
    return workflow


def amounts(cli, workflow):
    listed = cli.items("resource-requirements", "list", workflow)
    return {each["name"]: (each["num_cpus"], each["memory"], each["runtime"]) for each in listed}


def test_each_sweep_shows_what_it_asked_for_what_it_used_and_what_would_fit(cli, study):
    report = cli.json("workflows", "check-resources", study)
    sweep, *others = report["sweeps"]
    assert sweep == {
        "name": "sim_{i}",
        "requirement": "roomy",
        "results": 2,
        "failed": 0,
        "asked_cpus": 8,
        "used_cpus": 1.95,
        "fitting_cpus": 2,
        "asked_memory_bytes": 16 * GIB,
        "used_memory_bytes": 2 * GIB,
        "fitting_memory_bytes": 2560 * MIB,
        "asked_seconds": 4 * 3600,
        "used_seconds": 1200,
        "fitting_seconds": 1440,
        "core_hours": 4,
        "cpu_busy_percent": pytest.approx((600 + 1200 * 1.95) / (8 * 1800) * 100),
    }
    assert (others[-1]["used_cpus"], others[-1]["fitting_cpus"]) == (None, 8)
    assert [list(each.values())[1:] for each in report["violations"]] == [
        ["fit", "CPU", "1", "4.0", "+300.0%"],
        ["fit", "Memory", "1g", "1.5g", "+50.0%"],
        ["fit", "Runtime", "10m", "15m", "+50.0%"],
    ]
    flags = ("--include-failed", "--min-over-utilization", 60)
    report = cli.json("workflows", "check-resources", study, *flags)
    assert report["over_utilization_count"] == 1
    assert [(each["job_name"], each["likely_oom"]) for each in report["failed_jobs"]] == [
        ("big", True)
    ]
    assert "-87.5%" in cli("workflows", "check-resources", study, "--all").stdout


def test_requirements_are_lowered_only_where_every_job_was_measured_to_its_end(cli, study):
    before = amounts(cli, study)
    assert "1 of its 1 jobs" in cli("workflows", "correct-resources", study, "--dry-run").stdout
    assert amounts(cli, study) == before
    cli("workflows", "correct-resources", study, "--no-downsize", "--job-ids", "sim_1,big")
    assert amounts(cli, study) == before | {"killed": (2, "1280m", "PT1H")}
    for _ in range(2):
        cli("workflows", "correct-resources", study)
        assert amounts(cli, study) == before | {
            "roomy": (2, "2560m", "PT24M"),
            "tight": (4, "2g", "PT18M"),
            "killed": (2, "1280m", "PT1H"),
        }
    assert cli.json("workflows", "check-resources", study)["sweeps"][0]["asked_cpus"] == 8
    cli("rerun", study, "--no-run")
    assert [name for name, status in cli.statuses(study).items() if status == "ready"] == ["big"]
    assert "at least 1" in cli.refuses(
        "workflows", "correct-resources", study, "--memory-multiplier", "nan"
    )


def test_an_allocation_counts_the_cpus_that_its_attempts_asked_for(cli, study):
    (allocation,) = cli.items("slurm", "usage", study)
    core_seconds = 8 * 1800 + 900 + 2 * 5 + 16 * 3400 + 8 * 3000
    assert allocation["core_hours_in_jobs"] == pytest.approx(core_seconds / 3600)
    shown = [allocation[key] for key in ("scheduler_id", "nodes", "cpus", "attempts", "status")]
    assert shown == ["77", 2, 128, 6, "ended"]


def test_a_job_whose_script_has_its_work_done_elsewhere_keeps_its_request(cli):
    (cli.cwd / "docker").symlink_to(shutil.which("sleep"))
    (cli.cwd / "solve.sh").write_text("./docker 1.5; true")
    requirements = [needs("large", 1, "512m", "PT1M"), needs("local", 1, "512m", "PT1M")]
    jobs = [job("solve", "large", "bash solve.sh"), job("nap", "local", "sleep 1.5")]
    cli("run", cli.spec(jobs, resource_requirements=requirements), "--num-cpus", 2)
    before = amounts(cli, 1)
    cli("workflows", "correct-resources", 1)
    after = amounts(cli, 1)
    assert after["large"] == before["large"] and after["local"] != before["local"]
