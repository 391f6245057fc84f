"""The ways in that are not a plain spec, and the commands that look at a large workflow."""

import shlex
import subprocess
import sys
from functools import partial

from benchmarks import peers
from benchmarks.harness import SLOTS, Bench, benchmark, timed
from benchmarks.players import Player
from benchmarks.sandbox import PROGRAMS, Sandbox, sweep
from benchmarks.throughput import torc_run
from torc import Client, Orchestrator, SpawnJobModel, WorkflowBuilder, make_api
from torc.model.attempts import Claim, Measures, Outcome, Report
from torc.model.resources import Capacity

_SNAKEFILE = """
rule all:
    input: expand("second_{{i}}", i=range(1, {pairs} + 1))
rule first:
    output: "first_{{i}}"
    shell: "touch {{output}}"
rule second:
    input: "first_{{i}}"
    output: "second_{{i}}"
    shell: "cp {{input}} {{output}}"
"""


@benchmark
def client(bench: Bench) -> None:
    count = bench.size(100_000)

    def build() -> WorkflowBuilder:
        builder = WorkflowBuilder("benchmark")
        for seed in range(count):
            builder.add(f"job_{seed}", f"./simulate --seed {seed}")
        return builder

    def create_both_ways() -> dict[str, float]:
        with Sandbox() as sandbox:
            python, spec = (
                Client(store=sandbox.store),
                sandbox.spec([sweep(count, "./simulate --seed {i}")]),
            )
            python.workflows()
            return {
                "job by job in Python": timed(lambda: python.create(build())),
                "a spec, from Python": timed(python.create, spec),
                "a spec, by `torc create`": timed(sandbox.torc, "create", spec),
            }

    seconds = bench.medians({"all": create_both_ways})["all"]
    bench.show(f"Creating {count:,} jobs", "s", seconds)
    by_hand, from_spec, _ = seconds.values()
    bench.goal("client / spec, in one process", by_hand / from_spec, at_most=1.5)


@benchmark
def spawn(bench: Bench) -> None:
    count = bench.size(1000)

    def spawn_and_run() -> dict[str, float]:
        with Sandbox() as sandbox:
            workflow = sandbox.create([{"name": "seed", "command": "true"}])
            player = Player(sandbox.store, workflow, Capacity(1))
            player.turn()
            api = make_api(sandbox.store.endpoint.display)
            orchestrator = Orchestrator(api, workflow, player.held[0].job_id, "benchmark")
            jobs = [SpawnJobModel(name=f"job_{at}", command="/bin/true") for at in range(count)]
            spawning = timed(orchestrator.spawn, jobs)
            player.turn()
            player.session.leave()
            running = timed(sandbox.torc, "run", workflow, "--num-cpus", SLOTS)
            sandbox.check_completed(count + 1)
        return {"spawning": spawning * 1000, "running": running * 1000}

    times = bench.medians({"all": spawn_and_run})["all"]
    bench.show(f"{count:,} dynamic jobs of `/bin/true`", "ms", times)
    bench.goal("spawning / running", times["spawning"] / times["running"], at_most=0.1)


@benchmark
def commands(bench: Bench) -> None:
    count = bench.size(5000)
    lines = "".join(f"/bin/true job {number}\n" for number in range(count))

    def torc_exec() -> float:
        with Sandbox() as sandbox:
            (sandbox.folder / "commands").write_text(lines)
            seconds = timed(sandbox.torc, "exec", "-C", "commands", "-j", SLOTS)
            sandbox.check_completed(count)
        return seconds

    seconds = bench.medians({"torc": torc_exec, "GNU parallel": partial(peers.gnu_parallel, lines)})
    rates = {name: count / each for name, each in seconds.items()}
    bench.show(f"`torc exec` on {count:,} commands", "jobs/s", rates)
    bench.goal("exec, torc / GNU parallel", rates["torc"] / rates["GNU parallel"], at_least=5)


@benchmark
def files(bench: Bench) -> None:
    pairs = bench.size(1000)
    jobs = [
        sweep(pairs, "touch ${files.output.first_{i}}", "first"),
        sweep(pairs, "cp ${files.input.first_{i}} ${files.output.second_{i}}", "second"),
    ]
    listed = [
        {"name": name, "path": name, "parameters": {"i": f"1:{pairs}"}}
        for name in ("first_{i}", "second_{i}")
    ]
    seconds = bench.medians(
        {
            "torc": partial(torc_run, jobs, 2 * pairs, files=listed),
            "Snakemake": partial(peers.apart, peers.snakemake, _SNAKEFILE.format(pairs=pairs)),
        }
    )
    rates = {name: 2 * pairs / each for name, each in seconds.items()}
    bench.show(f"{2 * pairs:,} jobs linked by files", "jobs/s", rates)
    bench.goal("files, torc / Snakemake", rates["torc"] / rates["Snakemake"], at_least=15)


_MEASURE = """
import resource, subprocess, sys
code = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
use = resource.getrusage(resource.RUSAGE_CHILDREN)
print(code, use.ru_utime + use.ru_stime, use.ru_maxrss)
"""
"""A small parent for each command, since a process's peak memory starts at its parent's."""
_OUTPUT = "UVM_INFO tb/driver.sv(88) @ 1200 ns: sent one more transaction to the bus\n" * 19
_USES = (
    "jobs list 1 -f json",  # The yardstick, since it does no more than read and print each job.
    *("failures 1", "failures 1 -f json", "compare 1 2", "results list 1 -f junit"),
    *("wait 1", "status 1", "why --workflow 3", "limits list", "users list", "events list 1"),
    *("jobs list 1 --flaky", "jobs list 1 --name 't7_*'", "jobs get 't7_*' -w 1"),
    *("results list 1", "results list 1 -f csv", "results list 1 -f json"),
    "results list 1 --where 'loss<0.5' --sort-by loss --limit 5",
    "Client().result_rows(1)",
    *("slurm usage 1", "workflows check-resources 1", "workflows correct-resources 1 --dry-run"),
    *("recover 1 --dry-run", "rerun 1 --dry-run", "rerun 1 --spec spec.json --dry-run"),
    *("workflows export 1 --include-results -o all.json", "workflows import all.json"),
    *("jobs update 't*' -w 3 --priority 5", "jobs cancel 't*' -w 3"),
    *("rerun 1 --env WAVES=1 --no-run", "delete 2 --no-prompts"),
)


def _regression_report(claim: Claim) -> Report:
    """A tenth of the jobs fail, each with a message of its own, and a hundredth are flaky."""
    at, outcome, tail = claim.job_id, Outcome.COMPLETED, None
    if at % 10 == 0 or (at % 100 == 1 and claim.attempt_id == 1):
        outcome = Outcome.RETRY if at % 10 else Outcome.FAILED
        error = f"UVM_ERROR /run/{claim.name}/sb.sv({at % 7}) @ {at} ns: got {at * 7919:x}"
        tail = f"{_OUTPUT}{error}\nUVM_ERROR : 1\nUVM_FATAL : 0"
    metrics = f'{{"loss": {at * 7919 % 1000 / 1000}, "cycles": {at}}}'
    use = (2**27, 2**26, 99.5, 97.0)
    measures = Measures(int(bool(tail)), 60 + at % 50, None, *use, tail=tail, metrics=metrics)
    return Report(claim, outcome, measures)


def _uses(count: int) -> dict[tuple[str, str], float]:
    """Time each use, on two finished regressions and a waiting one. CPU time includes Redis's."""
    parameters = {"test": f"1:{max(count // 50, 7)}", "seed": "random:50"}
    job = {"name": "t{test}_{seed}", "command": "./simulate {test} +seed={seed}"}
    needs = {"name": "sim", "num_cpus": 1, "memory": "1g", "limits": {"licence": 1}}
    jobs, costs = [job | {"parameters": parameters, "resource_requirements": "sim"}], {}
    with Sandbox() as sandbox:
        sandbox.torc("limits", "set", "licence", 256)
        for _ in range(2):
            sandbox.create(jobs, resource_requirements=[needs])
            session = Player(sandbox.store, None, Capacity(256, 2**20)).session
            claims = session.exchange([]).claims
            while claims:
                claims = session.exchange(list(map(_regression_report, claims))).claims
            session.leave()
        sandbox.create(jobs, resource_requirements=[needs])
        if sandbox.store.workflows.get(2).unfinished_jobs:
            raise RuntimeError("the regression did not finish")
        for use in _USES:
            costs[use, "s"], costs[use, "MB"] = _cost(sandbox, use)
    return costs


def _cost(sandbox: Sandbox, use: str) -> tuple[float, float]:
    command = [str(PROGRAMS / "torc"), *shlex.split(use)]
    if use.startswith("Client"):
        command = [sys.executable, "-c", f"from torc import Client; {use}"]
    before = sandbox.redis_cpu_seconds()
    done = subprocess.run(
        [sys.executable, "-S", "-c", _MEASURE, *command],
        cwd=sandbox.folder,
        env=sandbox.environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        check=True,
    )
    code, seconds, kibibytes = map(float, done.stdout.split())
    if code != use.startswith("wait") or "Traceback" in done.stderr:
        raise RuntimeError(f"{use}: {done.stderr[-2000:]}")
    return seconds + sandbox.redis_cpu_seconds() - before, kibibytes * 1024 / 1e6


@benchmark
def regression(bench: Bench) -> None:
    sizes = (350, *bench.sizes(100_000))
    table = bench.medians({size: partial(_uses, size) for size in sizes})
    small, large = table[sizes[1]], table[sizes[2]]
    for use in _USES:
        seconds = {size: costs[use, "s"] for size, costs in table.items()}
        bench.show(f"`{use}` in up to {large[use, 'MB']:.0f} MB, by jobs", "CPU seconds", seconds)
    slowest = max(_USES, key=lambda use: large[use, "s"])
    ratio = large[slowest, "s"] / large[_USES[0], "s"]
    bench.goal(f"the slowest, `{slowest}` / `{_USES[0]}`", ratio, at_most=5)
    growth = max(large[use, "s"] / small[use, "s"] for use in _USES)
    bench.goal("the largest growth of a cost per job", growth * sizes[1] / sizes[2], at_most=1.5)
