"""Reruns with nothing to do, and what digests cost a job with declared files."""

import subprocess
from functools import cache, partial
from pathlib import Path
from typing import Any

from benchmarks import peers
from benchmarks.harness import SLOTS, Bench, benchmark, scratch_folder, timed
from benchmarks.sandbox import PROGRAMS, Sandbox, sweep
from tests.released.installation import RELEASE
from tests.support import ROOT

_SNAKEFILE = """
rule all:
    input: expand("out/{{i}}", i=range(1, {count} + 1))
rule copy:
    input: "in/{{i}}"
    output: "out/{{i}}"
    shell: "cp {{input}} {{output}}"
"""


def _write_files(folder: Path, count: int) -> None:
    folder.mkdir()
    for number in range(1, count + 1):
        (folder / str(number)).write_text(f"{number}\n")


def _copies(sandbox: Sandbox, count: int) -> Path:
    """Write the inputs and the spec of jobs that each copy one small file."""
    _write_files(sandbox.folder / "in", count)
    (sandbox.folder / "out").mkdir()
    files: list[dict[str, Any]] = [
        {"name": side + "_{i}", "path": side + "/{i}", "parameters": {"i": f"1:{count}"}}
        for side in ("in", "out")
    ]
    job = sweep(count, "cp ${files.input.in_{i}} ${files.output.out_{i}}")
    return sandbox.spec([job], files=files)


def _snakemake_with_nothing_to_do(count: int) -> float:
    """Its outputs are written here. It then has no records of them to read, which favours it."""
    for side in ("in", "out"):
        _write_files(Path(side), count)
    return peers.snakemake(_SNAKEFILE.format(count=count))


@benchmark
def nothing_to_do(bench: Bench) -> None:
    for count in bench.sizes(50_000):
        with Sandbox() as sandbox:
            spec = _copies(sandbox, count)
            sandbox.torc("run", spec, "--num-cpus", SLOTS)
            sandbox.check_completed(count)
            seconds = bench.medians(
                {
                    "torc rerun SPEC": partial(timed, sandbox.torc, "rerun", spec),
                    "torc rerun ID": partial(timed, sandbox.torc, "rerun", 1),
                    "Snakemake": partial(peers.apart, _snakemake_with_nothing_to_do, count),
                }
            )
            if sandbox.store.workflows.get(1).run_id != 1:
                raise RuntimeError("a rerun found something to do")
        bench.show(f"a rerun of {count:,} jobs with nothing to do", "s", seconds)
        ratio = seconds["Snakemake"] / seconds["torc rerun SPEC"]
        bench.goal(f"nothing to do at {count:,}, Snakemake / torc", ratio, at_least=8)


@cache
def _release() -> Path:
    """Unpack the released commit, which took no digests."""
    folder, archive = (
        scratch_folder(),
        subprocess.check_output(["git", "archive", RELEASE], cwd=ROOT),
    )
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    subprocess.run([PROGRAMS / "python", "-m", "compileall", "-q", folder / "torc"], check=True)
    return folder


def _run_copies(count: int, source: Path) -> dict[str, float]:
    with Sandbox() as sandbox:
        sandbox.environment["PYTHONPATH"] = str(source)
        spec = _copies(sandbox, count)
        sandbox.torc("workflows", "new", "--name", "starts the server")
        empty = sandbox.redis_memory()
        seconds = timed(sandbox.torc, "run", spec, "--num-cpus", SLOTS)
        sandbox.check_completed(count)
        return {"rate": count / seconds, "bytes": (sandbox.redis_memory() - empty) / count}


@benchmark
def declared_files(bench: Bench) -> None:
    count = bench.size(10_000)
    sources = {"torc": ROOT, f"torc at {RELEASE}": _release()}
    found = bench.medians({name: partial(_run_copies, count, at) for name, at in sources.items()})
    rates, sizes = ({name: each[key] for name, each in found.items()} for key in ("rate", "bytes"))
    bench.show(f"{count:,} jobs with one small input and output", "jobs/s", rates)
    bench.show("one such job in Redis when finished, with its files", "bytes", sizes)
    now, released = rates.values()
    bench.goal("jobs with files, torc / the release", now / released, at_least=0.8)
