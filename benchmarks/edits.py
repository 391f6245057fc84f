"""Edits of large workflows, and jobs that share many inputs."""

from functools import partial

from benchmarks.harness import Bench, benchmark, timed
from benchmarks.players import Player
from benchmarks.sandbox import Sandbox, sweep
from benchmarks.scale import COMMAND, Jobs, column
from torc.model.resources import Capacity


def _finish(sandbox: Sandbox, count: int) -> None:
    player = Player(sandbox.store, None, Capacity(256))
    while player.finish_all():
        sandbox.store.maintain()
    sandbox.check_completed(count)


def _edited(count: int, others: Jobs) -> dict[str, float]:
    """Create and finish a sweep, add a point to it, and then change every job's command."""
    with Sandbox() as sandbox:
        call, peaks = sandbox.store.broker.call, []

        def seconds(verb: str, size: int, command: str, *flags: str) -> float:
            spec = sandbox.spec([sweep(size, command), *others])
            return timed(lambda: peaks.append(sandbox.torc(verb, spec, *flags)))

        costs = {"create": seconds("create", count, COMMAND)}
        _finish(sandbox, count + len(others))
        call("CONFIG", "SET", "slowlog-log-slower-than", 2000, "slowlog-max-len", 100_000)
        call("SLOWLOG", "RESET")
        costs["one more point"] = seconds("rerun", count + 1, COMMAND, "--no-run")
        if (waiting := sandbox.store.workflows.get(1).unfinished_jobs) != 1 + len(others):
            raise RuntimeError(f"{waiting} jobs are to run again")
        costs["every command"] = seconds("rerun", count + 1, f"{COMMAND} --fast", "--no-run")
        slowest = max((entry[2] for entry in call("SLOWLOG", "GET", -1)), default=2000)
    return costs | {"client MB": peaks[1] / 1e6, "slowest": slowest / 1000}


@benchmark
def one_more_point(bench: Bench) -> None:
    size = bench.size(1_000_000)
    report = {"name": "report", "command": "true", "depends_on_regexes": ["^job_"]}
    shapes = {"sweep": [], "sweep with a report": [report]}
    table = bench.medians({name: partial(_edited, size, jobs) for name, jobs in shapes.items()})
    for name, costs in table.items():
        peak, slowest = costs.pop("client MB"), costs.pop("slowest")
        bench.show(f"A finished {name}, {size:,} points", "seconds", costs)
        bench.show("One more point", "client MB", {name: peak})
        ratio = costs["one more point"] / costs["create"]
        bench.goal(f"{name}, one more point / create", ratio, at_most=1)
        bench.goal(f"{name}, slowest script of an edit in ms", slowest, at_most=25)


def _sharing(count: int) -> dict[str, float]:
    """What N jobs cost, each, that all read the same N files, which N others write."""
    each = {"parameters": {"i": f"1:{count}"}}
    files = [{"name": name, "path": name} | each for name in ("in_{i}", "out_{i}")]

    def jobs(spaces: str) -> Jobs:
        return [
            sweep(count, f"echo{spaces}{{i}} > ${{files.output.in_{{i}}}}", "write"),
            sweep(count, "echo > ${files.output.out_{i}}", "read", input_file_regexes=["^in_"]),
        ]

    with Sandbox() as sandbox:
        spec, empty = sandbox.spec(jobs(" "), files=files), sandbox.redis_memory()
        costs, peaks = dict[str, float](), list[int]()

        def measure(name: str, *words: object) -> None:
            costs[f"{name} µs"] = timed(lambda: peaks.append(sandbox.torc(*words))) * 1e6

        measure("run", "run", spec)
        sandbox.check_completed(2 * count)
        costs["Redis bytes"] = sandbox.redis_memory() - empty
        measure("idle rerun", "rerun", spec)
        measure("export", "workflows", "export", 1, "--include-results", "-o", "export.json")
        measure("rerun of the writers", "rerun", sandbox.spec(jobs("  "), files=files))
        measure("import", "workflows", "import", "export.json")
        costs["export bytes"] = (sandbox.folder / "export.json").stat().st_size
        costs["client bytes"] = max(peaks)
    return {name: cost / count / 2 for name, cost in costs.items()}


@benchmark
def shared_inputs(bench: Bench) -> None:
    table = bench.medians({size: partial(_sharing, size) for size in bench.sizes(10_000)})
    for name in table[max(table)]:
        bench.show("N jobs that each read the same N files", f"{name} per job", column(table, name))
        bench.growth(f"shared inputs, {name}", column(table, name))
