"""Checks that a job left its declared output files."""

import os
import time
from contextlib import suppress

from torc.files.mounts import is_on_network
from torc.model.attempts import Outcome
from torc.runner.jobs import attempt_result
from torc.runner.jobs.attempt import Attempt
from torc.runner.jobs.attempt_result import AttemptResult

LOCAL_TIMEOUT_SECONDS = 2
NETWORK_TIMEOUT_SECONDS = 30

_LOOK_AGAIN_SECONDS = 0.2


class OutputCheck:
    """The file step that fails a command which succeeded without leaving its outputs."""

    def before_start(self, attempt: Attempt) -> None:
        """Nothing is needed before the start."""

    def after_end(self, attempt: Attempt, result: AttemptResult) -> AttemptResult:
        """Wait a while for outputs that are missing, since another node may have written them."""
        if result.outcome is not Outcome.COMPLETED:
            return result
        paths = [os.path.join(attempt.workdir, path) for path in attempt.outputs]
        while absent := missing(paths):
            if time.monotonic() > attempt.ended + _timeout_seconds(absent[0]):
                return attempt_result.of_missing_outputs(absent)
            time.sleep(_LOOK_AGAIN_SECONDS)
        if attempt.leftovers:
            unfinished = attempt.leftovers.open_files
            if cut := [path for path in paths if os.path.realpath(path) in unfinished]:
                return attempt_result.of_outputs_cut_short(cut)
        return result


def missing(paths: list[str]) -> list[str]:
    """Return those of the paths that do not exist."""
    return [path for path in paths if not (os.path.exists(path) or _appears_when_listed(path))]


def _timeout_seconds(path: str) -> float:
    """How long a file that another node wrote may take to show here."""
    return NETWORK_TIMEOUT_SECONDS if is_on_network(path) else LOCAL_TIMEOUT_SECONDS


def _appears_when_listed(path: str) -> bool:
    """Look again after listing the folder, which makes an NFS client forget what was absent."""
    with suppress(OSError), os.scandir(os.path.dirname(path)) as entries:
        next(entries, None)
    return os.path.exists(path)
