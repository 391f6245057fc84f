"""The ways in that are not a plain spec: the Python client, spawning, `exec`, linked files."""

from functools import partial

from benchmarks import peers
from benchmarks.harness import SLOTS, Bench, benchmark, timed
from benchmarks.players import Player
from benchmarks.sandbox import Sandbox, sweep
from benchmarks.throughput import torc_run
from torc import Client, Orchestrator, SpawnJobModel, WorkflowBuilder, make_api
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
