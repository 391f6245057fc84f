"""Copies what a runner says to a file in its output folder."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from torc.model.attempts import Offer
from torc.schedulers.registry import current_allocation
from torc.util.text import printable


class _Appender(logging.Handler):
    """Opens the file for each line: lines are rare, and the folder may come and go."""

    def __init__(self, path: str) -> None:
        super().__init__()
        self._path = path
        self.setFormatter(logging.Formatter("%(asctime)s [%(process)d] %(levelname)s %(message)s"))

    def emit(self, record: logging.LogRecord) -> None:
        with suppress(OSError):
            os.makedirs(os.path.dirname(self._path), exist_ok=True)
            with open(self._path, "a", encoding="utf-8") as file:
                file.write(printable(self.format(record), multiline=True) + "\n")


def _name(offer: Offer, run_id: int) -> str:
    """Runners that get the same name share the file."""
    if offer.workflow_id is None:
        return f"job_runner_{offer.hostname}_daemon"
    if offer.allocation:
        current = current_allocation()
        node = current.node_index if current else 0
        place = f"sl{offer.allocation}_n{node}_pid{offer.pid}"
        return f"job_runner_{offer.kind}_wf{offer.workflow_id}_{place}"
    return f"job_runner_{offer.hostname}_wf{offer.workflow_id}_r{run_id}"


@contextmanager
def logging_for(offer: Offer, run_id: int) -> Iterator[None]:
    """Copy the runner's log messages to its file in the output folder, inside this block."""
    path = os.path.join(offer.output_dir, f"{_name(offer, run_id)}.log")
    handler, logger = _Appender(path), logging.getLogger("torc.runner")
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
