"""Takes each attempt that a runner holds from its claim to its report."""

import logging
import math
import time
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING

from msgspec.structs import replace

from torc.model.attempts import Claim, Measures, Outcome, Report
from torc.runner.broker.job_records import Declared
from torc.runner.broker.lease import Lease
from torc.runner.broker.workflow_run import WorkflowRun
from torc.runner.files.steps import FileSteps
from torc.runner.jobs import after_exit, attempt_result
from torc.runner.jobs.attempt import Attempt, Stop
from torc.runner.jobs.attempt_output import AttemptOutput
from torc.runner.jobs.attempt_result import AttemptResult
from torc.runner.jobs.deadlines import BRIEF_GRACE_SECONDS, Margins, grace_seconds
from torc.runner.jobs.endings import Endings
from torc.runner.jobs.launcher import NoRoom
from torc.runner.local_state import LocalState
from torc.runner.logs import files as log_files
from torc.runner.logs.names import log_stem
from torc.runner.processes.interface import Exit, HostFault

if TYPE_CHECKING:
    from torc.runner.jobs.stopping import Stopper

log = logging.getLogger(__name__)

_WATCH_SECONDS = 0.05
_DISK_CHECK_SECONDS = 5
_UNSTARTED = AttemptResult(Outcome.UNSTARTED, 0)


class Slots:
    """Starts, watches and stops a runner's attempts, and collects their reports.

    Only the loop's thread changes anything here, and nothing here calls the broker.
    """

    def __init__(
        self,
        local: LocalState,
        lease: Lease,
        margins: Margins,
        sampled: Callable[[Attempt], None],
        file_steps: FileSteps,
        keeps: Callable[[Attempt, Report], bool],
    ) -> None:
        """`sampled` hears of each attempt that ends with samples. `keeps` may take a report."""
        self.attempts = local.attempts
        self.lost: set[str] = set()
        """Attempts that still use CPUs, memory and GPUs which the broker counts as free."""
        self.reports: list[Report] = []
        self.fault: str | None = None
        self.is_full = False
        """Whether a job that the broker counted as fitting has found no node with room."""
        self.is_used_up = False
        """Whether the scheduler refuses to start anything more in this allocation."""
        self.next_review = math.inf
        self._launcher = local.launcher
        self._processes = local.processes
        self._log_files = local.files
        self._process_table = local.process_table
        self._watchdog = local.watchdog
        self._lease = lease
        self._margins = margins
        self._sampled = sampled
        self._keeps = keeps
        self.file_steps = file_steps
        self._in_steps: dict[Attempt, AttemptResult | None] = {}
        """The attempts that are in their file steps, with the result of their command, if any."""
        self._by_pid: dict[int, Attempt] = {}
        self._output = AttemptOutput(local.files)
        self._endings = Endings(self._output, self.attempts.values(), self._find_fault)
        self._check_disk_at = time.monotonic() + _DISK_CHECK_SECONDS

    def start(
        self, claim: Claim, workflow: WorkflowRun, declared: Declared | None, suspended: float
    ) -> None:
        """Begin an attempt. `suspended` is the lease's count of lapsed time at its claim."""
        profile = claim.profile
        stdio = profile.stdio or workflow.settings.execution_config.stdio
        stem = log_stem(workflow.log_name, claim.job_id, claim.run_id, claim.attempt_id)
        attempt = self.attempts[claim.token] = Attempt(
            claim,
            workflow,
            stem,
            stdio,
            self._log_files.paths(claim, stem, stdio.mode, workflow.is_large(claim)),
            self._launcher.workdir(claim, workflow),
            declared,
            suspended,
            self._process_table.add(claim.token, profile.on_runner_lost != "hold"),
        )
        has_steps = declared or workflow.settings.file_store
        call = claim.details.call
        if has_steps or (call and (call.inputs or (call.files and workflow.is_away))):
            self._in_steps[attempt] = None
            self.next_review = min(self.next_review, self._margins.signal_at)
            self.file_steps.before_start(attempt)
        else:
            self._launch(attempt)

    def resume(self) -> None:
        """Start or report the attempts whose file steps have finished."""
        while self.file_steps.finished:
            attempt, result = self.file_steps.finished.popleft()
            if attempt not in self._in_steps:
                continue
            command_result = self._in_steps.pop(attempt)
            is_stopped, attempt.stop = attempt.stop is not None, None
            if command_result is None and (is_stopped or self.fault):
                self._report(attempt, _UNSTARTED)
            elif result is None:
                self._launch(attempt)
            else:
                if result.outcome is Outcome.FAILED and command_result not in (None, result):
                    after_exit.kill_detached(attempt, self._processes)
                self._report(attempt, result)

    def take_reports(self) -> list[Report]:
        """Hand over the reports that have been collected since the last call."""
        reports, self.reports = self.reports, []
        return reports

    def decline(self, claim: Claim) -> None:
        """Give a job back without starting it."""
        self.reports.append(Report(claim, Outcome.UNSTARTED, Measures(0)))

    def exited(self, exit: Exit, now: float) -> None:
        """Take note that the first process of an attempt has exited."""
        attempt = self._by_pid.pop(exit.pid)
        attempt.exit, attempt.ended = exit, now
        attempt.seconds = self._active_seconds(attempt, now)
        if attempt.stop:
            self.next_review = now  # The rest of its tree may still be saving its state.
        else:
            self._settle(attempt, now)

    def stop(self, attempt: Attempt, cause: str, grace: float) -> None:
        """Have an attempt signalled, and killed after `grace` seconds."""
        now = time.monotonic()
        if attempt.is_step:
            grace = max(grace, BRIEF_GRACE_SECONDS)  # A killed srun would leave its step running.
        kill_at = min(now + grace, self._margins.kill_at)
        if attempt.stop:
            cause, kill_at = attempt.stop.cause, min(kill_at, attempt.stop.kill_at)
        attempt.stop = Stop(cause, kill_at)
        self.next_review = now

    def review(self, now: float) -> None:
        """Enforce limits, and move on the attempts that are being stopped or are ending."""
        if now >= self._check_disk_at:
            self._check_disk_at = now + _DISK_CHECK_SECONDS
            self._stop_disk_filler()
        self.next_review = self._check_disk_at if self.attempts else math.inf
        for attempt in list(self.attempts.values()):
            if attempt in self._in_steps:
                self._enforce_in_steps(attempt, now)
            elif attempt.stop is None and attempt.exit:
                self._settle(attempt, now)
            if attempt.stop is None and attempt.pid:
                self._enforce(attempt, now)
        if stopping := [a for a in self.attempts.values() if a.stop and a not in self._in_steps]:
            for attempt in self._stopper.advance(stopping, time.monotonic()):
                if attempt.exit:
                    self._stopped(attempt, now)
            self.next_review = min(self.next_review, time.monotonic() + _WATCH_SECONDS)

    def check_host(self) -> bool:
        """Return whether this machine can run jobs, and set `fault` if it cannot."""
        if fault := self._find_fault():
            self.fault = str(fault)
        return fault is None

    def _find_fault(self) -> HostFault | None:
        try:
            self._launcher.check_host()
        except HostFault as fault:
            return fault
        return None

    def _stop_disk_filler(self) -> None:
        """Stop a job whose logs have filled their disk, since it may never notice by itself."""
        if self.attempts and (filler := self._output.disk_filler(self.attempts.values())):
            self.stop(filler, "disk_full", 0)

    @cached_property
    def _stopper(self) -> "Stopper":
        from torc.runner.jobs.stopping import Stopper

        return Stopper()

    def _launch(self, attempt: Attempt) -> None:
        def lapse() -> float:
            """Seconds of lapsed lease since the claim. If any, another runner may own the job."""
            return self._lease.term.suspended_until(time.monotonic()) - attempt.suspended_at_claim

        attempt.started = time.monotonic()
        attempt.suspended_before = self._lease.term.suspended_until(attempt.started)
        try:
            pid = self._launcher.start_job(attempt, unless=lambda: lapse() > 0)
        except HostFault as fault:
            self.fault, pid = str(fault), None
        except NoRoom:
            self.is_full, pid = True, None
        except (OSError, ValueError) as error:
            self._report(attempt, attempt_result.of_launch_failure(error))
            return
        if pid is None:
            self._report(attempt, _UNSTARTED)
            return
        self._track(attempt, pid)
        due = min(self._margins.signal_at, attempt.started + _timeout(attempt))
        self.next_review = min(self.next_review, due, self._check_disk_at)
        lapsed = lapse()
        if lapsed > self._lease.brief_lapse and attempt.claim.profile.on_runner_lost != "hold":
            self.stop(attempt, "stopped", 0)
            self.review(time.monotonic())
        elif lapsed > 0:
            self._watchdog.wake()  # It suspends this job like the others.

    def _track(self, attempt: Attempt, pid: int) -> None:
        attempt.pid, attempt.exit, attempt.leftovers = pid, None, None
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

    def _enforce_in_steps(self, attempt: Attempt, now: float) -> None:
        """Stop waiting for the file steps of an attempt that has to end."""
        if attempt.stop is None and now >= self._margins.signal_at:
            self.stop(attempt, "end_time", math.inf)
        result, stop = self._in_steps[attempt], attempt.stop
        if stop is None or (result and now < stop.kill_at):
            due = stop.kill_at if stop else self._margins.signal_at
            self.next_review = min(self.next_review, due)
            return
        del self._in_steps[attempt]
        if result and result.outcome is Outcome.COMPLETED:  # Its outputs were never checked.
            result = attempt_result.of_stop(attempt, stop.cause, 0)
        self._report(attempt, result or _UNSTARTED)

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
        """Conclude an attempt whose command ended by itself, unless it is too soon to tell how."""
        assert attempt.exit
        if attempt.pid:
            seconds = self._active_seconds(attempt, now)
            if pause := after_exit.await_leftovers(attempt, self._processes, seconds):
                self.next_review = min(self.next_review, now + pause)
                return
            attempt.ended, attempt.seconds = now, seconds
            self._release(attempt)
        if attempt.report:
            if code := attempt.exit.code:
                log.warning("The recovery script of %r exited with %d", attempt.claim.name, code)
            self._publish(attempt, attempt.report)
            return
        result, doubt_seconds = after_exit.judge(attempt, self._launcher.allocation is not None)
        if now < attempt.ended + doubt_seconds:
            self.next_review = min(self.next_review, now + 4 * _WATCH_SECONDS)
        else:
            self._conclude(attempt, self._diagnosed(attempt, result))

    def _diagnosed(self, attempt: Attempt, result: AttemptResult) -> AttemptResult:
        """Correct a failure that was the scheduler's doing."""
        allocation = self._launcher.allocation
        if allocation is None or result.outcome is not Outcome.FAILED:
            return result
        diagnosis = allocation.diagnose(result.code, log_files.tail(attempt.logs))
        self.is_used_up |= diagnosis == "used_up"
        return attempt_result.of_diagnosis(attempt, result, diagnosis)

    def _conclude(self, attempt: Attempt, result: AttemptResult) -> None:
        if result.outcome is Outcome.FAILED and attempt.exit:
            after_exit.kill_detached(attempt, self._processes)
        has_files = attempt.declared or (attempt.workflow.is_away and attempt.outputs)
        if attempt.exit and (has_files or attempt.claim.profile.has_patterns):
            self._log_files.restore(attempt.logs)
            self._in_steps[attempt] = result
            self.file_steps.after_end(attempt, result)
        else:
            self._report(attempt, result)

    def _report(self, attempt: Attempt, result: AttemptResult) -> None:
        report, script = self._endings.report(attempt, result)
        if report.outcome is Outcome.LOST and attempt.exit:
            after_exit.kill_detached(attempt, self._processes)  # It may have exited with 0.
        if self._endings.fault:
            self.fault = str(self._endings.fault)
        if attempt.usage:
            self._sampled(attempt)
        if not (script and self._recover(attempt, report, script)):
            self._publish(attempt, report)

    def _recover(self, attempt: Attempt, report: Report, script: str) -> bool:
        """Start the recovery script that comes before a retry, and return whether it runs."""
        try:
            pid = self._launcher.start_recovery(attempt, script, report.measures.return_code)
        except (HostFault, OSError, ValueError) as error:
            log.warning("Cannot start the recovery script of %r: %s", attempt.claim.name, error)
            return False
        attempt.report, attempt.over_memory, attempt.signalled = report, False, False
        self._track(attempt, pid)
        self.next_review = min(self.next_review, self._margins.signal_at)
        return True

    def _publish(self, attempt: Attempt, report: Report) -> None:
        if attempt.report:
            log_files.remove_empty(attempt.logs)
        self._launcher.free_resources(attempt)
        if attempt.nodes:
            self.is_full = False
        self._process_table.remove(attempt.table_offset)
        del self.attempts[attempt.claim.token]
        self.lost.discard(attempt.claim.token)
        if changes := self._launcher.take_changes(attempt.claim):
            report = replace(report, changes=changes)
        if not self._keeps(attempt, report):
            self.reports.append(report)


def _timeout(attempt: Attempt) -> float:
    """The seconds for which an attempt may run. A recovery script has no limit."""
    return (not attempt.report and attempt.claim.profile.time_limit_seconds) or math.inf
