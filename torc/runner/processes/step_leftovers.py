"""Waits for the leftovers of an `srun` step, as a program on the node where the step runs.

Its arguments are the name and value of the variable that marks them, and the command's exit code.
"""

import sys
import time

import psutil

from torc.runner.processes.leftovers import Leftovers

_PAUSE_SECONDS = 0.2


def main(variable: str, value: str, code: str) -> None:
    """Return when the leftovers have ended, and name on stderr those that had to be killed."""

    def marked() -> list[int]:
        everything = psutil.process_iter(["environ"])
        return [p.pid for p in everything if (p.info["environ"] or {}).get(variable) == value]

    leftovers = Leftovers(marked, time.monotonic(), failed=code != "0")
    while not leftovers.have_ended(time.monotonic()):
        time.sleep(_PAUSE_SECONDS)
    if note := leftovers.note(except_files=()):
        print(f"torc: {note}", file=sys.stderr)


if __name__ == "__main__":
    main(*sys.argv[1:])
