"""How close `dfm run --runner torc` comes to the ideal time, from its start to its exit."""

import json
import math
import subprocess
from functools import partial

from benchmarks.harness import Bench, benchmark, timed
from benchmarks.sandbox import PROGRAMS, Sandbox

SLOTS = 8
_BODIES = {
    "shell": {"run": "sleep 1"},
    "Python": {
        "shell": "pytask",
        "run": "status = await ctxt.exec(['sleep', '1'])\nassert not status",
    },
}


def _run(count: int, body: dict[str, str]) -> float:
    matrix = {"matrix": {"seed": list(range(count))}}
    task = {"root": "all", "strategy": matrix, "body": [{"name": "sleep"} | body]}
    with Sandbox() as sandbox:
        flow = {"package": {"name": "benchmark", "tasks": [task]}}
        (sandbox.folder / "flow.yaml").write_text(json.dumps(flow))
        seconds = timed(
            subprocess.run,
            [PROGRAMS / "dfm", "run", "--runner", "torc", "-j", str(SLOTS), "all"],
            cwd=sandbox.folder,
            env=sandbox.environment,
            capture_output=True,
            check=True,
        )
        sandbox.check_completed(count)
    return seconds


@benchmark
def tasks(bench: Bench) -> None:
    """The time includes the start of the embedded server."""
    count = bench.size(200)
    ideal = math.ceil(count / SLOTS)
    times = bench.medians({kind: partial(_run, count, body) for kind, body in _BODIES.items()})
    bench.show(f"{count} tasks of one second on {SLOTS} slots", "s", times | {"ideal": ideal})
    for kind in _BODIES:
        bench.goal(f"{kind} tasks, torc / ideal", times[kind] / ideal, at_most=1.15)
