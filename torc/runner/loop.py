"""Runs the dispatch loop: wait for a job to end, report it, claim the next and start that."""

import logging
import math
import time
from dataclasses import dataclass, field

from torc.model.attempts import Measures, Outcome, Report
from torc.model.errors import BrokerError
from torc.runner.broker.lease import Lease
from torc.runner.broker.maintenance import Maintenance
from torc.runner.broker.result_reporter import ResultReporter
from torc.runner.idleness import Idleness
from torc.runner.jobs.admission import Admission
from torc.runner.jobs.backlog import Backlog
from torc.runner.jobs.deadlines import Margins, grace_seconds
from torc.runner.jobs.slots import Slots
from torc.runner.lifecycle import Lifecycle
from torc.runner.options import Failure, Reason, RunnerOptions, RunSummary
from torc.runner.processes.interface import Processes
from torc.runner.travel.step import Travel
from torc.runner.wakeup import Wakeup
from torc.util.text import counted

log = logging.getLogger(__name__)

_FAULT_RECHECK_SECONDS = 2
_LONGEST_WAIT_SECONDS = 1
_SEND_SECONDS = 1
"""How long a runner that is being stopped goes on sending outputs home."""
_BATCH_SECONDS = 0.015
"""The longest that a result waits for others, while the runner has claimed jobs ahead."""
_SLOW_CALL_SECONDS = 0.005
"""A slower call is not made on the loop's thread while jobs run."""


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
    backlog: Backlog
    reporter: ResultReporter
    lease: Lease
    maintenance: Maintenance
    idleness: Idleness
    travel: Travel
    _poll_at: float = field(default=0, init=False)
    _recheck_at: float = field(default=0, init=False)

    def run(self) -> bool:
        """Serve until there is a reason to leave. Returns whether every result was delivered."""
        slots, admission, reporter, wakeup = self.slots, self.admission, self.reporter, self.wakeup
        backlog, lifecycle, timeout = self.backlog, self.lifecycle, 0.0
        while True:
            exits = self.processes.wait(timeout)
            now = time.monotonic()
            if reporter.call:
                self._take_answer(now)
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
                ended = time.monotonic()
                reporter.post(backlog.note_ends(slots.take_reports(), ended), ended)
            if self.travel.holds_results:
                self._report_arrivals(now)
            if backlog.held:
                self._advance_backlog(now)
            if now >= self._call_at() and reporter.may_call(now):
                self._call(now)
            if admission.waiting and reporter.failing_since is None:
                self._start_jobs()
            self.summary.running = len(slots.attempts)
            is_busy = (
                slots.attempts
                or slots.reports
                or backlog.held
                or reporter.call
                or (self.travel.holds_results and not lifecycle.has_hurried_for(_SEND_SECONDS, now))
                or (admission.waiting and not lifecycle.reason)
            )
            if is_busy or admission.contexts.is_setting_up:
                self.idleness.reset()
            if not is_busy and self._may_leave(now):
                self.summary.reason = lifecycle.reason
                return not reporter.has_work
            timeout = self._wait_seconds()

    def _report_arrivals(self, now: float) -> None:
        """Report the results whose files are home."""
        while self.travel.kept:
            self.backlog.note_kept(self.travel.kept.pop())
        if self.lifecycle.is_hurried:
            self.travel.stop_waiting_for_logs()
        self.travel.report_released(lambda reports: self.reporter.post(reports, now))

    def _wait_seconds(self) -> float:
        if self.slots.reports or self.slots.fault != self.lifecycle.fault:
            return 0
        due = min(self._call_at(), self.slots.next_review, self.idleness.next_check)
        if self.backlog.held:
            due = min(due, self.backlog.next_check)
        if not self.lifecycle.reason:
            due = min(due, self.margins.signal_at)
        # Windows delivers Ctrl-C only when the wait is over.
        return min(max(due - time.monotonic(), 0), _LONGEST_WAIT_SECONDS)

    def _call_at(self) -> float:
        """When the next call to the broker is due."""
        reporter, backlog = self.reporter, self.backlog
        if reporter.call:
            return math.inf
        if not (reporter.has_work or self.wakeup.is_poll_due):
            return max(self._poll_at, reporter.retry_at)
        if backlog.lets_reports_wait and not self.wakeup.is_poll_due:
            return reporter.unsent_since + _BATCH_SECONDS
        return reporter.retry_at

    def _wants_jobs(self, now: float) -> bool:
        # The broker counts the room of lost attempts as free, although they are still dying.
        has_room = not (self.slots.lost or self.slots.is_full)
        return self.lifecycle.may_claim and has_room and now < self.lease.term.deadline

    def _call(self, now: float) -> None:
        reporter, backlog = self.reporter, self.backlog
        is_slow = reporter.round_trips.seconds > _SLOW_CALL_SECONDS
        in_background = bool(backlog.held or (is_slow and self.slots.attempts))
        self.wakeup.is_poll_due = False
        ahead = backlog.begin_call(now)
        reporter.send(self._wants_jobs(now), ahead, now, in_background=in_background)
        if not in_background:
            self._take_answer(time.monotonic())

    def _advance_backlog(self, now: float) -> None:
        """Start the jobs claimed ahead that have room now, or hand all of them back."""
        backlog, reporter = self.backlog, self.reporter
        # A wake-up may be for a cancel or a drain.
        is_in_doubt = self.wakeup.is_poll_due or reporter.failing_since is not None
        if is_in_doubt or backlog.is_overdue(now) or not self._wants_jobs(now):
            self._hand_back(now)
        elif startable := backlog.take_startable(moment := time.monotonic()):
            reporter.post_starts([held.claim.token for held in startable], moment)
            for held in startable:
                self.admission.add([held.claim], held.suspended)
            self._start_jobs()

    def _hand_back(self, now: float) -> None:
        reports = [
            Report(claim, Outcome.UNSTARTED, Measures(0)) for claim in self.backlog.clear(now)
        ]
        self.reporter.post(reports, now)

    def _take_answer(self, now: float) -> None:
        if not (finished := self.reporter.finish()):
            return
        call, answer = finished
        self._poll_at = now + self.options.poll_seconds
        for report in call.reports:
            self._account(report, report.claim.token in answer.refused, now)
        self.admission.note_delivered(call.reports)
        self.admission.add(self.backlog.add(answer.claims, call.suspended, now), call.suspended)
        # After an outage, the claims may be those of an earlier call, which asked for others.
        if self.backlog.held and (answer.hand_back or call.ends_outage):
            self._hand_back(now)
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
        if token in self.backlog:
            self._hand_back(time.monotonic())
        self.admission.decline(token)
        self.travel.withdraw(token)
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
        if self.reporter.has_work or self.admission.waiting:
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
