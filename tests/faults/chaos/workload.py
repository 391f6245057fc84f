"""Random graphs of jobs that write their starts, signs of life and ends to one shared trace."""

import os
import random
from typing import NamedTuple

from torc.spec import spec_from_data

JOBS_PER_WORKFLOW = 300
JOBS_PER_BURST = 200
LIMIT, LIMIT_TOTAL = "licence", 2

_TRACE, _SCRIPT, _SILENCE = "trace", "job.sh", "silence"
# Builtins only, so that a job is one cheap process. Reading a pipe that nobody writes is a sleep.
_JOB = f"""
say() {{ echo "$1 $TORC_WORKFLOW_ID $TORC_JOB_NAME $TORC_RUN_ID $TORC_ATTEMPT_ID $$" >> {_TRACE}; }}
ticks=$1 failures=$2
((TORC_ATTEMPT_ID > 3)) && ticks=1  # So that no job is ever likely to lose five runners.
say start
for ((tick = 0; tick < ticks; tick++)); do read -t 0.05 <> {_SILENCE}; say tick; done
say end
((TORC_ATTEMPT_ID > failures))
"""


class Sign(NamedTuple):
    """A line of the trace. Appends are atomic, so the lines are in their true order."""

    kind: str
    workflow_id: int
    name: str
    run_id: int
    attempt_id: int
    pid: int


def prepare(folder):
    (folder / _SCRIPT).write_text(_JOB)
    (folder / _TRACE).touch()
    os.mkfifo(folder / _SILENCE)


def read_trace(folder):
    rows = map(str.split, (folder / _TRACE).read_text().splitlines())
    return [Sign(kind, int(workflow), name, *map(int, ids)) for kind, workflow, name, *ids in rows]


def command(ticks, failures=0):
    return f"exec bash {_SCRIPT} {ticks} {failures}"


def random_jobs(rng: random.Random, count=JOBS_PER_WORKFLOW):
    """Most are short. Some outlast a lease, fail once, need a licence or must never be requeued."""
    jobs = []
    for number in range(count):
        ticks = rng.choices([0, 2, 6, 70], [30, 50, 19, 1])[0]
        job = {
            "name": f"j{number}",
            "command": command(ticks, failures=int(rng.random() < 0.05)),
            "failure_handler": "again",
        }
        if number >= 30:
            width = 30 if rng.random() < 0.02 else rng.randrange(4)
            job["depends_on"] = [f"j{other}" for other in rng.sample(range(number), width)]
        if rng.random() < 0.05:
            job["on_runner_lost"] = "hold"
        if rng.random() < 0.05:
            job["limits"] = {LIMIT: 1}
        jobs.append(job)
    return jobs


def burst_of_jobs(rng: random.Random, count=JOBS_PER_BURST):
    """Jobs so short that they are claimed ahead. A few have a dependent, or turn out to be long."""
    jobs = []
    for number in range(count):
        ticks = 6 if rng.random() < 0.02 else 0
        job = {"name": f"j{number}", "command": command(ticks), "priority": 1}
        if number and rng.random() < 0.05:
            job["depends_on"] = [f"j{rng.randrange(number)}"]
        jobs.append(job)
    return jobs


def graph_of(jobs):
    rules = [{"exit_codes": [1], "max_retries": 1, "delay": "0.2s"}]
    handlers = [{"name": "again", "rules": rules}]
    return spec_from_data({"name": "chaos", "jobs": jobs, "failure_handlers": handlers}).graph
