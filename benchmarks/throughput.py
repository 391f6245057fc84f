"""Short jobs on two slots. torc is timed through its CLI, the server's start included."""

from functools import partial
from typing import Any

from benchmarks import peers
from benchmarks.harness import SLOTS, Bench, benchmark, timed
from benchmarks.peers import Task, apart
from benchmarks.sandbox import Sandbox, chain, sweep
from tests.faults.broker import FrailRedis
from tests.faults.proxy import Proxy
from torc.store import Store
from torc.store.connection.endpoints import endpoint_from_url

FAR_SECONDS = 0.04


def torc_run(jobs: list[dict[str, Any]], count: int, **top: Any) -> float:
    with Sandbox() as sandbox:
        seconds = timed(sandbox.torc, "run", sandbox.spec(jobs, **top), "--num-cpus", SLOTS)
        sandbox.check_completed(count)
    return seconds


@benchmark
def plain(bench: Bench) -> None:
    count = bench.size(20_000)
    tasks = [Task(["/bin/true"])] * count
    seconds = bench.medians(
        {
            "torc": partial(torc_run, [sweep(count, "/bin/true")], count),
            "HyperQueue": partial(apart, peers.hyperqueue, tasks),
            "Dask": partial(apart, peers.dask, tasks),
            "xargs": partial(peers.xargs, ["/bin/true"], count),
        }
    )
    rates = {name: count / each for name, each in seconds.items()}
    bench.show(f"{count:,} jobs of `/bin/true`", "jobs/s", rates)
    bench.goal("plain jobs, torc / HyperQueue", rates["torc"] / rates["HyperQueue"], at_least=4)
    bench.goal("plain jobs, torc / xargs", rates["torc"] / rates["xargs"], at_least=0.9)


@benchmark
def shell(bench: Bench) -> None:
    count, command = bench.size(10_000), "/bin/true && echo ok"
    arguments = ["bash", "-c", command]
    seconds = bench.medians(
        {
            "torc": partial(torc_run, [sweep(count, command)], count),
            "HyperQueue": partial(apart, peers.hyperqueue, [Task(arguments)] * count),
            "xargs": partial(peers.xargs, arguments, count),
        }
    )
    rates = {name: count / each for name, each in seconds.items()}
    bench.show(f"{count:,} jobs of `{command}`", "jobs/s", rates)
    bench.goal("shell jobs, torc / HyperQueue", rates["torc"] / rates["HyperQueue"], at_least=2)
    bench.goal("shell jobs, torc / xargs", rates["torc"] / rates["xargs"], at_least=0.8)


@benchmark
def links(bench: Bench) -> None:
    count = bench.size(2000)
    tasks = [Task(["/bin/true"], [at - 1] if at else []) for at in range(count)]
    few = max(count // 10, 2)  # HyperQueue would take minutes over the whole chain.
    per_link = bench.medians(
        {
            "torc": lambda: torc_run(chain(count, "/bin/true"), count) / count * 1000,
            "Dask": lambda: apart(peers.dask, tasks) / count * 1000,
            f"HyperQueue ({few} links)": lambda: apart(peers.hyperqueue, tasks[:few]) / few * 1000,
        }
    )
    bench.show(f"A chain of {count:,} jobs", "ms per link", per_link)
    bench.goal("chain, torc's time / Dask's", per_link["torc"] / per_link["Dask"], at_most=0.15)


def _torc_run_far(jobs: list[dict[str, Any]], count: int, **top: Any) -> float:
    """The same through a proxy on loopback, which delays every call to a Redis of its own."""
    with Sandbox() as sandbox, FrailRedis() as server, Proxy(server.port, FAR_SECONDS) as proxy:
        spec = sandbox.spec(jobs, **top)
        seconds = timed(sandbox.torc, "run", spec, "--num-cpus", SLOTS, "--url", proxy.url)
        sandbox.store = Store(endpoint_from_url(server.url))
        sandbox.check_completed(count)
    return seconds


@benchmark
def far(bench: Bench) -> None:
    count = bench.size(20_000)
    output = {"name": "out_{i}", "path": "out_{i}", "parameters": {"i": f"1:{count}"}}
    kinds = {
        "`/bin/true`": ("/bin/true", []),
        "`touch` with a declared output": ("touch ${files.output.out_{i}}", [output]),
    }
    for name, (command, files) in kinds.items():
        runs = {"local": torc_run, "far": _torc_run_far}
        jobs = [sweep(count, command)]
        seconds = bench.medians(
            {where: partial(run, jobs, count, files=files) for where, run in runs.items()}
        )
        rates = {where: count / each for where, each in seconds.items()}
        bench.show(f"{name}, behind a round trip of {FAR_SECONDS * 1000:g} ms", "jobs/s", rates)
        bench.goal(f"{name}, far / local", rates["far"] / rates["local"], at_least=0.5)


@benchmark
def wide(bench: Bench) -> None:
    def busy_share(slots: int) -> float:
        count = 10 * slots
        with Sandbox() as sandbox:
            spec = sandbox.spec([sweep(count, "sleep 1")])
            sandbox.torc("run", spec, "--max-parallel-jobs", slots)
            sandbox.check_completed(count)
            [workflow] = sandbox.store.workflows.all()
        assert workflow.finished_at and workflow.first_claim_at
        return 100 * count / slots / (workflow.finished_at - workflow.first_claim_at)

    shares = bench.medians({slots: partial(busy_share, slots) for slots in bench.sizes(256)})
    bench.show("Ten rounds of `sleep 1`, by slots", "% of the slots' time asleep", shares)
    bench.goal("wide runner, % busy", shares[max(shares)], at_least=95)
