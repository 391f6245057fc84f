"""The other tools. Each runs in a fresh process and folder, and its own start-up is not timed."""

import asyncio
import logging
import multiprocessing
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.harness import SLOTS, scratch_folder, timed
from benchmarks.sandbox import PROGRAMS

_HYPERQUEUE_CLUSTER = """
import os
from hyperqueue.cluster import LocalCluster, WorkerConfig
with LocalCluster(os.getcwd(), {slots} and WorkerConfig(cores={slots})):
    print("ready", flush=True)
    os.read(0, 1)
"""


class Task(NamedTuple):
    arguments: Sequence[str]
    after: Sequence[int] = ()
    cpus: int = 1


def apart(peer: Callable[..., float], *args: Any) -> float:
    """Seconds that a peer takes, with a scratch folder as its working directory."""
    spawning = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, spawning, _settle_in, (scratch_folder(),)) as process:
        return process.submit(peer, *args).result()


def _settle_in(folder: Path) -> None:
    """Banners and progress bars go nowhere. An exception still reaches the caller."""
    os.chdir(folder)
    nowhere = os.open(os.devnull, os.O_WRONLY)
    os.dup2(nowhere, 1)
    os.dup2(nowhere, 2)


def _hyperqueue_job(tasks: Sequence[Task]) -> Any:
    from hyperqueue import Job
    from hyperqueue.ffi.protocol import ResourceRequest

    job = Job()
    added: list[Any] = []
    for task in tasks:
        resources = ResourceRequest(cpus=task.cpus) if task.cpus > 1 else None
        after = [added[index] for index in task.after]
        added.append(job.program(list(task.arguments), deps=after, resources=resources))
    return job


@contextmanager
def _hyperqueue_client(slots: int | None) -> Iterator[Any]:
    """Its worker forks for each task, so it gets a bare process: a large one would slow it down."""
    from hyperqueue import Client

    command = [sys.executable, "-c", _HYPERQUEUE_CLUSTER.format(slots=slots)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as cluster:
        assert cluster.stdout and b"ready\n" in cluster.stdout
        yield Client(os.getcwd())


def hyperqueue(tasks: Sequence[Task], slots: int = SLOTS) -> float:
    """Its wait polls once a second, so the end is when its last log file was written."""
    job = _hyperqueue_job(tasks)
    with _hyperqueue_client(slots) as client:
        began = time.time()
        client.wait_for_jobs([client.submit(job)])
    logs = list(Path().rglob("*.stdout"))
    assert len(logs) == len(tasks)
    return max(log.stat().st_mtime for log in logs) - began


def hyperqueue_submit(count: int) -> float:
    with _hyperqueue_client(slots=None) as client:
        tasks = [Task(["echo", str(number)]) for number in range(count)]
        return timed(lambda: client.submit(_hyperqueue_job(tasks)))


def _run_task(arguments: Sequence[str], *_upstream: None) -> None:
    subprocess.run(arguments, check=True)


def dask(tasks: Sequence[Task]) -> float:
    from distributed import Client

    graph = {
        f"task-{at}": (_run_task, list(task.arguments), *(f"task-{each}" for each in task.after))
        for at, task in enumerate(tasks)
    }
    options = {"dashboard_address": None, "silence_logs": logging.ERROR, "host": "127.0.0.1"}
    with Client(n_workers=SLOTS, threads_per_worker=1, **options) as client:  # type: ignore[no-untyped-call, unused-ignore]
        return timed(client.get, graph, list(graph))


def xargs(arguments: Sequence[str], count: int) -> float:
    # Given exactly one argument, `true` would load the locale to look for --help.
    command = ["xargs", "-P", str(SLOTS), "-n", "2", *arguments]
    return timed(
        subprocess.run, command, input=b"x y\n" * count, stdout=subprocess.DEVNULL, check=True
    )


def gnu_parallel(lines: str) -> float:
    return timed(subprocess.run, ["parallel", "-j", str(SLOTS)], input=lines.encode(), check=True)


def snakemake(rules: str) -> float:
    Path("Snakefile").write_text(rules)
    command = [PROGRAMS / "snakemake", "--cores", str(SLOTS), "--quiet", "all"]
    return timed(subprocess.run, command, check=True, capture_output=True)


async def _nothing(ctx: object, *args: object, **kwargs: object) -> None:
    pass


def arq(port: int, count: int, slots: int) -> float:
    """Its worker on jobs that do nothing, and that are queued before the clock starts."""
    from arq import Worker, create_pool
    from arq.connections import RedisSettings

    async def work() -> float:
        pool = await create_pool(RedisSettings(host="127.0.0.1", port=port))
        for _ in range(count):
            await pool.enqueue_job("_nothing")
        worker = Worker([_nothing], redis_pool=pool, burst=True, max_jobs=slots, poll_delay=0)
        began = time.perf_counter()
        await worker.main()
        assert worker.jobs_complete == count
        return time.perf_counter() - began

    return asyncio.run(work())
