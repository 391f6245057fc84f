"""Lets other threads and signal handlers get the loop's attention."""

from collections.abc import Callable
from signal import SIGINT


class Wakeup:
    """Holds the requests that have been made of the loop. Each request wakes it."""

    def __init__(self, wake: Callable[[], None]) -> None:
        self.wake = wake
        self.stop_requests = 0
        self.signal: int | None = None
        """The first signal that asked the runner to stop."""
        self.error: Exception | None = None
        """The first error that ended one of the runner's threads."""
        self.is_poll_due = True
        """Whether the broker may have something for this runner."""
        self._is_review_due = False

    @property
    def is_forced(self) -> bool:
        """Whether a person has pressed Ctrl-C again. Schedulers repeat signals as a routine."""
        return self.stop_requests > 1 and self.signal == SIGINT

    def request_poll(self) -> None:
        """Have the loop ask the broker for work now."""
        self.is_poll_due = True
        self.wake()

    def request_review(self) -> None:
        """Have the loop look at its attempts and at the requests to stop."""
        self._is_review_due = True
        self.wake()

    def take_review_request(self) -> bool:
        """Say whether a review was requested since the last call."""
        if not self._is_review_due:
            return False
        self._is_review_due = False
        return True

    def stop(self, signal: int | None = None) -> None:
        """Have the runner hand its jobs back and leave."""
        self.signal = self.signal or signal
        self.stop_requests += 1
        self.request_review()

    def crashed(self, error: Exception) -> None:
        """Stop the runner because one of its threads has died. It is not safe without them."""
        self.error = self.error or error
        self.stop()
