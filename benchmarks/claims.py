"""The store alone: what a claim costs, and what that cost does not depend on."""

import random
import resource
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from itertools import combinations

from msgspec.structs import replace

from benchmarks import peers
from benchmarks.harness import Bench, benchmark, timed
from benchmarks.players import Player, create, plain
from benchmarks.sandbox import Sandbox
from tests.redis_server import RedisServer
from torc.model.graph import JobProfile
from torc.model.resources import MIB, Capacity, Requirement
from torc.store import Edit, Store
from torc.store.connection.endpoints import endpoint_from_url

BATCH = 64
TURNS = 1000


def needing(
    cpus: int, memory_mib: int = 1, gpus: int = 0, labels: tuple[str, ...] = ()
) -> JobProfile:
    return JobProfile(labels, Requirement("needs", cpus, memory_mib * MIB, gpus))


@benchmark
def store(bench: Bench) -> None:
    def torc(count: int) -> float:
        with RedisServer() as server, closing(Store(endpoint_from_url(server.url))) as opened:
            player = Player(opened, create(opened, plain(count)), Capacity(BATCH))
            return count / timed(player.finish_all)

    def arq(count: int) -> float:
        with RedisServer() as server:
            return count / peers.apart(peers.arq, server.port, count, BATCH)

    rates = bench.medians(
        {"torc": partial(torc, bench.size(100_000)), "arq": partial(arq, bench.size(10_000))}
    )
    bench.show(f"Claim and finish without a process, {BATCH} slots", "jobs/s", rates)
    bench.goal("store, torc / arq", rates["torc"] / rates["arq"], at_least=10)


@benchmark
def decoys(bench: Bench) -> None:
    count = bench.size(100_000)

    def claim(*others: JobProfile) -> float:
        with Sandbox() as sandbox:
            groups = ((count // len(others), profile, 9) for profile in others)
            workflow = create(sandbox.store, plain(2 * TURNS), *groups)
            return Player(sandbox.store, workflow, Capacity(1, 1000)).median_turn(TURNS)

    unfit = needing(64), needing(1, gpus=1), needing(1, 10**6), needing(1, labels=("windows",))
    costs = bench.medians({"alone": claim, "behind them": partial(claim, *unfit)})
    bench.show(f"A claim, with {count:,} better jobs that do not fit or match", "µs", costs)
    bench.goal("claim behind decoys / alone", costs["behind them"] / costs["alone"], at_most=2)


@benchmark
def shapes(bench: Bench) -> None:
    labels = tuple("abcdefgh")
    label_sets = [each for size in range(1, 9) for each in combinations(labels, size)]

    def claim(count: int, cpus: int) -> float:
        rng, sets = random.Random(1), label_sets[: max(count // 10, 1)]
        profiles = (
            needing(rng.choice([1, 1, 2, 4]), 100 + at, labels=sets[at % len(sets)])
            for at in range(count)
        )
        with Sandbox() as sandbox:
            groups = [(20 * TURNS // count, profile, rng.randrange(10)) for profile in profiles]
            capacity = Capacity(cpus, 1000 * cpus)
            player = Player(sandbox.store, create(sandbox.store, *groups), capacity, labels)
            return player.median_turn(TURNS)

    for cpus in (4, 64):
        counts = (1, *bench.sizes(2000))
        costs = bench.medians({count: partial(claim, count, cpus) for count in counts})
        bench.show(f"A claim on {cpus} CPUs, by shapes (ten to a label set)", "µs", costs)
        bench.goal(f"most shapes / one, {cpus} CPUs", costs[counts[2]] / costs[1], at_most=5)
        bench.growth(f"shapes, {cpus} CPUs", {count: costs[count] for count in counts[1:]})


@benchmark
def workflows(bench: Bench) -> None:
    def claim(count: int) -> float:
        with Sandbox() as sandbox:
            for _ in range(count):
                create(sandbox.store, plain(10 * TURNS // count))
            return Player(sandbox.store, None, Capacity(1)).median_turn(TURNS)

    counts = (1, *bench.sizes(1000))
    costs = bench.medians({count: partial(claim, count) for count in counts})
    bench.show("A daemon's claim, by open workflows", "µs", costs)
    bench.goal("most workflows / one", costs[counts[2]] / costs[1], at_most=3)
    bench.growth("workflows", {count: costs[count] for count in counts[1:]})


def _fleet(sandbox: Sandbox, workflow: int, runners: int, slots: int) -> list[Player]:
    """Each has a store, and so connections, of its own."""
    stores = (Store(sandbox.store.endpoint) for _ in range(runners))
    return [Player(each, workflow, Capacity(slots)) for each in stores]


def _fleet_rate(runners: int, slots: int, count: int) -> float:
    with Sandbox() as sandbox:
        players = _fleet(sandbox, create(sandbox.store, plain(count)), runners, slots)
        together = threading.Barrier(runners + 1)

        def play(player: Player) -> int:
            together.wait()
            return player.finish_all()

        with ThreadPoolExecutor(runners) as threads:
            finished = threads.map(play, players)
            seconds = timed(lambda: (together.wait(), sum(finished)))
        sandbox.check_completed(count)
    return count / seconds


def _woken_by_one_job(runners: int) -> float:
    with Sandbox() as sandbox:
        workflow = create(sandbox.store, (1, needing(1, labels=("elsewhere",)), 0))
        players = _fleet(sandbox, workflow, runners, 1)
        for player in players:
            player.session.listen().next(10)
            player.turn()
        sandbox.store.jobs.edit(workflow, [0], Edit(profile=lambda old: replace(old, labels=())))
        return sum(player.session.listen().next(0.002) is not None for player in players)


@benchmark
def runners(bench: Bench) -> None:
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    counts = (1, *bench.sizes(1000))
    for slots, jobs in ((1, bench.size(30_000)), (BATCH, bench.size(300_000))):
        rates = bench.medians({count: partial(_fleet_rate, count, slots, jobs) for count in counts})
        bench.show(f"Store throughput by runners of {slots} slots", "jobs/s", rates)
        bench.goal(f"most runners / one, {slots} slots", rates[counts[2]] / rates[1], at_least=0.5)
        bench.growth(f"runners, {slots} slots", {count: 1 / rates[count] for count in counts[1:]})
    woken = bench.medians({count: partial(_woken_by_one_job, count) for count in counts[1:]})
    bench.show("Woken by one ready job, by idle runners", "runners", woken)
    bench.goal("runners woken", woken[counts[2]], at_most=5)
