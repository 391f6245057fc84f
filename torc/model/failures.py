"""Finds the message and the signature of a failure, and reads a limit on failures."""

import re

from torc.model.attempts import Measures
from torc.model.errors import InvalidInput

MATCHED = "fail_if matched: "
"""Comes before the matching line in torc's note."""
LONGEST_MESSAGE = 500

_NOTE = "torc: "
_CAUSES_WITHOUT_NOTE = {"runner_lost": "its runner was lost", "stopped": "it was stopped"}
_COMPLAINT = re.compile(r"error|fatal|exception|assert|panic|fail", re.IGNORECASE)
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_MASKS = re.compile(
    r"""(?P<time> \d{4}-\d\d-\d\d(?:[T\ ]\d\d:\d\d(?::\d\d(?:[.,]\d+)?)?(?:Z|[-+]\d\d:?\d\d)?)?
                | \b\d\d?:\d\d:\d\d(?:[.,]\d+)?
                | \b\d+(?:\.\d+)?\ ?[fpnum]?s\b )
    | (?P<path> (?:\b[A-Za-z]:\\|(?<![\w.~-])[\w.~-]*[/\\])[\w.~/\\+@=-]*[A-Za-z][\w/\\+@=-]*
                (?:\.\w+)* )
    | (?P<n> \b0[xX][0-9a-fA-F_]+ | \d*'[sS]?[bBoOdDhH][0-9a-fA-FxXzZ_]+\b
           | \b[a-fA-F]*\d[0-9a-fA-F]*\b(?!\.\d)
           | (?:(?<![\w.])-)?\d+(?:\.\d+)?(?:[eE][-+]?\d+)? )""",
    re.VERBOSE,
)


def failure_limit(written: int | str | None) -> int | str | None:
    """Return `max_failures` as a count, or as a share such as `5%`. Raises InvalidInput."""
    if written is None:
        return None
    text = str(written).strip()
    if re.fullmatch(r"[0-9]{1,9}", text) and int(text):
        return int(text)
    share = re.fullmatch(r"([0-9]{1,3}(?:\.[0-9]{1,6})?) ?%", text)
    if share and 0 < float(share[1]) <= 100:
        return f"{share[1]}%"
    raise InvalidInput(f"max_failures must be a count from 1 or a share such as 5%, not {text!r}")


def failure_message(measures: Measures) -> str:
    """Return the one line that best says why an attempt failed.

    That is torc's own note if torc failed it, else the last line of its output that sounds like an
    error, else its last line.
    """
    return _line_of(measures) or f"exit code {measures.return_code}"


def failure_signature(measures: Measures) -> str:
    """Return an attempt's message with its numbers, times and paths masked."""
    line = _line_of(measures)
    if not line:
        return failure_message(measures)
    return " ".join(_MASKS.sub(lambda found: f"<{found.lastgroup}>", line).split())


def _line_of(measures: Measures) -> str:
    lines = [line for line in _COLOUR.sub("", measures.tail or "").split("\n") if line.strip()]
    if measures.cause and lines and lines[-1].startswith(_NOTE):
        return lines[-1].removeprefix(_NOTE).removeprefix(MATCHED)
    if measures.cause in _CAUSES_WITHOUT_NOTE:
        return _CAUSES_WITHOUT_NOTE[measures.cause]
    own = [line for line in lines if not line.startswith(_NOTE)] or lines or [""]
    line = next(filter(_COMPLAINT.search, reversed(own)), own[-1])
    return line.strip()[:LONGEST_MESSAGE]
