"""The HTTP API of `torc serve`, from clients on the same machine."""

import asyncio
import json
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from http.client import HTTPConnection
from typing import NamedTuple

from benchmarks import players
from benchmarks.harness import Bench, benchmark, timed
from benchmarks.sandbox import Sandbox
from tests.support import wait_until
from torc.model.http_servers import API_PATH
from torc.model.resources import Capacity
from torc.services.access.users import add_user

_CLIENTS = 100
_SECONDS = 3


class Server(NamedTuple):
    port: int
    prefix: str
    """What precedes each path, with the token."""


@contextmanager
def _serving(sandbox: Sandbox) -> Iterator[Server]:
    token = add_user(sandbox.store, "benchmark", "admin")[1]
    with sandbox.start("serve", "--port", 0) as process:
        try:
            port = wait_until(lambda: re.search(r":(\d+)/", sandbox.messages.read_text()))[1]
            yield Server(int(port), f"/t/{token}{API_PATH}")
        finally:
            process.terminate()


async def _rate(server: Server, request: str, body: str = "") -> float:
    """Bare sockets, since an HTTP library would take more of the machine than the server does."""
    verb, path = request.split()
    head = f"{verb} {server.prefix}{path} HTTP/1.1\r\nHost: torc\r\nContent-Length: {len(body)}"

    async def client() -> int:
        reader, writer = await asyncio.open_connection("127.0.0.1", server.port)
        answered = 0
        while time.perf_counter() < began + _SECONDS:
            writer.write(f"{head}\r\n\r\n{body}".encode())
            headers = await reader.readuntil(b"\r\n\r\n")
            length = re.match(rb"HTTP/1.1 200 .*content-length: (\d+)", headers, re.DOTALL)
            assert length, headers
            await reader.readexactly(int(length[1]))
            answered += 1
        writer.close()
        return answered

    began = time.perf_counter()
    counts = await asyncio.gather(*(client() for _ in range(_CLIENTS)))
    return sum(counts) / (time.perf_counter() - began)


@benchmark
def requests(bench: Bench) -> None:
    with Sandbox() as sandbox, _serving(sandbox) as server:
        players.create(sandbox.store, players.plain(100))

        def rate(request: str, body: str = "") -> float:
            return asyncio.run(_rate(server, request, body))

        reads = ("/ping", "/workflows/1/is_complete", "/workflows/1", "/jobs/1")
        contenders = {f"GET {path}": partial(rate, f"GET {path}") for path in reads}
        event = json.dumps({"workflow_id": 1, "timestamp": 0, "data": {}})
        contenders["POST /events"] = partial(rate, "POST /events", event)
        rates = bench.medians(contenders)
    bench.show(f"{_CLIENTS} clients at once", "requests/s", rates)
    for request, value in rates.items():
        bench.goal(f"{request}, requests/s", value, at_least=1000)


@benchmark
def pages(bench: Bench) -> None:
    """Each workflow holds the same 50 items a page. Half of its jobs end before the second look."""
    sizes = 100, bench.size(1_000_000)
    with Sandbox() as sandbox, _serving(sandbox) as server:
        store = sandbox.store
        ids = {size: players.create(store, players.plain(size)) for size in sizes}

        def compare(name: str, path: str) -> None:
            connection = HTTPConnection("127.0.0.1", server.port)

            def get(size: int) -> None:
                fields = {"w": ids[size], "last": size - 50, "half": size // 2 - 50}
                own = path.format(**fields, job=store.jobs.ids(ids[size])[size - 1])
                connection.request("GET", server.prefix + own)
                response = connection.getresponse()
                assert response.status == 200 and json.load(response).get("count", 50) == 50

            seconds = bench.medians({size: partial(timed, get, size) for size in sizes}, repeat=5)
            bench.show(name, "ms", {size: 1000 * each for size, each in seconds.items()})
            bench.goal(f"{name}, growth", seconds[sizes[1]] / seconds[sizes[0]], at_most=2)

        jobs, results = "/jobs?workflow_id={w}&limit=50", "/results?workflow_id={w}&limit=50"
        runners = {}
        for size in sizes:
            runners[size] = runner = players.Player(store, ids[size], Capacity(min(size // 2, 250)))
            ended = 0
            while ended < size // 2:
                ended += runner.turn()
        compare("one job", "/jobs/{job}")
        compare("status", "/workflows/{w}/status")
        compare("first jobs", jobs)
        compare("last jobs, with relationships", jobs + "&offset={last}&include_relationships=true")
        compare("last completed jobs, halfway", jobs + "&status=completed&offset={half}")
        compare("first results, halfway", results)
        for runner in runners.values():
            runner.finish_all()
        compare("last results", results + "&offset={last}")
        compare("newest events", "/events?workflow_id={w}&limit=50&reverse_sort=true")
