"""Works out when and how jobs are stopped as the runner's time runs out."""

import math
import signal
import time
from dataclasses import dataclass

from torc.model.workflow import ExecutionConfig

BRIEF_GRACE_SECONDS = 5


@dataclass(slots=True)
class Margins:
    """When a runner signals its jobs and when it kills them, on the monotonic clock."""

    signal_at: float
    kill_at: float


def margins(seconds_left: float | None, config: ExecutionConfig) -> Margins:
    """The margins of a runner that has so many seconds left. None means that it has no end."""
    if seconds_left is None:
        return Margins(math.inf, math.inf)
    length = max(seconds_left, 0)
    end = time.monotonic() + length
    headroom = config.sigkill_headroom_seconds
    both = config.margin_seconds
    # Margins that would eat most of a short limit shrink to a quarter of it.
    scale = length / 4 / both if both > length / 2 else 1
    return Margins(end - both * scale, end - headroom * scale)


def termination_signal(config: ExecutionConfig) -> int:
    """The number of the signal that asks a job to stop."""
    return int(getattr(signal, config.termination_signal, signal.SIGTERM))


def grace_seconds(config: ExecutionConfig) -> float:
    """The seconds from signal to kill, for a cancel or a timeout. Only a chosen lead is long."""
    chosen = config.sigterm_lead_seconds
    return BRIEF_GRACE_SECONDS if chosen is None else chosen
