"""Sends finished attempts to the broker and fetches new claims, retrying through outages."""

import logging
import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from queue import SimpleQueue
from threading import Thread

from torc.model.attempts import AheadRequest, ExchangeReply, Report
from torc.model.errors import BrokerError, BrokerGone
from torc.runner.background_task import RETRY_SECONDS
from torc.runner.broker.journal import Journal
from torc.runner.broker.lease import Lease
from torc.runner.broker.round_trips import RoundTrips
from torc.store import Session

log = logging.getLogger(__name__)


@dataclass(slots=True)
class Call:
    """One exchange with the broker: what is sent and, once it is over, what came back."""

    reports: list[Report]
    starts: dict[str, float]
    claim: bool
    ahead: AheadRequest | None
    suspended: float
    """The lease's count of lapsed time when it was sent."""
    ends_outage: bool
    answer: ExchangeReply | Exception | None = None


class ResultReporter:
    """Keeps each result, in memory and in the journal, until the broker has it.

    One call is under way at a time. Only the loop's thread calls these methods.
    """

    def __init__(
        self, session: Session, journal: Journal, lease: Lease, wake: Callable[[], None]
    ) -> None:
        """`wake` is called when a call in the background is over."""
        self.pending: list[Report] = []
        self.unsent_since = math.inf
        """When the oldest result or start that no call has carried yet was posted."""
        self.call: Call | None = None
        self.failing_since: float | None = None
        self.retry_at = 0.0
        self.round_trips = RoundTrips()
        self._starts: dict[str, float] = {}
        self._session = session
        self._journal = journal
        self._lease = lease
        self._wake = wake

    @property
    def has_work(self) -> bool:
        """Whether it has something to send, or an outage to see the end of."""
        return bool(self.pending or self._starts) or self.failing_since is not None

    def has_lost(self, token: str) -> bool:
        """Whether an attempt that is to be stopped may already be running elsewhere."""
        return self._session.has_lost(token)

    def post(self, reports: list[Report], now: float) -> None:
        """Queue results for the next call."""
        self._journal.add(reports)
        self.pending += reports
        self.unsent_since = min(self.unsent_since, now)
        if self.failing_since is not None:
            self._journal.keep_offline(self.pending)

    def post_starts(self, tokens: list[str], now: float) -> None:
        """Queue the word that these jobs, which were claimed ahead, are about to start."""
        self._journal.add_starts(tokens)
        for token in tokens:
            self._starts[token] = now
        self.unsent_since = min(self.unsent_since, now)

    def may_call(self, now: float) -> bool:
        """Whether a call can be sent now. During an outage, only the lease's thread calls."""
        if self.call or now < self.retry_at:
            return False
        if error := self._lease.error:
            self._wait(error)
        return error is None

    def send(
        self, claim: bool, ahead: AheadRequest | None, now: float, *, in_background: bool
    ) -> None:
        """Send all that is queued and, with `claim`, ask for jobs. `finish` has the answer."""
        suspended, is_failing = (
            self._lease.term.suspended_until(now),
            self.failing_since is not None,
        )
        call = Call(self.pending.copy(), self._starts.copy(), claim, ahead, suspended, is_failing)
        self.call, self.unsent_since = call, math.inf
        if in_background:
            self._background_calls.put(call)
        else:
            self._exchange(call)

    def finish(self) -> tuple[Call, ExchangeReply] | None:
        """Return the call and its answer. None while it is under way, or if it has failed."""
        call = self.call
        if call is None or call.answer is None:
            return None
        self.call = None
        if isinstance(call.answer, Exception):
            if not isinstance(call.answer, BrokerError):
                raise call.answer
            self.failed(call.answer)
            return None
        del self.pending[: len(call.reports)]
        for token in call.starts:
            del self._starts[token]
        self._journal.acknowledge(self._session.id, self.pending, self._starts)
        if call.ends_outage:
            self.failing_since = None
            log.info("The broker is back")
        return call, call.answer

    def failed(self, error: BrokerError) -> None:
        """Begin an outage, because a call for the loop has failed."""
        self._lease.note_failure(error)
        self._wait(error)

    def close(self) -> None:
        """End the thread for calls in the background, if there is one."""
        if "_background_calls" in vars(self):
            self._background_calls.put(None)

    @cached_property
    def _background_calls(self) -> SimpleQueue[Call | None]:
        calls: SimpleQueue[Call | None] = SimpleQueue()

        def serve() -> None:
            while call := calls.get():
                self._exchange(call)
                self._wake()

        Thread(target=serve, name="ResultReporter", daemon=True).start()
        return calls

    def _exchange(self, call: Call) -> None:
        began = time.monotonic()
        try:
            answer = self._session.exchange(
                call.reports, claim=call.claim, starts=call.starts, ahead=call.ahead
            )
        except Exception as error:  # `finish` raises it on the loop's thread.
            call.answer = error
        else:
            self.round_trips.add(time.monotonic() - began)
            call.answer = answer

    def _wait(self, error: BrokerError) -> None:
        if isinstance(error, BrokerGone):
            raise error
        now = time.monotonic()
        if self.failing_since is None:
            self.failing_since = now
            log.warning("Lost the broker, and will keep trying: %s", error)
        self.retry_at = now + RETRY_SECONDS / 2
        self._journal.keep_offline(self.pending)
