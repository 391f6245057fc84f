"""Turns an attempt whose processes have ended into the report that the broker gets."""

import logging
from collections.abc import Callable, Collection

from torc.model.attempts import Outcome, Report
from torc.model.errors import InvalidInput
from torc.model.http_servers import without_tokens
from torc.runner.jobs import attempt_result, metrics_file
from torc.runner.jobs.attempt import Attempt
from torc.runner.jobs.attempt_output import AttemptOutput
from torc.runner.jobs.attempt_result import AttemptResult
from torc.runner.logs import files as log_files
from torc.runner.options import FAILURES
from torc.runner.processes.interface import DiskFull, HostFault

log = logging.getLogger(__name__)


class Endings:
    """Decides whether a failure is the job's or the machine's, and whether a retry follows."""

    def __init__(
        self,
        output: AttemptOutput,
        running: Collection[Attempt],
        find_fault: Callable[[], HostFault | None],
    ) -> None:
        """`running` is a live view of the runner's attempts. `find_fault` checks the machine."""
        self._output = output
        self._running = running
        self._find_fault = find_fault
        self.fault: HostFault | None = None
        """What the latest `report` found wrong with this machine."""

    def report(self, attempt: Attempt, result: AttemptResult) -> tuple[Report, str | None]:
        """Finish the attempt's logs. Returns its report, and the recovery script to run, if any."""
        sizes, self.fault = self._output.collect(attempt)
        if self.fault:
            result = attempt_result.of_full_disk(result, self.fault)
        elif result.outcome is Outcome.FAILED:
            result = self._allowing_for_the_machine(attempt, result)
        said = "" if result.outcome is Outcome.COMPLETED else log_files.tail(attempt.logs)
        notes = [*attempt.notes, *filter(None, [result.note])]
        try:
            metrics = metrics_file.take(attempt.metrics_file)
        except InvalidInput as error:
            metrics = None
            notes.insert(0, f"its metrics are left out, since {error}")
            log.warning("The metrics of %r are left out, since %s", attempt.claim.name, error)
            if result.outcome is Outcome.COMPLETED:
                result = result._replace(cause="bad_metrics")
        is_whole_step = attempt.is_step and result.outcome is Outcome.COMPLETED
        of_step = _notes_of_step(attempt) if is_whole_step else ()
        for note in notes:
            log_files.add_note(attempt.logs, note)
            sizes = log_files.sizes_of(attempt.logs)
        notes += of_step
        try:
            log_place = self._output.put_away(attempt, result.outcome)
        except HostFault as fault:
            self.fault, log_place = fault, None
            if isinstance(fault, DiskFull):
                result = attempt_result.of_full_disk(result, fault)
                notes += filter(None, [result.note])
        if notes and result.cause is None and result.outcome is Outcome.COMPLETED:
            result = result._replace(cause="leftovers")
        tail = "\n".join([said, *(f"torc: {note}" for note in notes)]).lstrip("\n") or None
        if tail and "/t/" in tail:
            tail = without_tokens(tail.encode(errors="replace")).decode()
        measures = attempt_result.measures(attempt, result, tail, log_place, sizes, metrics)
        claim, outcome = attempt.claim, result.outcome
        if outcome in FAILURES:
            handler = attempt.workflow.handlers.get(claim.profile.failure_handler or "")
            rule = attempt_result.matching_rule(handler, result.code)
            if rule and claim.retries_used < rule.max_retries:
                delay = attempt_result.retry_delay(rule, claim.retries_used)
                return Report(claim, Outcome.RETRY, measures, delay), rule.recovery_script
            if rule is None and attempt.workflow.settings.use_pending_failed:
                outcome = Outcome.PENDING_FAILED
        return Report(claim, outcome, measures), None

    def _allowing_for_the_machine(self, attempt: Attempt, failure: AttemptResult) -> AttemptResult:
        """A failure on a broken machine is not held against the job, unless it may be the cause."""
        self.fault = self._find_fault()
        if not (self.fault or self._output.met_a_full_disk(attempt)):
            return failure
        if not attempt.exit:
            return failure._replace(outcome=Outcome.UNSTARTED)
        if isinstance(self.fault, DiskFull) and not self._output.disk_filler(self._running):
            return attempt_result.of_full_disk(failure, self.fault)
        return failure._replace(outcome=Outcome.HANDED_BACK)


def _notes_of_step(attempt: Attempt) -> list[str]:
    """What a step's wrapper said, on the last line of its stderr, of leftovers that it killed."""
    last_line = log_files.tail((None, attempt.logs[1])).rpartition("\n")[2]
    _, opening, rest = last_line.partition("torc: killed what the command left running: ")
    return [(opening + rest).removeprefix("torc: ")] if opening else []
