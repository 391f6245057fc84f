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
from benchmarks.harness import Bench, benchmark
from benchmarks.sandbox import Sandbox
from tests.support import wait_until
from torc.model.graph import JobDetails, JobGraph
from torc.model.http_servers import API_PATH
from torc.model.resources import Capacity
from torc.model.workflow import File, UserData, WorkflowSettings
from torc.services.access.users import add_user
from torc.store import Store

_CLIENTS = 100
_SECONDS = 3


class Server(NamedTuple):
    pid: int
    port: int
    prefix: str
    """What precedes each path, with the token."""


@contextmanager
def _serving(sandbox: Sandbox) -> Iterator[Server]:
    token = add_user(sandbox.store, "benchmark", "admin")[1]
    with sandbox.start("serve", "--port", 0) as process:
        try:
            port = wait_until(lambda: re.search(r":(\d+)/", sandbox.messages.read_text()))[1]
            yield Server(process.pid, int(port), f"/t/{token}{API_PATH}")
        finally:
            process.terminate()


def _cpu_seconds(sandbox: Sandbox, server: Server) -> float:
    """What the server and the broker have used together, which other load changes little."""
    own_clock = ~server.pid << 3 | 2  # As clock_getcpuclockid(3) numbers it on Linux.
    return time.clock_gettime(own_clock) + sandbox.redis_cpu_seconds()


async def _answers(server: Server, request: str, body: str = "") -> int:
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
    return sum(await asyncio.gather(*(client() for _ in range(_CLIENTS))))


@benchmark
def requests(bench: Bench) -> None:
    with Sandbox() as sandbox, _serving(sandbox) as server:
        players.create(sandbox.store, players.plain(100))

        def rate(request: str, body: str = "") -> dict[str, float]:
            began, used = time.perf_counter(), _cpu_seconds(sandbox, server)
            count = asyncio.run(_answers(server, request, body))
            seconds, used = time.perf_counter() - began, _cpu_seconds(sandbox, server) - used
            return {"requests/s": count / seconds, "CPU µs a request": 1e6 * used / count}

        reads = ("/ping", "/workflows/1/is_complete", "/workflows/1", "/jobs/1")
        contenders = {f"GET {path}": partial(rate, f"GET {path}") for path in reads}
        event = json.dumps({"workflow_id": 1, "timestamp": 0, "data": {}})
        contenders["POST /events"] = partial(rate, "POST /events", event)
        found = bench.medians(contenders)
    for request, figures in found.items():
        bench.show(request, f"{_CLIENTS} clients at once", figures)
        bench.goal(f"{request}, requests/s", figures["requests/s"], at_least=1000)


def _pairs(store: Store, size: int) -> int:
    """Each job of the first half writes a file and user data, which one of the second reads."""
    graph, half = JobGraph(WorkflowSettings("benchmark")), size // 2
    for at in range(half):
        graph.files.append(File(f"file_{at}", f"out/{at}"))
        graph.user_data.append(UserData(f"data_{at}"))
        details = JobDetails(output_files=(at,), output_user_data=(at,))
        graph.jobs.add(f"make_{at}", "/bin/true", priority=1, details=details)
    for at in range(half):
        details = JobDetails(input_files=(at,), input_user_data=(at,))
        graph.jobs.add(f"use_{at}", "/bin/true", details=details, dependencies=(at,))
    return store.workflows.create(graph)


_JOBS, _RESULTS = "/jobs?workflow_id={w}", "/results?workflow_id={w}"
_PAGES = (
    "/jobs/{job}?",
    "/workflows/{w}/status?",
    _JOBS,
    _JOBS + "&offset={half}&include_relationships=true",
    _JOBS + "&status=completed&reverse_sort=true",
    _JOBS + "&name=use",
    _JOBS + "&name=make&status=completed",
    _JOBS + "&sort_by=name",
    _JOBS + "&sort_by=status",
    _JOBS + "&origin_is_set=false",
    _RESULTS,
    _RESULTS + "&reverse_sort=true",
    _RESULTS + "&return_code=0&all_runs=true",
    _RESULTS + "&sort_by=exec_time_minutes",
    "/events?workflow_id={w}&reverse_sort=true",
    "/events?workflow_id={w}&category=job&sort_by=id",
    "/files?workflow_id={w}",
    "/files?workflow_id={w}&is_output=true&sort_by=path",
    "/user_data?workflow_id={w}",
    "/workflows/{w}/job_dependencies?",
    "/workflows/{w}/job_dependencies?sort_by=job_name",
    "/workflows/{w}/job_file_relationships?",
    "/workflows/{w}/job_user_data_relationships?sort_by=consumer_job_name",
)


@benchmark
def pages(bench: Bench) -> None:
    """Pages of 50 with half of the jobs ended: the first, a later one, and after a change."""
    sizes = 100, bench.size(1_000_000)
    with Sandbox() as sandbox, _serving(sandbox) as server:
        store = sandbox.store
        ids, runners = {size: _pairs(store, size) for size in sizes}, {}
        for size in sizes:
            runners[size] = players.Player(store, ids[size], Capacity(min(size // 2, 250)))
            ended = 0
            while ended < size // 2:
                ended += runners[size].turn()
        store.maintain()
        connection = HTTPConnection("127.0.0.1", server.port)

        def milliseconds(path: str, size: int) -> float:
            own = path.format(w=ids[size], half=size // 2, job=store.jobs.ids(ids[size])[size - 1])
            used = _cpu_seconds(sandbox, server)
            connection.request("GET", f"{server.prefix}{own}&limit=50")
            response = connection.getresponse()
            assert response.status == 200 and json.load(response).get("count", 50) == 50, path
            return 1000 * (_cpu_seconds(sandbox, server) - used)

        for path in _PAGES:
            milliseconds(path, sizes[0])  # The server loads what it needs on first use.
            first = milliseconds(path, sizes[1])
            later = bench.medians({size: partial(milliseconds, path, size) for size in sizes}, 5)
            runners[sizes[1]].turn(1)
            more = {
                "the first page": first,
                "once another job has ended": milliseconds(path, sizes[1]),
            }
            bench.show(path, "CPU ms", {**later, **more})
            bench.goal("a later page, growth", later[sizes[1]] / later[sizes[0]], at_most=2)
            bench.goal("the first page, growth", first / later[sizes[0]], at_most=2)
