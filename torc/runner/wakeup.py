"""How other threads and signal handlers get the loop's attention."""

from collections.abc import Callable
from signal import SIGINT


class Wakeup:
    """Each call sets a flag and wakes the loop, which does the rest."""

    def __init__(self, wake: Callable[[], None]) -> None:
        self.wake = wake
        self.rung = False
        """Whether there is more to it than `news`."""
        self.news = True
        """The broker may have something for this runner."""
        self.stops = 0
        self.signal: int | None = None
        self.error: Exception | None = None

    @property
    def by_keyboard(self) -> bool:
        """Only a person repeats a signal to insist. Schedulers repeat theirs as a routine."""
        return self.signal == SIGINT

    def broker_has_news(self) -> None:
        self.news = True
        self.wake()

    def ring(self) -> None:
        self.rung = True
        self.wake()

    def stop(self, signal: int | None = None) -> None:
        self.signal = self.signal or signal
        self.stops += 1
        self.ring()

    def crashed(self, error: Exception) -> None:
        """A runner without one of its threads is not safe, so it hands its jobs back."""
        self.error = self.error or error
        self.stop()
