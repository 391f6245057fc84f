"""Keeps the state of a runner's loop, and decides what the runner may do in each. It does no I/O.

SERVING <-> BENCHED                 a fault of the host comes and goes
    |          |
    +----------+--> FINISHING --> CLOSING     drained, idle, or its workflow is over
    |          |        |            |
    +----------+--> STOPPING ---> ABORTING    a signal, or its end time
"""

import math
from enum import Enum, auto

from torc.runner.options import Reason

_HURRIED_OUTAGE_SECONDS = 3


class State(Enum):
    """What a runner is doing."""

    SERVING = auto()
    """It claims jobs and starts them."""
    BENCHED = auto()
    """It claims nothing, because a fault of its host would fail any job."""
    FINISHING = auto()
    """It claims nothing, and leaves once the jobs that it has have ended."""
    STOPPING = auto()
    """It starts nothing, and stops the jobs that are running."""
    CLOSING = auto()
    """It has no jobs left, and waits for its last actions."""
    ABORTING = auto()
    """It has no jobs left, and runs only the `on_worker_complete` actions."""


_STAYING = (State.SERVING, State.BENCHED)
_HURRIED = (State.STOPPING, State.ABORTING)
_CLOSED = (State.CLOSING, State.ABORTING)


class Lifecycle:
    """The state of one runner. Each method that changes it is named for the event."""

    def __init__(self, outage_timeout: float = math.inf) -> None:
        """`outage_timeout` is how many seconds a runner without jobs waits for the broker."""
        self.state = State.SERVING
        self.reason: Reason | None = None
        """Why the runner is leaving. None while it stays."""
        self.fault: str | None = None
        self._outage_timeout = outage_timeout
        self._hurried_at = math.inf

    @property
    def may_claim(self) -> bool:
        """Whether it asks the broker for more jobs."""
        return self.state is State.SERVING

    @property
    def is_hurried(self) -> bool:
        """Whether it hands back even the jobs that it has already claimed."""
        return self.state in _HURRIED

    def has_hurried_for(self, seconds: float, now: float) -> bool:
        """Whether it has been in a hurry for so long."""
        return now - self._hurried_at >= seconds

    def set_fault(self, fault: str | None) -> None:
        """Note what is wrong with the host now, if anything."""
        self.fault = fault
        if self.state in _STAYING:
            self.state = State.BENCHED if fault else State.SERVING

    def finish(self, reason: Reason) -> None:
        """Leave once the running jobs have ended. An earlier reason to leave stands."""
        if self.state in _STAYING:
            self.state, self.reason = State.FINISHING, reason

    def hurry(self, reason: Reason, now: float) -> bool:
        """Leave without waiting for jobs. Returns whether that cuts the last actions short."""
        cuts_actions = self.state is State.CLOSING
        self.state = State.ABORTING if self.state in _CLOSED else State.STOPPING
        self.reason, self._hurried_at = reason, min(self._hurried_at, now)
        return cuts_actions

    def close(self) -> bool:
        """Note that a runner which is leaving has no jobs left. Returns whether that is new."""
        if self.state not in (State.FINISHING, State.STOPPING):
            return False
        self.state = State.ABORTING if self.is_hurried else State.CLOSING
        return True

    def gives_up(self, outage_since: float, now: float) -> bool:
        """Decide whether a runner without jobs leaves although the broker is out of reach."""
        if now - max(outage_since, self._hurried_at) > _HURRIED_OUTAGE_SECONDS:
            return True
        if now - outage_since > self._outage_timeout:
            self.state, self.reason = State.ABORTING, "broker_lost"
            return True
        return False
