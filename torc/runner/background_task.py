"""Side tasks: each is a function that a thread of its own calls again and again."""

import logging
import threading
from collections.abc import Callable

from torc.model.errors import BrokerError, BrokerUnavailable

log = logging.getLogger(__name__)

RETRY_SECONDS = 0.5


class BackgroundTask:
    def __init__(
        self,
        step: Callable[[], float | None],
        crashed: Callable[[Exception], None],
        finish: Callable[[], None] = lambda: None,
    ) -> None:
        """`step` does one pass and returns the seconds until the next, or None to await a kick."""
        self._step = step
        self._crashed = crashed
        self._finish = finish
        self._kicked = threading.Event()
        self._ended = False
        self._thread = threading.Thread(target=self._repeat, name=step.__qualname__, daemon=True)

    def start(self) -> None:
        self._thread.start()

    def kick(self) -> None:
        self._kicked.set()

    def end(self, wait_seconds: float = 0) -> None:
        self._ended = True
        self._kicked.set()
        if wait_seconds:
            self._thread.join(wait_seconds)

    def _repeat(self) -> None:
        last_refusal = ""
        while not self._ended:
            try:
                pause = self._step()
            except BrokerError as error:
                # An outage is the reporter's to announce. A refusal may never pass by itself.
                if not isinstance(error, BrokerUnavailable) and str(error) != last_refusal:
                    last_refusal = str(error)
                    log.warning("The broker refused a call, which will be tried again: %s", error)
                pause = RETRY_SECONDS
            except Exception as error:
                if not self._ended:
                    self._crashed(error)
                break
            if self._kicked.wait(pause):
                self._kicked.clear()
        self._finish()
