"""Measures how much of what Slurm grants a mixed study is spent in its jobs.

    python -m benchmarks.cluster_use [--seed 1] [--speedup 6]

It starts the private Slurm of the tests, whose nodes differ, and needs root and Slurm's packages.
The granted core-seconds come from Slurm's own records. It exits with 1 below the goal.
"""

import argparse
import json
import os
import random
import tempfile
import time
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.slurm import TORC, run
from tests.cluster.schedulers import slurm_sandbox
from torc import Client
from torc.schedulers.slurm.scontrol import records

GOAL = 0.85


class Stage(NamedTuple):
    """Equal jobs. Each runs for 70 to 100% of its `minutes`, divided by the speed-up."""

    name: str
    jobs: int
    cpus: int
    memory: str
    minutes: int
    after: str = ""
    gpus: int = 0


STUDY = (
    Stage("prepare", 1, 2, "4g", 1),
    Stage("sweep", 120, 1, "2g", 1, after="prepare"),
    Stage("solve", 6, 4, "12g", 3, after="prepare"),
    Stage("assemble", 2, 2, "100g", 2, after="prepare"),
    Stage("train", 2, 2, "8g", 2, after="assemble", gpus=1),
    Stage("analyze", 8, 2, "4g", 1, after="sweep"),
)


def study(seed: int, speedup: float) -> dict[str, Any]:
    """Return the spec. It ends in a job without a requirement that waits for all the others."""
    chance = random.Random(seed)
    jobs = [
        {
            "name": f"{stage.name}_{number}",
            "command": f"sleep {stage.minutes * 60 * chance.uniform(0.7, 1) / speedup:.1f}",
            "resource_requirements": stage.name,
            "depends_on_regexes": [f"^{stage.after}_.*"] if stage.after else [],
        }
        for stage in STUDY
        for number in range(stage.jobs)
    ]
    report = {"name": "report", "command": "sleep 2", "depends_on_regexes": [r".*_\d+"]}
    needs = [
        {"name": stage.name, "num_cpus": stage.cpus, "num_gpus": stage.gpus}
        | {"memory": stage.memory, "runtime": f"PT{stage.minutes}M"}
        for stage in STUDY
    ]
    return {"name": "study", "resource_requirements": needs, "jobs": [*jobs, report]}


def used_core_seconds() -> float:
    """Add up each job's declared CPUs times the time that it ran."""
    with Client() as client:
        cpus = {job.index: job.profile.requirement.num_cpus for job in client.jobs(1)}
        return sum(cpus[one.index] * one.measures.exec_seconds for one in client.results(1))


def granted(folder: Path) -> list[tuple[str, int, int]]:
    """List the node, CPUs and seconds of each allocation that started, once all have ended."""
    while run("squeue", "--noheader", folder=folder):
        time.sleep(0.5)
    log = Path(os.environ["SLURM_CONF"]).with_name("jobcomp.txt").read_text()
    return [
        (job["NodeList"], int(job["ProcCnt"]), _seconds(job["StartTime"], job["EndTime"]))
        for job in records(log, "JobId").values()
        if job["NodeList"] != "(null)"
    ]


def _seconds(start: str, end: str) -> int:
    return (datetime.fromisoformat(end) - datetime.fromisoformat(start)).seconds


def main() -> int:
    parser = argparse.ArgumentParser(description="Compare core-seconds in jobs with those granted.")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--speedup", type=float, default=6, help="divide the jobs' times by this")
    options = parser.parse_args()
    for name in [name for name in os.environ if name.startswith("TORC_")]:
        del os.environ[name]
    with slurm_sandbox() as variables, tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        os.environ.update(variables, TORC_LISTEN="127.0.0.1", TORC_HOME=str(folder / "home"))
        (folder / "spec.json").write_text(json.dumps(study(options.seed, options.speedup)))
        began = time.monotonic()
        try:
            run(TORC, "submit", "spec.json", folder=folder)
            run(TORC, "watch", "1", "--auto-schedule", folder=folder)
            seconds = time.monotonic() - began
            used, allocations = used_core_seconds(), granted(folder)
        finally:
            run(TORC, "server", "stop", folder=folder)
    for node, cpus, length in allocations:
        print(f"{node}: {cpus} CPUs for {length} s")
    total = sum(cpus * length for _, cpus, length in allocations)
    print(f"{used:,.0f} of {total:,} granted core-seconds in jobs: {used / total:.1%}")
    print(f"The goal is {GOAL:.0%}. The study took {seconds:.0f} s.")
    return used / total < GOAL


if __name__ == "__main__":
    raise SystemExit(main())
