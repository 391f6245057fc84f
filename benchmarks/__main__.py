"""Runs the benchmarks, and prints medians and ratios as Markdown."""

import argparse
import compileall
from pathlib import Path

import torc
from benchmarks import (  # noqa: F401
    api,
    broker,
    calls,
    claims,
    dashboard,
    dv_flow,
    edits,
    interfaces,
    makespan,
    reruns,
    scale,
    throughput,
    transfers,
)
from benchmarks.harness import BENCHMARKS, Bench, describe_machine


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    groups = sorted({name.partition(".")[0] for name in BENCHMARKS})
    parser.add_argument("names", nargs="*", help=f"any of {', '.join([*groups, *BENCHMARKS])}")
    parser.add_argument("--rounds", type=int, default=3, help="runs of each contender")
    parser.add_argument("--shrink", type=int, default=1, help="divide every size by this")
    options = parser.parse_args()
    if unknown := set(options.names) - {*groups, *BENCHMARKS}:
        parser.error(f"no benchmark is called {', '.join(sorted(unknown))}")

    # An installed package has its bytecode; a checkout may not.
    compileall.compile_dir(Path(torc.__file__).parent, quiet=1)
    print(describe_machine())
    bench = Bench(options.rounds, options.shrink)
    for name, benchmark in BENCHMARKS.items():
        if not options.names or {name, name.partition(".")[0]} & set(options.names):
            print(f"\n### {name}\n", flush=True)
            benchmark(bench)
    print(f"\n{len(bench.missed)} goals missed", *bench.missed, sep="\n- ")
    return bool(bench.missed)


if __name__ == "__main__":
    raise SystemExit(main())
