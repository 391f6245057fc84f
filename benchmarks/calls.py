"""Calls of a Python function that adds one, on two slots, submitted one by one."""

import json
import subprocess
import sys
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path

from benchmarks.harness import Bench, benchmark, scratch_folder
from benchmarks.sandbox import Sandbox

_PROGRAM = [sys.executable, "-P", str(Path(__file__).with_name("callers.py"))]
_LOOPBACK_UP = (
    "import fcntl, os, socket, struct, sys;"
    "fcntl.ioctl(socket.socket(), 0x8914, struct.pack('16sh22x', b'lo', 0x49));"  # SIOCSIFFLAGS
    "os.execv(sys.argv[1], sys.argv[1:])"
)
_NO_NETWORK = ["unshare", "-n", sys.executable, "-c", _LOOPBACK_UP]
"""Ray probes outside addresses when it starts, so it gets a network that leads nowhere."""


def _figures(command: list[str], folder: Path, env: dict[str, str] | None) -> dict[str, float]:
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{command[-3:]}: {done.stderr[-2000:]}")
    figures: dict[str, float] = json.loads(done.stdout.splitlines()[-1])
    return figures


def _torc(work: str, count: int) -> dict[str, float]:
    with Sandbox() as sandbox:
        empty = sandbox.redis_memory()
        figures = _figures(
            [*_PROGRAM, "torc", work, str(count)], sandbox.folder, sandbox.environment
        )
        return figures | {"broker": (sandbox.redis_memory() - empty) / 1e6}


def _peer(name: str, work: str, count: int) -> dict[str, float]:
    prefix = _NO_NETWORK if name == "ray" else []
    return _figures([*prefix, *_PROGRAM, name, work, str(count)], scratch_folder(), None)


@cache
def _can_run_ray() -> bool:
    try:
        is_isolated = not subprocess.run(
            [*_NO_NETWORK, "/bin/true"], capture_output=True
        ).returncode
    except OSError:
        is_isolated = False
    if not (is_isolated and find_spec("ray")):
        print("- Ray is skipped: it must be installed, and needs the right to run `unshare -n`")
    return is_isolated and find_spec("ray") is not None


def _compare(bench: Bench, work: str, count: int, figure: str) -> dict[str, float]:
    peers = {"Dask": "dask", "ProcessPoolExecutor": "library"}
    peers |= {"Ray": "ray"} if _can_run_ray() else {}
    contenders = {"torc": partial(_torc, work, count)}
    contenders |= {title: partial(_peer, name, work, count) for title, name in peers.items()}
    return {name: figures[figure] for name, figures in bench.medians(contenders).items()}


@benchmark
def many(bench: Bench) -> None:
    count = bench.size(10_000)
    rates = _compare(bench, "burst", count, "rate")
    bench.show(f"{count:,} calls", "calls/s", rates)
    bench.goal("calls, torc / Dask", rates["torc"] / rates["Dask"], at_least=8)
    if "Ray" in rates:
        bench.goal("calls, torc / Ray", rates["torc"] / rates["Ray"], at_least=2)


@benchmark
def one(bench: Bench) -> None:
    times = _compare(bench, "single", bench.size(1000), "ms")
    bench.show("One call, from submit to result", "ms", times)
    bench.goal("one call, torc's time / Dask's", times["torc"] / times["Dask"], at_most=0.25)


@benchmark
def million(bench: Bench) -> None:
    few, most = bench.size(10_000), bench.size(1_000_000)
    runs = bench.medians({count: partial(_torc, "stream", count) for count in (few, most)})
    bench.show("Calls whose results are dropped", "µs per call", {n: runs[n]["us"] for n in runs})
    bench.goal("calls, growth of their cost", runs[most]["us"] / runs[few]["us"], at_most=1.5)
    for place in ("client", "broker"):
        bench.show(f"Memory of the {place} afterwards", "MB", {n: runs[n][place] for n in runs})
        kept = (runs[most][place] - runs[few][place]) * 1e6 / (most - few)
        bench.goal(f"bytes that a dropped call leaves in the {place}", kept, at_most=20)
