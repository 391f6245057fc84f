"""Calls a function again and again on a thread of its own."""

import logging
import threading
from collections.abc import Callable

from torc.model.errors import BrokerError, BrokerUnavailable

log = logging.getLogger(__name__)

RETRY_SECONDS = 0.5


class BackgroundTask:
    """A repeated step that rides out broker errors, and reports any other as a crash."""

    def __init__(
        self,
        step: Callable[[], float | None],
        crashed: Callable[[Exception], None],
        finish: Callable[[], None] = lambda: None,
    ) -> None:
        """`step` returns the seconds until its next call, or None to wait for `run_soon`."""
        self._step = step
        self._crashed = crashed
        self._finish = finish
        self._woken = threading.Event()
        self._ended = False
        self._thread = threading.Thread(target=self._repeat, name=step.__qualname__, daemon=True)

    def start(self) -> None:
        """Start the thread, which takes its first step at once."""
        self._thread.start()

    def run_soon(self) -> None:
        """Take the next step without waiting for the pause to end."""
        self._woken.set()

    def end(self, wait_seconds: float = 0) -> None:
        """Take no more steps, and wait so long for the present one."""
        self._ended = True
        self._woken.set()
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
            if self._woken.wait(pause):
                self._woken.clear()
        self._finish()
