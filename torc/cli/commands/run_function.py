"""Defines the command `torc run-function`."""

from torc.cli.commands._mapped import OwnJobId, run_step
from torc.compat.mapping import run_function


def command(job_id: OwnJobId) -> None:
    """Call a job's Python function. It is the command of the jobs of `map_function_to_jobs`.

    Example:
        pytorc run-function
    """
    run_step(run_function, job_id)
