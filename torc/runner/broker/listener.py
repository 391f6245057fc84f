"""Receives the broker's wakeups, and answers requests for logs, samples and the way to files."""

import math
import time

import msgspec

from torc.runner.background_task import BackgroundTask
from torc.runner.local_state import LocalState
from torc.runner.logs.chunks import Chunk, LogRequest, read_chunk
from torc.runner.monitoring import series
from torc.runner.travel.home_server import QUESTION, HomeServer
from torc.runner.wakeup import Wakeup
from torc.store import Session, Store

_WAIT_SECONDS = 1
_READERS_PAUSE_SECONDS = 1
_LONGEST_LINGER_SECONDS = 10


class Listener:
    """Reads the runner's channels on a thread of its own."""

    def __init__(
        self, store: Store, session: Session, local: LocalState, wakeup: Wakeup, home: HomeServer
    ) -> None:
        self._subscription = session.listen()
        self.task = BackgroundTask(self._step, wakeup.crashed, finish=self._subscription.close)
        self._store = store
        self._files = local.files
        self._attempts = local.attempts
        self._wakeup = wakeup
        self._home = home
        self._asked_at = -math.inf

    def linger(self) -> None:
        """Let whoever is following a log read its end, before the runner leaves."""
        latest = time.monotonic() + _LONGEST_LINGER_SECONDS
        while (left := min(self._asked_at + _READERS_PAUSE_SECONDS, latest) - time.monotonic()) > 0:
            time.sleep(left)

    def _step(self) -> float:
        message = self._subscription.next(_WAIT_SECONDS)
        if message:
            self._store.runners.answer(message, self._respond)
        elif message is not None:
            self._wakeup.request_poll()
        return 0

    def _respond(self, message: bytes) -> bytes:
        if message.startswith(QUESTION):
            return self._home.respond(message)
        self._asked_at = time.monotonic()
        try:
            request = msgspec.json.decode(message, type=LogRequest)
            chunk = self._live_samples(request)
            chunk = chunk or read_chunk(request, self._files.root, self._files.spool)
        except (ValueError, OverflowError, msgspec.DecodeError):
            chunk = None
        return msgspec.msgpack.encode(chunk)

    def _live_samples(self, request: LogRequest) -> Chunk | None:
        if request.stream == "samples":
            stem = request.stem_in(self._files.root)
            for attempt in list(self._attempts.values()):
                if attempt.usage and attempt.stem == stem:
                    content = series.encode(attempt.usage.points)
                    return Chunk(content, len(content))
        return None
