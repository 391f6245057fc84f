"""Decides how an attempt ended, and what its workflow wants done about it."""

import os
from typing import NamedTuple

from torc.model.attempts import Measures, Outcome
from torc.model.graph import parameters_of
from torc.model.resources import DEFAULT_REQUIREMENT
from torc.model.units import format_memory, format_time_limit
from torc.model.workflow import FailureHandler, RetryRule
from torc.runner.jobs.attempt import Attempt
from torc.runner.processes.interface import Exit, HostFault
from torc.schedulers.current import Diagnosis
from torc.util.text import first_few

LAUNCH_FAILURE_CODE = 127
LONGEST_RETRY_DELAY_SECONDS = 7 * 24 * 3600


class AttemptResult(NamedTuple):
    """How an attempt ended, before its failure handler has had its say."""

    outcome: Outcome
    code: int
    cause: str | None = None
    note: str | None = None
    """A line for the job's log that explains the cause."""


SUCCESS = AttemptResult(Outcome.COMPLETED, 0)


def of_stop(attempt: Attempt, cause: str, code: int) -> AttemptResult:
    """The result of an attempt that torc stopped. It has not completed, whatever its exit code."""
    config = attempt.workflow.settings.execution_config
    profile = attempt.claim.profile
    if cause == "memory":
        note = f"killed for using more than its {format_memory(profile.requirement.memory_bytes)}"
        return AttemptResult(Outcome.FAILED, config.oom_exit_code, cause, f"{note} of memory")
    if cause == "timeout":
        note = f"stopped at its timeout of {format_time_limit(profile.time_limit_seconds or 0)}"
        return AttemptResult(Outcome.TERMINATED, config.timeout_exit_code, cause, note)
    if cause == "end_time":
        # A job that declares a runtime is claimed only if that fits, so it has had its chance.
        needs = profile.requirement
        overran = needs != DEFAULT_REQUIREMENT or attempt.seconds > needs.runtime_seconds
        outcome = Outcome.OVERRAN if overran else Outcome.HANDED_BACK
        return AttemptResult(
            outcome, config.timeout_exit_code, cause, "stopped at the runner's end time"
        )
    if cause == "disk_full":
        return AttemptResult(Outcome.LOST, code or 1, cause, "stopped, as its output filled a disk")
    return AttemptResult(Outcome.HANDED_BACK, code, cause)


def of_diagnosis(
    attempt: Attempt, failure: AttemptResult, diagnosis: Diagnosis | None
) -> AttemptResult:
    """The result of a failed attempt, given what its scheduler had to do with that."""
    if diagnosis == "memory":
        code = attempt.workflow.settings.execution_config.oom_exit_code
        return AttemptResult(
            Outcome.FAILED, code, "memory", "killed for its memory by the scheduler"
        )
    if diagnosis == "used_up":
        # A job that starts steps itself gets only a few tries, as it may need too many.
        outcome = Outcome.UNSTARTED if attempt.is_step else Outcome.LOST
        return AttemptResult(outcome, failure.code, "step_limit", "the allocation ran out of steps")
    return failure


def of_full_disk(result: AttemptResult, fault: HostFault) -> AttemptResult:
    """The result of an attempt that may have filled a disk, so that some of its output is missing.

    It counts as lost: another machine may have the room, but the job gets only a few tries.
    """
    if result.outcome not in (Outcome.COMPLETED, Outcome.FAILED):
        return result
    return AttemptResult(Outcome.LOST, result.code or 1, "disk_full", str(fault))


def of_outputs_cut_short(paths: list[str]) -> AttemptResult:
    """The result of a command that succeeded, but left an idle process with an output open."""
    return AttemptResult(Outcome.FAILED, 1, "cut_short", f"output {paths[0]} may be incomplete")


def of_missing_outputs(paths: list[str]) -> AttemptResult:
    """The result of a command that succeeded without writing these output files."""
    note = f"missing output {first_few(paths, 1)}"
    if os.path.exists(paths[0]):
        note += ": it is older than this job; `allow_unchanged: true` on the file would accept it"
    return AttemptResult(Outcome.FAILED, 1, "missing_output", note)


def of_launch_failure(error: OSError | ValueError) -> AttemptResult:
    """The result of a command that could not be started."""
    reason = str(error)
    if isinstance(error, OSError) and error.filename:
        reason = f"{error.filename}: {error.strerror}"
    return AttemptResult(Outcome.FAILED, LAUNCH_FAILURE_CODE, "launch", f"cannot start: {reason}")


def matching_rule(handler: FailureHandler | None, code: int) -> RetryRule | None:
    """The first rule that lists the code, or else the first that takes any."""
    rules = handler.rules if handler else ()
    listing = (rule for rule in rules if code in rule.exit_codes)
    general = (rule for rule in rules if rule.match_all_exit_codes)
    return next(listing, None) or next(general, None)


def retry_delay(rule: RetryRule, retries_used: int) -> float:
    """The seconds to wait before the next retry."""
    try:
        grown = rule.delay_seconds * float(rule.backoff) ** retries_used
    except OverflowError:
        grown = rule.delay_seconds and LONGEST_RETRY_DELAY_SECONDS
    return min(grown, LONGEST_RETRY_DELAY_SECONDS)


def measures(
    attempt: Attempt,
    result: AttemptResult,
    tail: str | None,
    log_place: str | None,
    log_sizes: tuple[int, int],
    metrics: str | None,
) -> Measures:
    """All that the broker stores of an attempt besides its outcome."""
    settings, claim = attempt.workflow.settings, attempt.claim
    observed = attempt.exit and settings.resource_monitor.jobs and not attempt.is_step
    return Measures(
        result.code,
        round(attempt.seconds, 4),
        None if attempt.workdir == settings.submission_dir else attempt.workdir,
        *(_use(attempt, attempt.exit) if attempt.exit and observed else _UNKNOWN_USE),
        result.cause,
        tail,
        log_place,
        log_sizes,
        parameters_of(claim.profile, claim.details) if claim.details.parameter_values else None,
        metrics,
        attempt.digests,
        attempt.value,
    )


_Use = tuple[int | None, int | None, float | None, float | None]
_UNKNOWN_USE: _Use = (None, None, None, None)


def _use(attempt: Attempt, exit: Exit) -> _Use:
    """Peak and average memory, then CPU. The kernel sees between samples, but only one process."""
    usage = attempt.usage
    cpu_seconds = max(exit.cpu_seconds, usage.cpu_seconds) if usage else exit.cpu_seconds
    cpu_percent = round(cpu_seconds / attempt.seconds * 100, 1) if attempt.seconds > 0 else 0
    if usage is None:
        return exit.peak_memory_bytes, None, None, cpu_percent
    if usage.works_elsewhere and not attempt.over_memory:
        return _UNKNOWN_USE
    # The kernel's peak includes mapped files, which are not use.
    kernels_peak = None if usage.maps_large_files else exit.peak_memory_bytes
    return (
        max(usage.peak_memory_bytes, kernels_peak or 0),
        usage.avg_memory_bytes,
        max(usage.peak_cpu_percent, cpu_percent),
        cpu_percent,
    )
