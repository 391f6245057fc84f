"""python -m tests.faults.chaos --faults 200 --seed 1"""

import argparse
import os
import shutil
import sys
import tempfile
import time
from pathlib import Path

from tests.faults.chaos.run import run_chaos


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.faults.chaos")
    parser.add_argument("--faults", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    folder = Path(tempfile.mkdtemp(prefix="torc-chaos-"))
    os.environ.update(TORC_HOME=str(folder / "home"), XDG_CONFIG_HOME=str(folder / "config"))
    print(f"Logs and the trace are in {folder}, which is kept if the audit fails", flush=True)

    began = time.monotonic()
    outcome = run_chaos(folder, options.faults, options.seed)
    print(f"{outcome.faults.total()} faults in {time.monotonic() - began:.0f} s")
    print(f"{outcome.faults_on_claims_ahead} of them struck while jobs were claimed ahead")
    print(f"{outcome.jobs} jobs, started {outcome.starts} times, and {outcome.calls} calls")
    for name, count in [*sorted(outcome.faults.items()), *outcome.results.most_common()]:
        print(f"  {name:20}{count:6}")
    print(f"{len(outcome.violations)} violations", *outcome.violations, sep="\n")
    if outcome.violations:
        sys.exit(1)
    shutil.rmtree(folder)


main()
