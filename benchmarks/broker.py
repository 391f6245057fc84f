"""How far one Redis goes: its own CPU time for each job, and what a large store costs to keep."""

from functools import partial

from benchmarks.harness import SLOTS, Bench, benchmark, timed
from benchmarks.players import Player, create, plain
from benchmarks.sandbox import Sandbox, sweep
from torc.model.resources import Capacity


@benchmark
def cpu(bench: Bench) -> None:
    def per_job(slots: int, count: int) -> float:
        with Sandbox() as sandbox:
            player = Player(sandbox.store, create(sandbox.store, plain(count)), Capacity(slots))
            before = sandbox.redis_cpu_seconds()
            player.finish_all()
            spent = sandbox.redis_cpu_seconds() - before
            sandbox.check_completed(count)
        return spent / count * 1e6

    sizes = {1: 30_000, 8: 100_000, 64: 300_000}
    costs = bench.medians(
        {slots: partial(per_job, slots, bench.size(count)) for slots, count in sizes.items()}
    )
    bench.show("Redis's CPU time, by jobs that end in one call", "µs per job", costs)


@benchmark
def short_jobs(bench: Bench) -> None:
    count = bench.size(20_000)

    def per_job() -> float:
        with Sandbox() as sandbox:
            workflow = sandbox.create([sweep(count, "/bin/true")])
            before = sandbox.redis_cpu_seconds()
            sandbox.torc("run", workflow, "--num-cpus", SLOTS)
            spent = sandbox.redis_cpu_seconds() - before
            sandbox.check_completed(count)
        return spent / count * 1e6

    costs = bench.medians({"Redis": per_job})
    bench.show(f"CPU time while a runner with {SLOTS} slots runs `/bin/true`", "µs per job", costs)
    bench.goal("Redis's µs per short job", costs["Redis"], at_most=60)


@benchmark
def restart(bench: Bench) -> None:
    count = bench.size(1_000_000)

    def costs() -> dict[str, float]:
        with Sandbox() as sandbox:
            workflow = sandbox.create([sweep(count, "./simulate --seed {i}")])
            Player(sandbox.store, workflow, Capacity(64)).finish_all()
            sandbox.torc("server", "stop")
            size = sum(path.stat().st_size for path in sandbox.home.rglob("*.aof*"))
            seconds = timed(sandbox.torc, "status", workflow)
            sandbox.check_completed(count)
        return {"MB on disk": size / 1e6, "seconds to start and answer": seconds}

    bench.show("A stopped server", f"{count:,} finished jobs", bench.medians({"all": costs})["all"])
