"""The attempts that a runner holds, each from its claim to its report."""

import logging
import math
import os
import time
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING

from msgspec.structs import replace

from torc.model.attempts import Claim, Measures, Outcome, Report
from torc.runner.broker.lease import Lease
from torc.runner.broker.workflow_run import WorkflowRun
from torc.runner.jobs import attempt_result, missing_outputs
from torc.runner.jobs.attempt import Attempt, Stop
from torc.runner.jobs.attempt_result import SUCCESS, AttemptResult
from torc.runner.jobs.deadlines import BRIEF_GRACE_SECONDS, Margins, grace_seconds
from torc.runner.local_state import LocalState
from torc.runner.logs import files as log_files
from torc.runner.logs.names import log_stem
from torc.runner.options import FAILURES
from torc.runner.processes.interface import Exit, HostFault
from torc.runner.signals import numbers_of

if TYPE_CHECKING:
    from torc.runner.jobs.stopping import Stopper

log = logging.getLogger(__name__)

_WATCH_SECONDS = 0.05
# A scheduler or systemd signals jobs and runner together, and a job may die first.
_DEATHS_BY_SHUTDOWN = {128 + number for number in numbers_of("SIGTERM", "SIGUSR2")}
_SHUTDOWN_DOUBT_SECONDS = 0.5


class Slots:
    """Only the loop's thread changes anything here. It makes no broker calls."""

    def __init__(
        self,
        place: LocalState,
        lease: Lease,
        margins: Margins,
        sampled: Callable[[Attempt], None],
    ) -> None:
        """`sampled` hears of each attempt that ends with samples."""
        self.held = place.held
        self.lost: set[str] = set()
        """Attempts that still use CPUs, memory and GPUs which the broker counts as free."""
        self.reports: list[Report] = []
        self.fault: str | None = None
        self.next_review = math.inf
        self._launcher = place.launcher
        self._processes = place.processes
        self._log_files = place.files
        self._process_table = place.process_table
        self._watchdog = place.watchdog
        self._lease = lease
        self._margins = margins
        self._sampled = sampled
        self._by_pid: dict[int, Attempt] = {}

    def start(
        self, claim: Claim, workflow: WorkflowRun, outputs: list[str], suspended: float
    ) -> None:
        """`suspended` is the lease's count of lapsed time when the claim was asked for."""

        def lapse() -> float:
            """Across one, the job may have gone to another runner."""
            return self._lease.term.suspended_until(time.monotonic()) - suspended

        profile, now = claim.profile, time.monotonic()
        stdio = profile.stdio or workflow.settings.execution_config.stdio
        stem = log_stem(workflow.log_name, claim.job_id, claim.run_id, claim.attempt_id)
        attempt = self.held[claim.token] = Attempt(
            claim,
            workflow,
            stem,
            stdio,
            self._log_files.paths(claim, stem, stdio.mode, workflow.is_large(claim)),
            self._launcher.workdir(claim, workflow),
            outputs,
            now,
            self._lease.term.suspended_until(now),
            self._process_table.add(claim.token, profile.on_runner_lost != "hold"),
        )
        try:
            pid = self._launcher.start_job(attempt, unless=lambda: lapse() > 0)
        except HostFault as fault:
            self.fault, pid = str(fault), None
        except (OSError, ValueError) as error:
            self._conclude(attempt, attempt_result.of_launch_failure(error))
            return
        if pid is None:
            self._conclude(attempt, AttemptResult(Outcome.UNSTARTED, 0))
            return
        self._track(attempt, pid)
        due = min(self._margins.signal_at, attempt.started + _timeout(attempt))
        self.next_review = min(self.next_review, due)
        lapsed = lapse()
        if lapsed > self._lease.brief_lapse and profile.on_runner_lost != "hold":
            self.stop(attempt, "stopped", 0)
            self.review(time.monotonic())
        elif lapsed > 0:
            self._watchdog.poke()  # It suspends this job like the others.

    def take_reports(self) -> list[Report]:
        reports, self.reports = self.reports, []
        return reports

    def decline(self, claim: Claim) -> None:
        self.reports.append(Report(claim, Outcome.UNSTARTED, Measures(0)))

    def exited(self, exit: Exit, now: float) -> None:
        attempt = self._by_pid.pop(exit.pid)
        attempt.exit, attempt.ended = exit, now
        attempt.seconds = self._active_seconds(attempt, now)
        if attempt.stop:
            self.next_review = now  # The rest of its tree may still be saving its state.
        else:
            self._settle(attempt, now)

    def stop(self, attempt: Attempt, cause: str, grace: float) -> None:
        now = time.monotonic()
        if attempt.is_step:
            grace = max(grace, BRIEF_GRACE_SECONDS)  # A killed srun would leave its step running.
        kill_at = min(now + grace, self._margins.kill_at)
        if attempt.stop:
            cause, kill_at = attempt.stop.cause, min(kill_at, attempt.stop.kill_at)
        attempt.stop = Stop(cause, kill_at)
        self.next_review = now

    def review(self, now: float) -> None:
        """Enforce limits, and move on the attempts that are being stopped or await their files."""
        self.next_review = math.inf
        for attempt in list(self.held.values()):
            if attempt.stop is None and attempt.exit:
                self._settle(attempt, now)
            elif attempt.stop is None:
                self._enforce(attempt, now)
        if stopping := [attempt for attempt in self.held.values() if attempt.stop]:
            for attempt in self._stopper.press(stopping, time.monotonic()):
                if attempt.exit:
                    self._stopped(attempt, now)
            self.next_review = time.monotonic() + _WATCH_SECONDS

    def check_host(self) -> bool:
        """Set or clear `fault`, and say whether all is well."""
        try:
            self._launcher.check_host()
        except HostFault as fault:
            self.fault = str(fault)
            return False
        return True

    @cached_property
    def _stopper(self) -> "Stopper":
        from torc.runner.jobs.stopping import Stopper

        return Stopper()

    def _track(self, attempt: Attempt, pid: int) -> None:
        attempt.pid, attempt.exit = pid, None
        self._by_pid[pid] = attempt
        self._process_table.set_pid(attempt.table_offset, pid)

    def _release(self, attempt: Attempt) -> None:
        if attempt.pid:
            self._processes.release(attempt.pid)
            attempt.pid = 0

    def _active_seconds(self, attempt: Attempt, now: float) -> float:
        seconds = now - attempt.started
        if attempt.claim.profile.on_runner_lost != "hold":
            seconds -= self._lease.term.suspended_until(now) - attempt.suspended_before
        return max(seconds, 0)

    def _enforce(self, attempt: Attempt, now: float) -> None:
        signal_at = self._margins.signal_at
        left = _timeout(attempt) - self._active_seconds(attempt, now)
        if attempt.over_memory:
            self.stop(attempt, "memory", 0)
        elif left <= 0:
            self.stop(attempt, "timeout", grace_seconds(attempt.workflow.settings.execution_config))
        elif now >= signal_at:
            self.stop(attempt, "end_time", math.inf)
        else:
            self.next_review = min(self.next_review, signal_at, now + max(left, _WATCH_SECONDS))

    def _stopped(self, attempt: Attempt, now: float) -> None:
        assert attempt.stop and attempt.exit
        cause = attempt.stop.cause
        ended_first = cause == "timeout" and not attempt.signalled
        attempt.stop = None
        if attempt.report or ended_first:
            self._settle(attempt, now)
        else:
            self._release(attempt)
            self._conclude(attempt, attempt_result.of_stop(attempt, cause, attempt.exit.code))

    def _settle(self, attempt: Attempt, now: float) -> None:
        """Conclude an attempt that ended by itself, unless it is too soon to tell how."""
        assert attempt.exit
        self._release(attempt)
        code = attempt.exit.code
        if attempt.report:
            if code:
                log.warning("The recovery script of %r exited with %d", attempt.claim.name, code)
            self._publish(attempt, attempt.report)
            return
        result, timeout = SUCCESS, 0.0
        if code:
            result = AttemptResult(Outcome.FAILED, code)
            timeout = _SHUTDOWN_DOUBT_SECONDS if code in _DEATHS_BY_SHUTDOWN else 0
        elif attempt.outputs:
            paths = [os.path.join(attempt.workdir, path) for path in attempt.outputs]
            if absent := missing_outputs.missing(paths):
                result = attempt_result.of_missing_outputs(absent)
                timeout = missing_outputs.timeout_seconds(absent[0])
        if now < attempt.ended + timeout:
            self.next_review = min(self.next_review, now + 4 * _WATCH_SECONDS)
        else:
            self._conclude(attempt, result)

    def _conclude(self, attempt: Attempt, result: AttemptResult) -> None:
        claim, outcome, rule, tail = attempt.claim, result.outcome, None, None
        if outcome is not Outcome.COMPLETED:
            if result.note:
                log_files.add_note(attempt.logs, result.note)
            tail = _with_note(log_files.tail(attempt.logs), result.note)
        if outcome is Outcome.FAILED and not self.check_host():
            outcome = Outcome.HANDED_BACK if attempt.exit else Outcome.UNSTARTED
        elif outcome in FAILURES:
            handler = attempt.workflow.handlers.get(claim.profile.failure_handler or "")
            rule = attempt_result.matching_rule(handler, result.code)
            if rule and claim.retries_used < rule.max_retries:
                outcome = Outcome.RETRY
            elif rule is None and attempt.workflow.settings.use_pending_failed:
                outcome = Outcome.PENDING_FAILED
        measures = attempt_result.measures(
            attempt, result, tail, self._put_away_logs(attempt, outcome)
        )
        if attempt.usage:
            self._sampled(attempt)
        if rule and outcome is Outcome.RETRY:
            delay = attempt_result.retry_delay(rule, claim.retries_used)
            self._prepare_retry(
                attempt, Report(claim, outcome, measures, delay), rule.recovery_script
            )
        else:
            self._publish(attempt, Report(claim, outcome, measures))

    def _put_away_logs(self, attempt: Attempt, outcome: Outcome) -> str | None:
        if attempt.stdio.delete_on_success and outcome is Outcome.COMPLETED:
            log_files.remove(attempt.logs)
        elif attempt.stdio.mode == "packed":
            try:
                return self._log_files.pack(attempt.logs)
            except HostFault as fault:
                self.fault = str(fault)
        return None

    def _prepare_retry(self, attempt: Attempt, report: Report, script: str | None) -> None:
        from torc.runner.jobs.stopping import kill_strays

        kill_strays(attempt)
        if script:
            try:
                pid = self._launcher.start_recovery(attempt, script, report.measures.return_code)
            except (HostFault, OSError, ValueError) as error:
                log.warning("Cannot start the recovery script of %r: %s", attempt.claim.name, error)
            else:
                attempt.report, attempt.over_memory, attempt.signalled = report, False, False
                self._track(attempt, pid)
                self.next_review = min(self.next_review, self._margins.signal_at)
                return
        self._publish(attempt, report)

    def _publish(self, attempt: Attempt, report: Report) -> None:
        if attempt.stdio.mode != "packed":
            log_files.remove_empty(attempt.logs)
        if attempt.gpus:
            self._launcher.free_gpus(attempt)
        self._process_table.remove(attempt.table_offset)
        del self.held[attempt.claim.token]
        self.lost.discard(attempt.claim.token)
        if changes := self._launcher.take_changes(attempt.claim):
            report = replace(report, changes=changes)
        self.reports.append(report)


def _timeout(attempt: Attempt) -> float:
    """A recovery script has none."""
    return (not attempt.report and attempt.claim.profile.time_limit_seconds) or math.inf


def _with_note(tail: str, note: str | None) -> str | None:
    """The log may be turned off."""
    if note and not tail.endswith(note):
        return f"{tail}\ntorc: {note}".lstrip()
    return tail or None
