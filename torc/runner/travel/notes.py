"""Tells the broker which attempts wait for files, and whose inputs a daemon cannot get."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from torc.files.transfer.errors import CannotTravel, Delayed
from torc.model.attempts import Claim
from torc.model.transfers import Transfer
from torc.runner.background_task import BackgroundTask
from torc.runner.wakeup import Wakeup
from torc.store import Session, Store

log = logging.getLogger(__name__)

_QUICK_SECONDS = 0.02
"""A transfer that takes less is not worth a call."""
_REVIEW_SECONDS = 1.0


class Notes:
    """Sends each attempt's `Transfer` from a thread of its own. Any thread may call it."""

    def __init__(self, store: Store, session: Session, wakeup: Wakeup) -> None:
        self.task = BackgroundTask(self._step, wakeup.crashed)
        self._store, self._session, self._wakeup = store, session, wakeup
        self._wanted: dict[str, Transfer | None] = {}
        self._sent: dict[str, Transfer | None] = {}
        self._server = ""
        self._said: dict[int, str] = {}

    def set(self, claim: Claim, note: Transfer | None) -> None:
        """Have the broker know this of an attempt. None says that its inputs have come."""
        if self._wanted.get(claim.token) != note:
            self._wanted[claim.token] = note
            self.task.run_soon()
        is_news = note and note.obstacle and self._said.get(claim.workflow_id) != note.detail
        if note and is_news:
            self._said[claim.workflow_id] = note.detail
            log.info(
                "The %s of job %d (%r) wait: %s", note.files, claim.job_id, claim.name, note.detail
            )

    def forget(self, claim: Claim) -> None:
        """Say no more of an attempt that is being reported."""
        self._wanted.pop(claim.token, None)

    def _step(self) -> float | None:
        time.sleep(_QUICK_SECONDS)
        wanted, server = self._wanted.copy(), self._store.broker.server_id
        sent = self._sent if server == self._server else {}  # A new server may lack them.
        if news := {token: note for token, note in wanted.items() if note != sent.get(token)}:
            self._session.note_transfers(news)
            self._wakeup.request_poll()
        self._sent, self._server = wanted, server
        return _REVIEW_SECONDS if wanted else None


class Declines:
    """Keeps a daemon from claiming the jobs of workflows whose inputs it cannot get for now."""

    def __init__(self, store: Store, session: Session, wakeup: Wakeup) -> None:
        self.task = BackgroundTask(self._review, wakeup.crashed)
        self._store, self._session, self._wakeup = store, session, wakeup
        self._declined: dict[int, Callable[[], bool]] = {}
        self._lock = threading.Lock()

    def decline(self, workflow_id: int, is_over: Callable[[], bool]) -> None:
        """Take no job of a workflow until `is_over` says so. Raises BrokerError."""
        with self._lock:
            if workflow_id not in self._declined:
                log.info("Workflow %d waits for a torc process that sees its folder", workflow_id)
            self._declined[workflow_id] = is_over
            self.task.run_soon()
            self._session.decline(workflow_id, "files")

    def _review(self) -> float | None:
        declined = self._declined.copy()
        stored = self._store.workflows.read(list(declined)) if declined else []
        unfinished = {workflow.id for workflow in stored if not workflow.is_complete}
        for workflow_id, is_over in declined.items():
            with suppress(Delayed, CannotTravel):
                if workflow_id not in unfinished or is_over():
                    with self._lock:
                        self._session.decline(workflow_id, None)
                        del self._declined[workflow_id]
                    self._wakeup.request_poll()
        return _REVIEW_SECONDS / 2 if self._declined else None
