"""Counts an attempt's changes to its workflow twice: in the broker, and on its own machine.

A broker with the lower count has forgotten one, such as a spawn, and so runs the job again.
The local count is the size of a file, which the job's processes can raise without a lock.
"""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from torc.model.attempts import Claim
from torc.model.errors import Conflict
from torc.store.connection.broker import Broker, Refused
from torc.util.file_sizes import size_or_zero

COUNT_VARIABLE = "TORC_ATTEMPT_TALLY"


def count_path(folder: str, claim: Claim) -> str:
    """The path of an attempt's counter file.

    It names the workflow's origin too, because a job may also talk to other brokers.
    """
    return f"{folder}{os.sep}{claim.origin}.{claim.token}"


def take_count(path: str) -> int:
    """Read and remove the counter file of an attempt that has ended."""
    # Most attempts have none, and a failed `stat` costs an exception.
    if count := size_or_zero(path) if os.access(path, os.F_OK) else 0:
        with suppress(OSError):
            os.unlink(path)
    return count


def run_counted(
    broker: Broker, script: str, args: Mapping[str, Any], bulk: Sequence[bytes | str] = ()
) -> None:
    """Run a script that changes a workflow, and count it if the caller is one of its jobs."""
    path = broker.author.counter_file
    origin, _, token = os.path.basename(path).partition(".")
    attempt = {"origin": origin, "token": token, "count": size_or_zero(path)} if path else None
    try:
        count = broker.run(script, {**args, "attempt": attempt}, bulk)
    except Refused as refusal:
        if refusal.code == "undone":
            raise Conflict(
                "the broker has forgotten an earlier change by this job, which will be run again"
            ) from None
        raise
    if count:
        # A job in a container may not see the runner's folder.
        with suppress(OSError), open(os.open(path, os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
            file.seek(count - 1)
            file.write(b".")
