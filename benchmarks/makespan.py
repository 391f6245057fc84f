"""How well graphs of `sleep` jobs are packed: from the first job's start to the last one's end."""

import os
import random
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks import peers
from benchmarks.harness import Bench, benchmark
from benchmarks.sandbox import Sandbox
from tests.support import wait_until

SLOTS = 8
SEEDS = (1, 2)
_DECLARED_PER_SECOND = 100
"""Runtimes are whole seconds, so they are declared to scale, as for a longer real workflow."""


class Sleep(NamedTuple):
    seconds: float
    after: Sequence[int] = ()
    cpus: int = 1
    runs_alone: bool = False
    """Every other job comes before or after it."""


def fork_join(rng: random.Random) -> list[Sleep]:
    jobs = [Sleep(0.2, runs_alone=True)]
    for _ in range(3):
        fork = len(jobs) - 1
        jobs += (Sleep(rng.uniform(0.1, 0.9), [fork]) for _ in range(32))
        jobs.append(Sleep(0.2, range(fork + 1, len(jobs)), runs_alone=True))
    return jobs


def wide_and_chain(rng: random.Random) -> list[Sleep]:
    jobs = [Sleep(rng.uniform(0.2, 0.6)) for _ in range(100)] + [Sleep(0.4)]
    return jobs + [Sleep(0.4, [len(jobs) - 1 + at]) for at in range(14)]


def layered(rng: random.Random) -> list[Sleep]:
    jobs: list[Sleep] = []
    for layer in range(6):
        above = range(max(layer - 1, 0) * 20, layer * 20)
        jobs += (Sleep(rng.uniform(0.1, 0.8), rng.sample(above, min(layer, 2))) for _ in range(20))
    return jobs


def mixed_sizes(rng: random.Random) -> list[Sleep]:
    sizes = [1] * 6 + [2, 2, 4, 6]
    return [
        Sleep(rng.uniform(0.1, 0.7), rng.sample(range(at), at > 30), rng.choice(sizes))
        for at in range(70)
    ]


def lower_bound(jobs: list[Sleep]) -> float:
    ends: list[float] = []
    for job in jobs:
        ends.append(job.seconds + max((ends[index] for index in job.after), default=0))
    return max(*ends, sum(job.seconds * job.cpus for job in jobs) / SLOTS)


def best_possible(jobs: list[Sleep]) -> float:
    """A bound that also knows that the other slots idle beside a job that runs alone."""
    return lower_bound([job._replace(cpus=SLOTS) if job.runs_alone else job for job in jobs])


def _run_torc(jobs: list[Sleep], commands: list[str], *, declared: bool) -> None:
    needs = [
        {"name": f"needs_{at}", "num_cpus": job.cpus, "memory": "50m"}
        | ({"runtime": f"PT{round(job.seconds * _DECLARED_PER_SECOND)}S"} if declared else {})
        for at, job in enumerate(jobs)
    ]
    listed = [
        {
            "name": f"job_{at}",
            "command": command,
            "depends_on": [f"job_{index}" for index in job.after],
            "resource_requirements": f"needs_{at}",
        }
        for at, (job, command) in enumerate(zip(jobs, commands, strict=True))
    ]
    with Sandbox() as sandbox:
        sandbox.torc("run", sandbox.spec(listed, resource_requirements=needs), "--num-cpus", SLOTS)


def _run_hyperqueue(jobs: list[Sleep], commands: list[str]) -> None:
    tasks = [
        peers.Task(["bash", "-c", command], list(job.after), job.cpus)
        for job, command in zip(jobs, commands, strict=True)
    ]
    peers.apart(peers.hyperqueue, tasks, SLOTS)


def _makespan(jobs: list[Sleep], run: Callable[[list[Sleep], list[str]], None]) -> float:
    with tempfile.NamedTemporaryFile() as stamps:
        stamp = f"echo $EPOCHREALTIME >> {stamps.name}"
        run(jobs, [f"{stamp}; sleep {job.seconds:.3f}; {stamp}" for job in jobs])
        times = [float(line.replace(",", ".")) for line in Path(stamps.name).read_text().split()]
    assert len(times) == 2 * len(jobs)
    return max(times) - min(times)


@benchmark
def graphs(bench: Bench) -> None:
    runs: dict[str, Callable[[list[Sleep], list[str]], None]] = {
        "torc": partial(_run_torc, declared=True),
        "torc without runtimes": partial(_run_torc, declared=False),
        "HyperQueue": _run_hyperqueue,
    }
    for shape in (fork_join, wide_and_chain, layered, mixed_sizes):
        for seed in SEEDS:
            jobs, name = shape(random.Random(seed)), f"{shape.__name__} {seed}"
            spans = bench.medians({who: partial(_makespan, jobs, run) for who, run in runs.items()})
            bound = best_possible(jobs)
            bounds = {"max(path, work / slots)": lower_bound(jobs), "bound": bound}
            bench.show(f"{name}, {len(jobs)} jobs on {SLOTS} CPUs", "s", spans | bounds)
            bench.goal(
                f"{name}, torc / HyperQueue", spans["torc"] / spans["HyperQueue"], at_most=1.03
            )
            bench.goal(f"{name}, torc / bound", spans["torc"] / bound, at_most=1.1)


def _run_on_four_runners(jobs: list[Sleep], commands: list[str]) -> None:
    """All the jobs share one queue. They wait for a first one, until every runner has joined."""
    listed: list[dict[str, Any]] = [{"name": "first", "command": "cat joined"}]
    listed += (
        {"name": f"job_{at}", "command": command, "depends_on": ["first"]}
        for at, command in enumerate(commands)
    )
    with Sandbox() as sandbox:
        os.mkfifo(sandbox.folder / "joined")
        workflow = sandbox.create(listed)
        runners = [sandbox.start("run", workflow, "--num-cpus", SLOTS // 4) for _ in range(4)]
        wait_until(lambda: len(sandbox.store.runners.active()) == len(runners))
        (sandbox.folder / "joined").write_text("")
        for runner in runners:
            runner.wait()
        sandbox.check_completed(len(jobs) + 1)


@benchmark
def short_then_long(bench: Bench) -> None:
    """A runner that kept a long job which it had claimed ahead would double the time."""
    jobs = [Sleep(0.005)] * 400 + [Sleep(5)] * SLOTS
    spans = bench.medians({"torc": partial(_makespan, jobs, _run_on_four_runners)})
    bound = lower_bound(jobs)
    bench.show(
        f"400 jobs of 5 ms, then {SLOTS} of 5 s, on 4 runners", "s", spans | {"bound": bound}
    )
    bench.goal("short then long, torc / bound", spans["torc"] / bound, at_most=1.1)
