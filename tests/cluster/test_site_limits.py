"""Limits and quirks of sites that the test cluster cannot have, from their words alone."""

import os
import signal
import time

import pytest
from msgspec.structs import replace

from tests.cluster.helpers import configure, count, jobs, needing, scheduled
from tests.cluster.sites import HOUR, site
from tests.cluster.stand_in import option
from tests.support import wait_until
from torc.model.errors import InvalidInput
from torc.model.workflow import SlurmScheduler, WorkflowSettings
from torc.schedulers.registry import backend_for, current_allocation
from torc.schedulers.request import Request
from torc.schedulers.slurm.partitions import parse_partitions

SINFO = "n1|p*|up|64|256000|infinite|NO|1-infinite|(null)\n"
PLANNED = Request("p", HOUR, cpus=2, memory_mib=8192, reserved_mib=8448, gpus=1, queue="p")


@pytest.mark.parametrize(
    ("shown", "expected"),
    [
        ({"partitions": "PartitionName=p Exclusive=NODE OverSubscribe=NO"}, {"shared": False}),
        ({"partitions": "PartitionName=p Exclusive=USER"}, {"shared": True}),
        ({"partitions": "PartitionName=p MaxCPUsPerNode=48"}, {"cpus_per_node": 48}),
        ({"partitions": "PartitionName=p MaxMemPerCPU=2000"}, {"memory_mb": 128000}),
        ({"partitions": "PartitionName=p ReqResv=YES"}, {"requires_explicit_request": True}),
        (
            {"config": "MaxMemPerNode           = 9000"},
            {"memory_mb": 9000, "memory_is_capped": True},
        ),
        (
            {"nodes": "NodeName=n1 CoresPerSocket=16 CPUTot=64 Sockets=2 CoreSpecCount=2"},
            {"cpus_per_node": 60},
        ),
    ],
)
def test_limits_that_sinfo_does_not_show(shown, expected):
    [kind] = parse_partitions(SINFO, **shown)
    assert {name: getattr(kind, name) for name in expected} == expected


@pytest.mark.parametrize(
    ("words", "present", "absent", "warned"),
    [
        (["--mem-per-cpu=2G"], "--cpus-per-task=4", "--mem=8448M", ""),
        (["--mem", "1G"], "--mem=8448M", "1G", "--mem 1G"),
        (["--gpus-per-node=4"], "--gres=gpu:1", "--gpus-per-node=4", "--gpus-per-node=4"),
        (["--gres=tmp:1G"], "--gres=tmp:1G,gpu:1", "--gres=gpu:1", ""),
        (["-n8"], "--ntasks=1", "-n8", "-n8"),
        (["-t", "5"], "--time=01:00:00", "-t", "-t 5"),
        (["--requeue"], "--no-requeue", "--requeue", "--requeue"),
    ],
)
def test_a_users_option_takes_effect_or_is_named(words, present, absent, warned):
    backend = backend_for(site(runner={"slurm": {"sbatch_extra": words}}))
    command, _ = backend.prepare(1, WorkflowSettings("w"), PLANNED, "name")
    assert present in command and absent not in command
    named = [
        text.split(" is ignored")[0] for text in backend.warnings(WorkflowSettings("w"), PLANNED)
    ]
    assert named == [f"sbatch's {warned}"] * bool(warned)


@pytest.mark.parametrize("extra", ["--array=1-3", "-W", "--wrap=true"])
def test_options_that_would_lose_the_allocation_are_refused(extra):
    request = replace(PLANNED, scheduler=SlurmScheduler("s", "a", extra=extra))
    with pytest.raises(InvalidInput, match="cannot follow"):
        backend_for(site()).prepare(1, WorkflowSettings("w"), request, "name")


def test_a_limit_that_only_the_check_reveals_gives_smaller_allocations(torc, scheduler):
    scheduler.behave(hold=True, most_cpus=4)
    torc("submit", needing(torc, 8, "true"))
    assert [option(job["words"], "--cpus-per-task") for job in scheduler.jobs.values()] == ["4"] * 2
    assert len(scheduler.calls("sbatch")) == 2


@pytest.mark.slow
def test_a_job_that_is_itself_over_a_limit_is_refused_and_the_rest_run(torc, scheduler, store):
    scheduler.behave(most_cpus=4)
    needs = [{"name": f"c{n}", "num_cpus": n, "memory": f"{n}g"} for n in (1, 8)]
    listed = [{"name": one["name"], "command": "true"} for one in needs]
    listed = [job | {"resource_requirements": job["name"]} for job in listed]
    torc.create(listed, resource_requirements=needs)
    assert "QOSMaxCpuPerJobLimit" in torc("watch", 1, "--auto-schedule", code=1).stderr
    assert (count(store, "completed"), count(store, "ready")) == (1, 1)


def test_a_step_that_srun_reports_out_of_memory_is_recovered(torc, scheduler, store):
    command = "echo 'srun: error: n1: task 0: Out Of Memory' >&2; exit 1"
    torc("submit", needing(torc, 1, command))
    torc("watch", 1, code=1)
    [row] = torc.json("recover", 1, "--dry-run")["items"]
    assert (row["cause"], row["change"]) == ("memory", "memory 1g -> 1536m")


@pytest.mark.parametrize("handler", ["", "trap 'exit 1' INT;"], ids=["dies", "exits"])
def test_a_job_that_bkill_reaches_before_its_runner_is_handed_back(torc, scheduler, store, handler):
    configure(torc, runner={"type": "lsf"})
    after = {"name": "after", "command": "true", "depends_on": ["job0"]}
    command = f"{handler} echo $$ > pid.new; mv pid.new pid; while :; do sleep 0.05; done"
    torc("submit", torc.spec([*jobs(1, command), after]))
    wait_until((torc.cwd / "pid").exists)
    os.killpg(pid := int((torc.cwd / "pid").read_text()), signal.SIGINT)
    wait_until(lambda: not os.path.exists(f"/proc/{pid}"))
    os.kill(scheduler.jobs["101"]["pid"], signal.SIGINT)
    results = wait_until(lambda: list(store.results.read(1)))
    assert [result.outcome for result in results] == ["handed_back"]
    assert (count(store, "ready"), count(store, "blocked")) == (1, 1)


def test_a_raised_run_limit_is_read_from_bjobs(scheduler, monkeypatch):
    for name, value in scheduler.env.items():
        monkeypatch.setenv(name, value)
    allocation = current_allocation({"LSB_JOBID": "7"})
    scheduler.behave(answer={"out": "2:01 L\n"})
    assert allocation.end_time(ask=True) - time.time() == pytest.approx(2 * HOUR, abs=30)
    scheduler.behave(answer={"out": "-\n"})
    assert allocation.end_time(ask=True) is None


def test_a_dry_run_says_why_each_allocation_has_its_size(torc, scheduler):
    needs = {"name": "small", "num_cpus": 1, "memory": "100m", "runtime": "PT5M"}
    listed = [*jobs(16, resource_requirements="small"), {"name": "plain", "command": "true"}]
    spec = torc.spec(listed, resource_requirements=[needs])
    plain, small = torc.json("submit", spec, "--dry-run")["allocations"]
    assert small["reasons"] == [
        "Jobs: 8 jobs of 1 CPU(s), 100m, 5m",
        "Size: the CPUs and memory that these jobs use at once, and 256m for the runner",
        "Time: 1.5 times the longest job's 5m, and 2m 30s to start and stop",
    ]
    assert "without a requirement" in plain["reasons"][0] and "share" in plain["reasons"][1]
    assert f"#   {small['reasons'][2]}\n" in torc("submit", spec, "--dry-run").stdout


def test_a_runner_leaves_jobs_without_a_requirement_if_told_to(torc, store):
    torc.create(jobs(1))
    torc("run", 1, "--declared-only", "--idle-timeout", 0.1)
    assert count(store, "ready") == 1


@pytest.mark.parametrize("flags", [[], ["--runner", "lsf"]])
@pytest.mark.parametrize("needs", [{}, {"resource_requirements": "r"}])
def test_an_allocation_is_long_enough_for_a_timeout(torc, scheduler, flags, needs):
    requirement = {"name": "r", "num_cpus": 1, "memory": "1g"}
    spec = torc.spec(jobs(1, timeout="10h", **needs), resource_requirements=[requirement])
    [planned] = torc.json("submit", spec, "--dry-run", *flags)["allocations"]
    assert any(hours in planned["size"] for hours in (" 10h 3m", " 15h 3m"))


def test_a_stated_runtime_of_one_hour_sizes_the_allocation_as_any_other_does(torc, scheduler):
    requirement = {"name": "r", "num_cpus": 1, "memory": "1g", "runtime": "1h"}
    needs = {"timeout": "10h", "resource_requirements": "r"}
    spec = torc.spec(jobs(1, **needs), resource_requirements=[requirement])
    [planned] = torc.json("submit", spec, "--dry-run")["allocations"]
    assert " 1h 33m" in planned["size"]


def test_idle_nodes_are_warned_of_where_they_cannot_be_avoided(torc, scheduler):
    wide = {"name": "wide", "num_cpus": 8, "memory": "1g", "num_nodes": 2, "runtime": "PT1M"}
    listed = [*jobs(4), {"name": "mpi", "command": "true", "resource_requirements": "wide"}]
    spec = torc.spec(listed, resource_requirements=[wide], **scheduled(nodes=2))
    assert "only on the first" in torc("submit", spec, "--dry-run").stderr
