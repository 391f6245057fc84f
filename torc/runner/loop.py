"""The dispatch loop: wait for a job to end, report it and claim in one call, start the next."""

import logging
import math
import time
from dataclasses import dataclass, field

from torc.model.attempts import Outcome, Report, Turn
from torc.model.errors import BrokerError
from torc.runner.broker.lease import Lease
from torc.runner.broker.maintenance import Maintenance
from torc.runner.broker.result_reporter import ResultReporter
from torc.runner.idleness import Idleness
from torc.runner.jobs.admission import Admission
from torc.runner.jobs.deadlines import Margins, grace_seconds
from torc.runner.jobs.slots import Slots
from torc.runner.options import Failure, Reason, RunnerOptions, RunSummary
from torc.runner.processes.interface import Processes
from torc.runner.wakeup import Wakeup
from torc.util.text import counted

log = logging.getLogger(__name__)

_HURRIED: tuple[Reason, ...] = ("stopped", "end_time")
_HURRIED_TIMEOUT_SECONDS = 3
_FAULT_RECHECK_SECONDS = 2
_LONGEST_WAIT_SECONDS = 1


@dataclass
class Loop:
    options: RunnerOptions
    margins: Margins
    summary: RunSummary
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
    _hurried_at: float = field(default=math.inf, init=False)
    _closing: bool = field(default=False, init=False)

    def run(self) -> bool:
        """Serve until there is a reason to leave. Returns whether every result was delivered."""
        slots, admission, reporter, wakeup = self.slots, self.admission, self.reporter, self.wakeup
        timeout = 0.0
        while True:
            exits = self.processes.wait(timeout)
            now = time.monotonic()
            # Before the exits, since a job that was asked to stop may exit with 0.
            if wakeup.rung or self.lease.stops or now >= self.margins.signal_at:
                self._heed(now)
            for exit in exits:
                slots.exited(exit, now)
            if now >= slots.next_review:
                slots.review(now)
            if slots.fault != self.summary.fault or slots.fault:
                self._tend_fault(now)
            if slots.reports:
                reporter.post(slots.take_reports())
            if reporter.has_work or wakeup.news or now >= self._poll_at:
                self._exchange(now)
            if admission.waiting and reporter.failing_since is None:
                self._start_jobs()
            self.summary.running = len(slots.held)
            if slots.held or slots.reports or (admission.waiting and not self.summary.reason):
                self.idleness.since = None
            elif self._may_leave(now):
                return not reporter.has_work
            timeout = self._wait_seconds()

    def _wait_seconds(self) -> float:
        if self.slots.reports or self.slots.fault != self.summary.fault:
            return 0
        if self.reporter.has_work:
            call_at = self.reporter.retry_at
        else:
            call_at = 0 if self.wakeup.news else self._poll_at
        due = min(call_at, self.slots.next_review, self.idleness.next_check)
        if not self.summary.reason:
            due = min(due, self.margins.signal_at)
        # Windows delivers Ctrl-C only when the wait is over.
        return min(max(due - time.monotonic(), 0), _LONGEST_WAIT_SECONDS)

    def _exchange(self, now: float) -> None:
        term = self.lease.term
        is_unfit = self.summary.reason or self.slots.fault or self.slots.lost
        wants_jobs = not is_unfit and now < term.deadline
        self.wakeup.news = False
        if answer := self.reporter.exchange(wants_jobs, now):
            self._poll_at = now + self.options.poll_seconds
            self._take_answer(*answer, term.suspended_until(now), now)

    def _take_answer(self, reports: list[Report], turn: Turn, suspended: float, now: float) -> None:
        for report in reports:
            self._account(report, report.claim.token in turn.refused, now)
        if self.admission.action_runners:
            self.admission.drop_finished_actions()
            self.admission.heard(reports)
        self.admission.add(turn.claims, suspended)
        for token in turn.stop:
            self._stop_for_broker(token)
        if self.slots.lost:
            self.admission.decline_all()
        if turn.maintenance_in is not None:
            self.maintenance.due_in(turn.maintenance_in)
        if turn.draining and not turn.workflow_over:
            self.summary.reason = self.summary.reason or "drained"
        self.idleness.workflow_over = turn.workflow_over

    def _account(self, report: Report, is_refused: bool, now: float) -> None:
        claim = report.claim
        if is_refused:
            log.warning("Job %d (%r) is no longer this runner's", claim.job_id, claim.name)
            return
        self.summary.count(report)
        if report.outcome is not Outcome.COMPLETED:
            if report.retry_delay_seconds:
                self.idleness.expect_work(now + report.retry_delay_seconds)
            # Other runners list their failures when they leave, which a daemon may never do.
            level = logging.DEBUG if self.options.workflow_id else logging.INFO
            log.log(level, "%s", Failure.of(report))

    def _start_jobs(self) -> None:
        if self.summary.reason in _HURRIED:
            self.admission.decline_all()
        try:
            self.admission.start_what_can()
        except BrokerError as error:
            self.reporter.failed(error)

    def _heed(self, now: float) -> None:
        self.wakeup.rung = False
        while self.lease.stops:
            self._stop_for_broker(self.lease.stops.popleft())
        self.slots.next_review = now
        if self.wakeup.stops:
            self._stop_everything(now)
        elif now >= self.margins.signal_at:
            if self.summary.reason != "end_time":
                log.info("Leaving, as this runner's time is up")
            self._hurry("end_time", now)

    def _stop_for_broker(self, token: str) -> None:
        self.admission.decline(token)
        if not (attempt := self.slots.held.get(token)):
            return
        grace = grace_seconds(attempt.workflow.settings.execution_config)
        if self.reporter.has_lost(token):
            self.slots.lost.add(token)
            grace = 0  # It may be running elsewhere already.
        self.slots.stop(attempt, "stopped", grace)

    def _stop_everything(self, now: float) -> None:
        if self.summary.reason != "stopped" and self.slots.held:
            log.info("Stopping %s, to be run again later", counted(len(self.slots.held), "job"))
        self._hurry("stopped", now)
        insists = self.wakeup.stops > 1 and self.wakeup.by_keyboard
        for attempt in self.slots.held.values():
            grace = grace_seconds(attempt.workflow.settings.execution_config)
            self.slots.stop(attempt, "stopped", 0 if insists else grace)
        if insists:
            self.admission.abandon_actions()

    def _hurry(self, reason: Reason, now: float) -> None:
        if self._closing and self.summary.reason not in _HURRIED:
            for actions in self.admission.action_runners.values():
                actions.close(hurry=True)
        self.summary.reason = reason
        self._hurried_at = min(self._hurried_at, now)
        self.admission.decline_all()

    def _tend_fault(self, now: float) -> None:
        slots = self.slots
        if slots.fault == self.summary.fault:
            if now < self._recheck_at:
                return
            if slots.check_host():
                slots.fault = None
        self._recheck_at = now + _FAULT_RECHECK_SECONDS
        if slots.fault != self.summary.fault:
            self.summary.fault = slots.fault
            self.maintenance.note(slots.fault)
            if slots.fault:
                log.warning("Not claiming jobs: %s", slots.fault)
            else:
                log.info("Claiming jobs again")
                self.wakeup.news = True

    def _may_leave(self, now: float) -> bool:
        """Nothing is running."""
        if (failing_since := self.reporter.failing_since) is not None:
            self.idleness.since = None
            if now - max(failing_since, self._hurried_at) > _HURRIED_TIMEOUT_SECONDS:
                return True
            if now - failing_since > self.idleness.outage_timeout:
                self.summary.reason = "broker_lost"
                return True
            return False
        if self.reporter.pending or self.admission.waiting:
            return False
        if not self.summary.reason:
            try:
                self.summary.reason = self.idleness.reason_to_leave(now)
            except BrokerError as error:
                self.reporter.failed(error)
        return self.summary.reason is not None and self._close_actions()

    def _close_actions(self) -> bool:
        """Whether the last actions are over."""
        self.idleness.since = None
        self.admission.drop_finished_actions()
        if not self._closing:
            self._closing = True
            for actions in self.admission.action_runners.values():
                actions.close(hurry=self.summary.reason in _HURRIED)
        return not self.admission.action_runners
