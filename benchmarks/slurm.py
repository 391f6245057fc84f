"""Many short jobs on a Slurm cluster: torc's pilots against a plain job array.

    python -m benchmarks.slurm [--jobs 960] [--rounds 1] [--own-cluster]

By default it starts the private Slurm of the tests, which needs root and Slurm's packages.
"""

import argparse
import compileall
import json
import math
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from benchmarks.sandbox import PROGRAMS, sweep
from tests.cluster.schedulers import slurm_sandbox
from tests.support import ROOT

TORC = str(PROGRAMS / "torc")
JOB_SECONDS = 1


def run(*words: str, folder: Path) -> str:
    done = subprocess.run(words, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"{' '.join(words)} failed:\n{done.stderr}")
    return done.stdout


def through_torc(jobs: int, folder: Path) -> float:
    """From a cold start with default settings, until `torc watch` returns."""
    spec = {"name": "benchmark", "jobs": [sweep(jobs, f"sleep {JOB_SECONDS}")]}
    (folder / "spec.json").write_text(json.dumps(spec))
    os.environ["TORC_HOME"] = str(folder / "home")
    began = time.monotonic()
    try:
        run(TORC, "submit", "spec.json", folder=folder)
        ending = json.loads(run(TORC, "-f", "json", "watch", "1", folder=folder))
        seconds = time.monotonic() - began
    finally:
        run(TORC, "server", "stop", folder=folder)
    assert ending["jobs_by_status"]["completed"] == jobs
    return seconds


def through_array(jobs: int, folder: Path) -> float:
    """Timed by the last task's own file, since `sbatch --wait` looks only now and then."""
    command = f"--wrap=sleep {JOB_SECONDS}; : > done.$SLURM_ARRAY_TASK_ID"
    began = time.time()
    run("sbatch", "--wait", f"--array=1-{jobs}", command, folder=folder)
    ends = [path.stat().st_mtime for path in folder.glob("done.*")]
    assert len(ends) == jobs
    return max(ends) - began


def default_partition_cpus() -> int:
    rows = map(str.split, run("sinfo", "-h", "-o", "%P %C", folder=Path()).splitlines())
    return sum(int(cpus.split("/")[-1]) for name, cpus in rows if name.endswith("*"))


def compare(jobs: int, rounds: int, parent: str | None) -> None:
    times: dict[str, list[float]] = {"torc": [], "job array": []}
    for _ in range(rounds):
        for name, measure in (("torc", through_torc), ("job array", through_array)):
            with tempfile.TemporaryDirectory(dir=parent) as folder:
                times[name].append(measure(jobs, Path(folder)))
    cpus = default_partition_cpus()
    ideal = math.ceil(jobs / cpus) * JOB_SECONDS
    medians = {name: statistics.median(seconds) for name, seconds in times.items()}
    print(f"{jobs} jobs of {JOB_SECONDS} s on {cpus} CPUs; the ideal is {ideal} s")
    for name, seconds in medians.items():
        print(f"{name:10} {seconds:7.1f} s  {seconds / ideal:5.2f} x ideal")
    print(f"torc takes {medians['torc'] / medians['job array']:.2f} of the array's time")


def main() -> None:
    parser = argparse.ArgumentParser(description="Time short jobs on Slurm, with and without torc.")
    parser.add_argument("--jobs", type=int, default=960)
    parser.add_argument("--rounds", type=int, default=1)
    parser.add_argument(
        "--own-cluster", action="store_true", help="use the Slurm that sbatch reaches from here"
    )
    options = parser.parse_args()
    for name in [name for name in os.environ if name.startswith("TORC_")]:
        del os.environ[name]
    compileall.compile_dir(ROOT / "torc", quiet=1)  # As an installation does.
    if options.own_cluster:
        # Real compute nodes see the working directory, but not this host's temporary folder.
        compare(options.jobs, options.rounds, os.getcwd())
        return
    with slurm_sandbox() as variables:
        os.environ.update(variables, TORC_LISTEN="127.0.0.1")
        compare(options.jobs, options.rounds, None)


if __name__ == "__main__":
    main()
