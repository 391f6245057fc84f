"""A program that times function calls on one tool, and prints its figures as JSON.

Its arguments are the tool, the work and the number of calls. The tool's start-up is not timed.
"""

import json
import logging
import sys
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from statistics import median
from typing import Any, NamedTuple

SLOTS = 2
_WINDOW = 10_000
"""How many futures a long run holds at a time."""


def add_one(number: int) -> int:
    return number + 1


class Tool(NamedTuple):
    submit: Callable[[int], Any]
    results: Callable[[list[Any]], list[int]]


def _results(futures: list[Any]) -> list[int]:
    return [future.result() for future in futures]


@contextmanager
def torc() -> Iterator[Tool]:
    from torc import Executor

    with Executor(SLOTS) as executor:
        yield Tool(lambda number: executor.submit(add_one, number), _results)


@contextmanager
def library() -> Iterator[Tool]:
    from concurrent.futures import ProcessPoolExecutor

    with ProcessPoolExecutor(SLOTS) as executor:
        yield Tool(lambda number: executor.submit(add_one, number), _results)


@contextmanager
def dask() -> Iterator[Tool]:
    from distributed import Client

    options = {"dashboard_address": None, "silence_logs": logging.ERROR, "host": "127.0.0.1"}
    with Client(n_workers=SLOTS, threads_per_worker=1, **options) as client:  # type: ignore[no-untyped-call, unused-ignore]
        yield Tool(lambda number: client.submit(add_one, number, pure=False), client.gather)


@contextmanager
def ray() -> Iterator[Tool]:
    import ray

    with ray.init(num_cpus=SLOTS, include_dashboard=False, logging_level=logging.ERROR):
        yield Tool(ray.remote(add_one).remote, ray.get)


def burst(tool: Tool, count: int) -> dict[str, float]:
    """Submit all the calls one by one, and then collect them."""
    began = time.perf_counter()
    results = tool.results([tool.submit(number) for number in range(count)])
    seconds = time.perf_counter() - began
    assert results == list(range(1, count + 1))
    return {"rate": count / seconds}


def single(tool: Tool, count: int) -> dict[str, float]:
    """Submit each call when the one before has returned."""
    seconds = []
    for number in range(count):
        began = time.perf_counter()
        assert tool.results([tool.submit(number)]) == [number + 1]
        seconds.append(time.perf_counter() - began)
    return {"ms": median(seconds) * 1000}


def stream(tool: Tool, count: int) -> dict[str, float]:
    """Keep calls coming, and drop each result when it has been read."""
    import psutil

    futures: deque[Any] = deque()
    began, total = time.perf_counter(), 0
    for number in range(count):
        futures.append(tool.submit(number))
        if len(futures) > _WINDOW:
            total += futures.popleft().result()
    while futures:
        total += futures.popleft().result()
    seconds = time.perf_counter() - began
    assert total == count * (count + 1) // 2
    time.sleep(1)  # The last results are dropped in the background.
    return {"us": seconds / count * 1e6, "client": psutil.Process().memory_info().rss / 1e6}


def main(tool_name: str, work: str, count: str) -> None:
    with globals()[tool_name]() as tool:
        for _ in range(10):  # Until every worker has started.
            burst(tool, 20)
            time.sleep(0.05)
        print(json.dumps(globals()[work](tool, int(count))))


if __name__ == "__main__":
    main(*sys.argv[1:])
