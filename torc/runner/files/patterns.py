"""Judges an attempt by its job's `fail_if` and `pass_if` patterns, once its command has ended."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from torc.model.attempts import Outcome
from torc.model.failures import LONGEST_MESSAGE, MATCHED
from torc.runner.jobs.attempt import Attempt
from torc.runner.jobs.attempt_result import AttemptResult

BLOCK_BYTES = 1 << 20
"""Only a line longer than this may be searched in pieces."""
_COLOUR = re.compile(rb"\x1b\[[0-9;]*m")


class OutputPatterns:
    """The file step that searches an attempt's output."""

    def before_start(self, attempt: Attempt) -> None:
        """Do nothing, since there is no output yet."""

    def after_end(self, attempt: Attempt, result: AttemptResult) -> AttemptResult:
        """Fail an attempt whose output says so. A command that failed keeps its exit code."""
        profile = attempt.claim.profile
        lost = [pipe for pipe in attempt.pipes if not pipe.finish()]
        if result.cause or not profile.has_patterns:
            return result
        if lost:
            return _unsearched(attempt, result, "some of it could not be written")
        missing = list(profile.pass_if) if result.outcome is Outcome.COMPLETED else []
        try:
            for block in _blocks(attempt):
                if (line := _first_line(block, profile.fail_if)) is not None:
                    note = MATCHED + line
                    return AttemptResult(Outcome.FAILED, result.code or 1, "fail_if", note)
                missing = [pattern for pattern in missing if not _compiled(pattern).search(block)]
                if not (missing or profile.fail_if):
                    break
        except OSError as error:
            return _unsearched(attempt, result, str(error.strerror))
        if missing:
            return AttemptResult(Outcome.FAILED, 1, "pass_if", f"no line matched `{missing[0]}`")
        return result


def _unsearched(attempt: Attempt, result: AttemptResult, reason: str) -> AttemptResult:
    cause = "fail_if" if attempt.claim.profile.fail_if else "pass_if"
    note = f"cannot search its output: {reason}"
    return AttemptResult(Outcome.FAILED, result.code or 1, cause, note)


def _blocks(attempt: Attempt) -> Iterator[bytes]:
    """Yield whole lines of stdout and then stderr, as UTF-8 without colours or carriage returns."""
    for path in dict.fromkeys(filter(None, attempt.logs)):
        with open(path, "rb") as log:
            while block := log.read(BLOCK_BYTES):
                block += log.readline(BLOCK_BYTES)
                if not block.isascii():
                    block = block.decode(errors="replace").encode()
                if b"\r" in block:
                    block = block.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
                yield (_COLOUR.sub(b"", block) if b"\x1b" in block else block).removesuffix(b"\n")


def _first_line(block: bytes, patterns: tuple[str, ...]) -> str | None:
    starts = [found.start() for each in patterns if (found := _compiled(each).search(block))]
    if not starts:
        return None
    at = min(starts)
    start = max(block.rfind(b"\n", 0, at) + 1, at - LONGEST_MESSAGE // 2)
    line = block[start : start + 4 * LONGEST_MESSAGE].partition(b"\n")[0]
    return line.decode(errors="replace").strip()[:LONGEST_MESSAGE]


@lru_cache(maxsize=256)
def _compiled(pattern: str) -> Any:
    """Compile a pattern for single lines. RE2 takes linear time, and lets other threads run."""
    import re2  # Slow to import, and most jobs have no patterns.

    options = re2.Options()
    options.never_nl, options.never_capture, options.log_errors = True, True, False
    return re2.compile(f"(?m){pattern}".encode(), options)
