"""Reads who is calling from this process's environment and working directory."""

import os

from torc.model.errors import InvalidInput
from torc.services.caller import Caller, CallingAttempt


def local_caller() -> Caller:
    """Return this process as a caller, as it is now."""
    try:
        folder = os.getcwd()
    except FileNotFoundError:
        raise InvalidInput("the working directory has been deleted") from None
    return Caller(current_user(), folder, current_attempt())


def current_user() -> str:
    """Return the name under which this process's workflows are listed."""
    # Before getpass, which would prefer LOGNAME.
    for variable in ("TORC_USERNAME", "USER", "USERNAME"):
        if name := os.environ.get(variable):
            return name
    import getpass

    try:
        return getpass.getuser()
    except (KeyError, OSError, ImportError):  # A container's user may have no name.
        return "unknown"


def current_attempt() -> CallingAttempt | None:
    """Return the attempt that this process belongs to, if it was started by a job."""
    ids = [os.environ.get(f"TORC_{name}_ID", "") for name in ("JOB", "RUN", "ATTEMPT")]
    if not all(each.isdecimal() for each in ids):
        return None
    job_id, run_id, attempt_id = map(int, ids)
    return CallingAttempt(job_id, run_id, attempt_id, os.environ.get("TORC_ATTEMPT_TALLY", ""))
