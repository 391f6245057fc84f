"""Large workflows, each at its size and at a tenth of it."""

import subprocess
import sys
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any

import yaml

from benchmarks import peers
from benchmarks.harness import Bench, benchmark, timed
from benchmarks.players import Player
from benchmarks.sandbox import Sandbox, chain, sweep
from torc.model.attempts import Outcome
from torc.model.resources import Capacity
from torc.util.garbage import no_collection

COMMAND = "./simulate --seed {i}"
Jobs = list[dict[str, Any]]


def created(jobs: Jobs, count: int, *, then_finish: bool = False) -> dict[str, float]:
    """What `torc create` costs per job, with the server already running."""
    with Sandbox() as sandbox:
        spec, empty, peaks = sandbox.spec(jobs), sandbox.redis_memory(), []
        seconds = timed(lambda: peaks.append(sandbox.torc("create", spec)))
        costs = {
            "µs": seconds / count * 1e6,
            "client MB": peaks[0] / 1e6,
            "waiting": (sandbox.redis_memory() - empty) / count,
        }
        if then_finish:
            Player(sandbox.store, None, Capacity(256)).finish_all()
            sandbox.check_completed(count)
            costs["finished"] = (sandbox.redis_memory() - empty) / count
    return costs


def column(table: dict[Any, dict[str, float]], name: str) -> dict[Any, float]:
    return {row: costs[name] for row, costs in table.items() if name in costs}


@benchmark
def create(bench: Bench) -> None:
    small, large = bench.sizes(1_000_000)
    table = bench.medians(
        {
            size: partial(created, [sweep(size, COMMAND)], size, then_finish=True)
            for size in (small, large)
        }
        | {"HyperQueue": lambda: {"µs": peers.apart(peers.hyperqueue_submit, small) / small * 1e6}}
    )
    times = column(table, "µs")
    bench.show(f"`torc create` of a sweep, by jobs (HyperQueue: {small:,})", "µs per job", times)
    bench.goal(
        "create, HyperQueue's time / torc's", times.pop("HyperQueue") / times[large], at_least=1
    )
    bench.growth("create", times)
    bench.goal("create, client MB", table[large]["client MB"], at_most=500)
    for state, most in (("waiting", 250), ("finished", 500)):
        bench.show(f"Redis memory per {state} job", "bytes", column(table, state))
        bench.goal(f"bytes per {state} job", table[large][state], at_most=most)
        bench.growth(f"memory of {state} jobs", column(table, state))


@benchmark
def listed(bench: Bench) -> None:
    def jobs(count: int) -> Jobs:
        return [{"name": f"job_{i}", "command": COMMAND.format(i=i)} for i in range(count)]

    def from_yaml(text: str) -> float:
        with Sandbox() as sandbox:
            (sandbox.folder / "spec.yaml").write_text(text)
            sandbox.torc("server", "start")
            return timed(sandbox.torc, "create", "spec.yaml")

    def to_nodes(text: str) -> float:
        with no_collection():  # Or Python's collector would take most of libyaml's time.
            return timed(yaml.compose, text, yaml.CSafeLoader)

    def costs(count: int) -> dict[str, float]:
        text = yaml.dump({"name": "benchmark", "jobs": jobs(count)}, Dumper=yaml.CSafeDumper)
        return {
            "sweep": created([sweep(count, COMMAND)], count)["µs"],
            "JSON": created(jobs(count), count)["µs"],
            "YAML": from_yaml(text) / count * 1e6,
            "libyaml to nodes": to_nodes(text) / count * 1e6,
            "libyaml to events": timed(deque, yaml.parse(text, yaml.CSafeLoader), 0) / count * 1e6,
        }

    table = bench.medians({size: partial(costs, size) for size in bench.sizes(100_000)})
    for size, each in table.items():
        bench.show(f"`torc create` of {size:,} listed jobs", "µs per job", each)
    full = table[max(table)]
    bench.goal("listed, JSON / sweep", full["JSON"] / full["sweep"], at_most=3)
    bench.goal("listed, YAML / libyaml", full["YAML"] / full["libyaml to nodes"], at_most=2)
    bench.growth("JSON", column(table, "JSON"))
    bench.growth("YAML", column(table, "YAML"))


@benchmark
def all_to_all(bench: Bench) -> None:
    def costs(count: int, **link: Any) -> dict[str, float]:
        jobs = [sweep(count, COMMAND, "first"), sweep(count, COMMAND, "second", **link)]
        with Sandbox() as sandbox:
            empty = sandbox.redis_memory()
            seconds = timed(sandbox.create, jobs)
            memory = sandbox.redis_memory() - empty
            player = Player(sandbox.store, None, Capacity(256))
            seconds += timed(
                lambda: (player.finish_all(), sandbox.store.maintain(), player.finish_all())
            )
            sandbox.check_completed(2 * count)
        return {"µs": seconds / count / 2 * 1e6, "bytes": memory / count / 2}

    small, large = bench.sizes(10_000)
    linked = partial(costs, depends_on_regexes=["^first_"])
    table = bench.medians(
        {size: partial(linked, size) for size in (small, large)}
        | {"unlinked": partial(costs, large)}
    )
    for unit in ("µs", "bytes"):
        values = column(table, unit)
        bench.show(
            "N jobs that each depend on the same N, created and finished", f"{unit} per job", values
        )
        bench.goal(
            f"all to all / unlinked, {unit}", values[large] / values.pop("unlinked"), at_most=2
        )
        bench.growth(f"all to all, {unit}", values)


def _life(jobs: Jobs, count: int) -> dict[str, float]:
    """Create, fail, rerun, cancel, rerun, finish and delete."""
    with Sandbox() as sandbox:
        store, call = sandbox.store, sandbox.store.broker.call
        call("CONFIG", "SET", "slowlog-log-slower-than", 2000, "slowlog-max-len", 100_000)

        def live() -> None:
            workflow = sandbox.create(jobs)
            player = Player(store, workflow, Capacity(256))
            player.turn()
            player.turn(outcome=Outcome.FAILED)
            store.maintain()
            store.workflows.reset(workflow, start=True)
            store.workflows.cancel(workflow)
            store.workflows.reset(workflow, start=True)
            while player.finish_all():
                store.maintain()
            sandbox.check_completed(count)
            store.workflows.delete(workflow)

        seconds = timed(live)
        slowest = max((entry[2] for entry in call("SLOWLOG", "GET", -1)), default=2000)
    return {"µs": seconds / count * 1e6, "slowest": slowest / 1000}


@benchmark
def cascades(bench: Bench) -> None:
    def fan(count: int) -> Jobs:
        return [{"name": "root", "command": "true"}, sweep(count - 1, COMMAND, depends_on=["root"])]

    def line(count: int) -> Jobs:
        return chain(count, command="true")

    for name, shape in {"fan": fan, "chain": line}.items():
        table = bench.medians(
            {size: partial(_life, shape(size), size) for size in bench.sizes(200_000)}
        )
        bench.show(
            f"A {name}: create, fail, cancel, rerun, finish, delete",
            "µs per job",
            column(table, "µs"),
        )
        bench.show("Its slowest script", "ms", column(table, "slowest"))
        bench.goal(f"{name}, slowest script in ms", table[max(table)]["slowest"], at_most=25)
        bench.growth(name, column(table, "µs"))


@benchmark
def queries(bench: Bench) -> None:
    sizes = (100, *bench.sizes(1_000_000))
    with Sandbox() as sandbox:
        workflows = {size: sandbox.create([sweep(size, COMMAND)]) for size in sizes}
        commands: dict[str, Callable[[int, int], tuple[object, ...]]] = {
            "status": lambda workflow, size: ("status", workflow),
            "why": lambda workflow, size: ("why", sandbox.store.jobs.ids(workflow)[size // 2]),
            "jobs list": lambda workflow, size: (
                "jobs",
                "list",
                workflow,
                "--limit",
                50,
                "--offset",
                size // 2,
            ),
        }
        for name, words in commands.items():
            runs = {
                size: partial(timed, sandbox.torc, *words(workflows[size], size)) for size in sizes
            }
            times = {size: each * 1000 for size, each in bench.medians(runs, repeat=7).items()}
            bench.show(f"`torc {name}`, by jobs", "ms", times)
            bench.goal(f"{name}, largest / smallest", times[sizes[2]] / times[100], at_most=1.2)

        imports = [sys.executable, "-c", "import redis, typer"]
        start_up = bench.medians(
            {
                "status": lambda: timed(sandbox.torc, "status", workflows[100]) * 1000,
                "imports": lambda: timed(subprocess.run, imports, check=True) * 1000,
            },
            repeat=7,
        )
        bench.show('`torc status` beside `python -c "import redis, typer"`', "ms", start_up)
        bench.goal("status / imports", start_up["status"] / start_up["imports"], at_most=1.5)
