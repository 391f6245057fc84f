"""Defines the command `torc run-postprocess`."""

from torc.cli.commands._mapped import OwnJobId, run_step
from torc.compat.mapping import run_postprocess


def command(job_id: OwnJobId) -> None:
    """Call the Python function that gathers the results of `map_function_to_jobs`.

    Example:
        pytorc run-postprocess
    """
    run_step(run_postprocess, job_id)
