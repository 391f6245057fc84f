"""Runs the dispatch loop: wait for a job to end, report it, claim the next and start that."""

import logging
import time
from dataclasses import dataclass, field

from torc.model.attempts import ExchangeReply, Outcome, Report
from torc.model.errors import BrokerError
from torc.runner.broker.lease import Lease
from torc.runner.broker.maintenance import Maintenance
from torc.runner.broker.result_reporter import ResultReporter
from torc.runner.idleness import Idleness
from torc.runner.jobs.admission import Admission
from torc.runner.jobs.deadlines import Margins, grace_seconds
from torc.runner.jobs.slots import Slots
from torc.runner.lifecycle import Lifecycle
from torc.runner.options import Failure, Reason, RunnerOptions, RunSummary
from torc.runner.processes.interface import Processes
from torc.runner.wakeup import Wakeup
from torc.util.text import counted

log = logging.getLogger(__name__)

_FAULT_RECHECK_SECONDS = 2
_LONGEST_WAIT_SECONDS = 1


@dataclass
class Loop:
    """Turns what happens to a runner into changes of its `lifecycle`, and acts on the state."""

    options: RunnerOptions
    margins: Margins
    summary: RunSummary
    lifecycle: Lifecycle
    wakeup: Wakeup
    processes: Processes
    slots: Slots
    admission: Admission
    reporter: ResultReporter
    lease: Lease
    maintenance: Maintenance
    idleness: Idleness
    _poll_at: float = field(default=0, init=False)
    _recheck_at: float = field(default=0, init=False)

    def run(self) -> bool:
        """Serve until there is a reason to leave. Returns whether every result was delivered."""
        slots, admission, reporter, wakeup = self.slots, self.admission, self.reporter, self.wakeup
        lifecycle, timeout = self.lifecycle, 0.0
        while True:
            exits = self.processes.wait(timeout)
            now = time.monotonic()
            # Before the exits, since a job that was asked to stop may exit with 0.
            is_late = now >= self.margins.signal_at
            if wakeup.take_review_request() or self.lease.tokens_to_stop or is_late:
                self._apply_stops(now)
            for exit in exits:
                slots.exited(exit, now)
            if slots.file_steps.finished:
                slots.resume()
            if now >= slots.next_review:
                slots.review(now)
            if slots.fault or lifecycle.fault:
                self._review_fault(now)
            if slots.is_used_up and lifecycle.may_claim:
                log.warning("Leaving, as this allocation may start no more steps")
                lifecycle.finish("drained")
            if slots.reports:
                reporter.post(slots.take_reports())
            if reporter.has_work or wakeup.is_poll_due or now >= self._poll_at:
                self._exchange(now)
            if admission.waiting and reporter.failing_since is None:
                self._start_jobs()
            self.summary.running = len(slots.attempts)
            is_busy = (
                slots.attempts or slots.reports or (admission.waiting and not lifecycle.reason)
            )
            if is_busy or admission.contexts.is_setting_up:
                self.idleness.reset()
            if not is_busy and self._may_leave(now):
                self.summary.reason = lifecycle.reason
                return not reporter.has_work
            timeout = self._wait_seconds()

    def _wait_seconds(self) -> float:
        if self.slots.reports or self.slots.fault != self.lifecycle.fault:
            return 0
        if self.reporter.has_work:
            call_at = self.reporter.retry_at
        else:
            call_at = 0 if self.wakeup.is_poll_due else self._poll_at
        due = min(call_at, self.slots.next_review, self.idleness.next_check)
        if not self.lifecycle.reason:
            due = min(due, self.margins.signal_at)
        # Windows delivers Ctrl-C only when the wait is over.
        return min(max(due - time.monotonic(), 0), _LONGEST_WAIT_SECONDS)

    def _exchange(self, now: float) -> None:
        term = self.lease.term
        # The broker counts the room of lost attempts as free, although they are still dying.
        has_room = not (self.slots.lost or self.slots.is_full)
        wants_jobs = self.lifecycle.may_claim and has_room and now < term.deadline
        self.wakeup.is_poll_due = False
        if answer := self.reporter.exchange(wants_jobs, now):
            self._poll_at = now + self.options.poll_seconds
            self._take_answer(*answer, term.suspended_until(now), now)

    def _take_answer(
        self, reports: list[Report], answer: ExchangeReply, suspended: float, now: float
    ) -> None:
        for report in reports:
            self._account(report, report.claim.token in answer.refused, now)
        self.admission.note_delivered(reports)
        self.admission.add(answer.claims, suspended)
        for token in answer.stop:
            self._stop_for_broker(token)
        if self.slots.lost:
            self.admission.decline_all()
        if answer.maintenance_in is not None:
            self.maintenance.due_in(answer.maintenance_in)
        if answer.draining and not answer.workflow_over:
            self.lifecycle.finish("drained")
        self.idleness.workflow_over = answer.workflow_over

    def _account(self, report: Report, is_refused: bool, now: float) -> None:
        claim = report.claim
        if is_refused:
            log.warning("Job %d (%r) is no longer this runner's", claim.job_id, claim.name)
            return
        self.summary.count(report)
        if report.outcome not in (Outcome.COMPLETED, Outcome.UNSTARTED):
            if report.retry_delay_seconds:
                self.idleness.expect_work(now + report.retry_delay_seconds)
            # Other runners list their failures when they leave, which a daemon may never do.
            level = logging.DEBUG if self.options.workflow_id else logging.INFO
            log.log(level, "%s", Failure.of(report))

    def _start_jobs(self) -> None:
        if self.lifecycle.is_hurried:
            self.admission.decline_all()
        try:
            self.admission.start_ready()
        except BrokerError as error:
            self.reporter.failed(error)

    def _apply_stops(self, now: float) -> None:
        """Stop what the broker, a signal or the end time wants stopped."""
        while self.lease.tokens_to_stop:
            self._stop_for_broker(self.lease.tokens_to_stop.popleft())
        self.slots.next_review = now
        if self.wakeup.stop_requests:
            self._stop_everything(now)
        elif now >= self.margins.signal_at:
            if self.lifecycle.reason != "end_time":
                log.info("Leaving, as this runner's time is up")
            self._hurry("end_time", now)

    def _stop_for_broker(self, token: str) -> None:
        self.admission.decline(token)
        if not (attempt := self.slots.attempts.get(token)):
            return
        grace = grace_seconds(attempt.workflow.settings.execution_config)
        if self.reporter.has_lost(token):
            self.slots.lost.add(token)
            grace = 0  # It may be running elsewhere already.
        self.slots.stop(attempt, "stopped", grace)

    def _stop_everything(self, now: float) -> None:
        if self.lifecycle.reason != "stopped" and self.slots.attempts:
            log.info("Stopping %s, to be run again later", counted(len(self.slots.attempts), "job"))
        self._hurry("stopped", now)
        is_forced = self.wakeup.is_forced
        for attempt in self.slots.attempts.values():
            grace = grace_seconds(attempt.workflow.settings.execution_config)
            self.slots.stop(attempt, "stopped", 0 if is_forced else grace)
        if is_forced:
            self.admission.abandon_actions()

    def _hurry(self, reason: Reason, now: float) -> None:
        if self.lifecycle.hurry(reason, now):
            self.admission.close_actions(hurry=True)
        self.admission.decline_all()

    def _review_fault(self, now: float) -> None:
        """Bench the runner for a new fault of its host, and look now and then if it is gone."""
        slots, lifecycle = self.slots, self.lifecycle
        if slots.fault == lifecycle.fault:
            if now < self._recheck_at:
                return
            if slots.check_host():
                slots.fault = self.admission.contexts.fault()
        self._recheck_at = now + _FAULT_RECHECK_SECONDS
        if slots.fault != lifecycle.fault:
            lifecycle.set_fault(slots.fault)
            self.summary.fault = slots.fault
            self.maintenance.set_note(slots.fault)
            if slots.fault:
                log.warning("Not claiming jobs: %s", slots.fault)
            else:
                log.info("Claiming jobs again")
                self.wakeup.is_poll_due = True

    def _may_leave(self, now: float) -> bool:
        """Take a runner that has no jobs towards its end, and say whether it has got there."""
        lifecycle = self.lifecycle
        if (outage_since := self.reporter.failing_since) is not None:
            self.idleness.reset()
            return lifecycle.gives_up(outage_since, now)
        if self.reporter.pending or self.admission.waiting:
            return False
        if not lifecycle.reason and not self._find_reason_to_leave(now):
            return False
        self.idleness.reset()
        if lifecycle.close():
            self.admission.close_actions(hurry=lifecycle.is_hurried)
        return not self.admission.has_actions()

    def _find_reason_to_leave(self, now: float) -> bool:
        try:
            if reason := self.idleness.reason_to_leave(now):
                self.lifecycle.finish(reason)
        except BrokerError as error:
            self.reporter.failed(error)
        return self.lifecycle.reason is not None
