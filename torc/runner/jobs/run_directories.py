"""Makes the run directory of a task, and checks that no other workflow has used it meanwhile."""

import os
from contextlib import suppress
from pathlib import Path

from torc.runner.jobs.attempt import Attempt
from torc.util.replacing import replacement

_NEWEST_USER = ".torc-workflow"
"""Lies beside the run directories, and holds when their newest workflow was created."""
_DATAFLOW = ".torc-dataflow"
_DATAFLOW_VARIABLES = ("DFM_ENV", "DFM_PATH", "DFM_OUTPUT", "DFM_MARKERS", "DFM_MEMENTO_OUT")


def enter(attempt: Attempt) -> dict[str, str]:
    """Make the directory, and return the variables that catch what a script passes to DV Flow.

    Raises ValueError if a newer workflow has used the directories, whose files are then its own.
    """
    rundir, created_at = Path(attempt.workdir), attempt.workflow.created_at
    os.makedirs(rundir, exist_ok=True)
    if (newest := _newest_user(rundir)) > created_at:
        raise ValueError(_taken_over(rundir))
    if newest < created_at:
        with replacement(rundir.parent / _NEWEST_USER, 0o666, durable=False) as file:
            file.write(repr(created_at).encode())
    (rundir / _DATAFLOW).unlink(missing_ok=True)
    return dict.fromkeys(_DATAFLOW_VARIABLES, str(rundir / _DATAFLOW))


def fault(attempt: Attempt) -> str | None:
    """Why a task that exited with 0 has not done what its author meant, if it has not."""
    rundir = Path(attempt.workdir)
    if _newest_user(rundir) > attempt.workflow.created_at:
        return _taken_over(rundir)
    if (rundir / _DATAFLOW).exists():
        return "it wrote to $DFM_ENV or its like, which only `dfm run --runner torc` passes on"
    return None


def _newest_user(rundir: Path) -> float:
    with suppress(OSError, ValueError):
        return float((rundir.parent / _NEWEST_USER).read_text())
    return 0


def _taken_over(rundir: Path) -> str:
    return f"a newer workflow has used {rundir.parent}; run the task file anew"
