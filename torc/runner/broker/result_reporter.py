"""Sends finished attempts to the broker and fetches new claims, retrying through outages."""

import logging
import time

from torc.model.attempts import ExchangeReply, Report
from torc.model.errors import BrokerError, BrokerGone
from torc.runner.background_task import RETRY_SECONDS
from torc.runner.broker.journal import Journal
from torc.runner.broker.lease import Lease
from torc.store import Session

log = logging.getLogger(__name__)


class ResultReporter:
    """Keeps each result, in memory and in the journal, until the broker has it."""

    def __init__(self, session: Session, journal: Journal, lease: Lease) -> None:
        self.pending: list[Report] = []
        self.failing_since: float | None = None
        self.retry_at = 0.0
        self._session = session
        self._journal = journal
        self._lease = lease

    @property
    def has_work(self) -> bool:
        """Whether it has results to send, or an outage to see the end of."""
        return bool(self.pending) or self.failing_since is not None

    def has_lost(self, token: str) -> bool:
        """Whether an attempt that is to be stopped may already be running elsewhere."""
        return self._session.has_lost(token)

    def post(self, reports: list[Report]) -> None:
        """Queue results for the next exchange."""
        self._journal.add(reports)
        self.pending += reports
        if self.failing_since is not None:
            self._journal.keep_offline(self.pending)

    def exchange(self, claim: bool, now: float) -> tuple[list[Report], ExchangeReply] | None:
        """Send the pending results and, with `claim`, ask for jobs.

        Returns the delivered results and the answer, or None while the broker is out of reach.
        """
        if now < self.retry_at:
            return None
        if error := self._lease.error:
            self._wait(error)
            return None
        try:
            answer = self._session.exchange(self.pending, claim=claim)
        except BrokerError as error:
            self.failed(error)
            return None
        reports, self.pending = self.pending, []
        self._journal.acknowledge(self._session.id)
        if self.failing_since is not None:
            self.failing_since = None
            log.info("The broker is back")
        return reports, answer

    def failed(self, error: BrokerError) -> None:
        """Begin an outage, because a call on the loop's thread has failed."""
        self._lease.note_failure(error)
        self._wait(error)

    def _wait(self, error: BrokerError) -> None:
        if isinstance(error, BrokerGone):
            raise error
        now = time.monotonic()
        if self.failing_since is None:
            self.failing_since = now
            log.warning("Lost the broker, and will keep trying: %s", error)
        self.retry_at = now + RETRY_SECONDS / 2
        self._journal.keep_offline(self.pending)
