"""Connects the travel of files to a runner's attempts and to its loop."""

import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from torc.files.transfer.errors import CannotTravel, Delayed, transfer_errors
from torc.model.attempts import Claim, Outcome, Report
from torc.model.errors import BrokerError, NotFound
from torc.model.transfers import Transfer
from torc.runner.broker.journal import Journal
from torc.runner.jobs.attempt import Attempt
from torc.runner.jobs.attempt_result import AttemptResult
from torc.runner.options import RunnerOptions
from torc.runner.travel.home_server import HomeServer
from torc.runner.travel.notes import Notes
from torc.runner.travel.outbox import saved_results
from torc.runner.wakeup import Wakeup
from torc.store import Session, Store

if TYPE_CHECKING:
    from torc.runner.travel.away import Away

_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.05, 1.0
_UNSTARTED = AttemptResult(Outcome.UNSTARTED, 0)


class _Abandoned(Exception):
    """The attempt is not to start here after all."""


class Travel:
    """Fetches the inputs of attempts, and holds the results whose files are on their way.

    A runner that works in its workflow's folder uses only `home`, to serve the others.
    """

    def __init__(
        self,
        store: Store,
        session: Session,
        options: RunnerOptions,
        journal: Journal,
        wakeup: Wakeup,
    ) -> None:
        self.home = HomeServer(store, options.workflow_id)
        self.kept: list[Claim] = []
        """The claims whose reports `keeps` has taken, for the loop to take note of."""
        self._store, self._session, self._options = store, session, options
        self._journal, self._wakeup = journal, wakeup
        self._notes: Notes | None = None
        self._away: Away | None = None
        self._lock = threading.RLock()

    @property
    def holds_results(self) -> bool:
        """Whether any result of this runner has yet to be taken by `report_released`."""
        return bool(self._away and (self._away.sender.held or self._away.sender.released))

    def adopt(self) -> None:
        """Take over the results that earlier runners with this output folder could not send."""
        for pending in saved_results(self._session.offer.output_dir):
            self._get_away().adopt(pending)

    def before_start(self, attempt: Attempt) -> AttemptResult | None:
        """Wait until the attempt's inputs are here."""
        workflow = attempt.workflow
        collects = workflow.sees_home and workflow.settings.file_store
        if not ((attempt.declared or attempt.inputs) if workflow.is_away else collects):
            return None
        check = partial(_require_wanted, attempt)
        try:
            with self._store.without_retries():
                if workflow.is_away:
                    self._until_done(attempt, lambda: self._get_away().hold(attempt, check))
                    self._until_done(attempt, lambda: self._get_away().bring_inputs(attempt, check))
                else:
                    self._until_done(attempt, partial(self._collect, attempt))
        except (_Abandoned, NotFound):
            return _UNSTARTED
        except CannotTravel as error:
            return AttemptResult(Outcome.FAILED, 1, "transfer", f"cannot bring the files: {error}")
        return None

    def after_end(self, attempt: Attempt, result: AttemptResult) -> AttemptResult:
        """List the outputs of an attempt that has completed, or whose call raised, while away."""
        has_made_them = result.outcome is Outcome.COMPLETED or attempt.value
        if attempt.workflow.is_away and attempt.outputs and has_made_them:
            try:
                self._get_away().list_outputs(attempt)
            except (CannotTravel, Delayed) as error:
                note = f"cannot send the outputs home: {error}"
                return AttemptResult(Outcome.FAILED, 1, "transfer", note)
        return result

    def keeps(self, attempt: Attempt, report: Report) -> bool:
        """Take the report of an attempt if it has files for home, and return whether it has."""
        if self._notes:
            self._notes.forget(report.claim)
        is_away = attempt.workflow.is_away
        has_files = attempt.declared or attempt.inputs or attempt.outputs
        if not (is_away and (has_files or any(report.measures.log_sizes or ()))):
            return False
        if is_kept := self._get_away().keeps(attempt, report, self._journal.author):
            self.kept.append(report.claim)
        return is_kept

    def report_released(self, post: Callable[[list[Report]], None]) -> None:
        """Hand the results whose files are home to `post`, which must write them down."""
        if self._away and (released := self._away.sender.released):
            taken = [released.popleft() for _ in range(len(released))]
            post([report for _, report in taken])
            for pending, _ in taken:
                pending.discard()
                self._away.forget_value(pending)

    def withdraw(self, token: str) -> None:
        """Stop sending the outputs of an attempt that the broker wants stopped."""
        if self._away:
            self._away.sender.withdraw(token)

    def stop_waiting_for_logs(self) -> None:
        """Release the results that have no outputs to send, as the runner is in a hurry."""
        for token, task in list(self._away.sender.held.items()) if self._away else ():
            if not task.pending.outputs:
                self.withdraw(token)

    def close(self) -> None:
        """End all transfers. Results that still wait stay in the output folder."""
        self.home.close()
        if self._away:
            self._away.close()
        if self._notes:
            self._notes.task.end()

    def _collect(self, attempt: Attempt) -> None:
        """Fetch what waits in the file store, before a job runs in the workflow's folder."""
        workflow = self._store.workflows.get(attempt.workflow.id)
        self._store.transfers.note_writer(workflow.id, self._session.id)
        self.home.requests().folder(workflow).collect()

    def _until_done(self, attempt: Attempt, action: Callable[[], None]) -> None:
        pause = 0.0
        while True:
            try:
                with transfer_errors(socket.gethostname()):
                    action()
                break
            except Delayed as error:
                if error.obstacle == "nobody" and self._options.workflow_id is None:
                    with suppress(BrokerError):
                        self._get_away().decline(attempt)
                        raise _Abandoned from None
                self._get_notes().set(attempt.claim, Transfer("inputs", error.obstacle, str(error)))
            pause = min(2 * pause or _FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS)
            time.sleep(pause)
            _require_wanted(attempt)
        if pause:
            self._get_notes().set(attempt.claim, None)

    def _get_notes(self) -> Notes:
        with self._lock:
            if self._notes is None:
                self._notes = Notes(self._store, self._session, self._wakeup)
                self._notes.task.start()
            return self._notes

    def _get_away(self) -> "Away":
        from torc.runner.travel.away import Away

        with self._lock:
            self._away = self._away or Away(
                self._store, self._session, self._options, self._wakeup, self._get_notes()
            )
            return self._away


def _require_wanted(attempt: Attempt) -> None:
    if attempt.stop:
        raise _Abandoned
