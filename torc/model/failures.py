"""Finds the message and the signature of a failure."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from signal import Signals

from torc.model.attempts import Measures

MATCHED = "fail_if matched: "
"""Comes before the matching line in torc's note."""
LONGEST_MESSAGE = 500

_NOTE = "torc: "
_CAUSES_WITHOUT_NOTE = {"runner_lost": "its runner was lost", "stopped": "it was stopped"}
_SIGNAL_NAMES = {128 + number.value: number.name for number in Signals}
_COMPLAINTS = (b"error", b"fatal", b"exception", b"assert", b"panic", b"fail")
_SAYS_NO_CAUSE = r"""(?xi)
    \S*make(?:\[\d+\])?:\ .*(?:Error\ \d+|because\ of\ errors\.) | collect2:\ .*
    | (?: [\W\d] | UVM_ | test | simulation | with | total | fatal | (?:error|warning|failure)s?
        | generated | passed | failed | skipped | in\b | (?<=\d)s )++"""
"""Fits a line that only counts errors or passes one on, such as `UVM_ERROR : 3` or make's last."""
_COMPLAINTS_TRIED = 10
_BARE_CODE = re.compile(r"exit code -?[0-9]+")
_DIGITS_AS_ZEROS = bytes.maketrans(b"123456789", b"0" * 9)
COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_MASKS = r"""(?x)
      (?P<time> \d{4}-\d\d-\d\d(?:[T\ ]\d\d:\d\d(?::\d\d(?:[.,]\d+)?)?(?:Z|[-+]\d\d:?\d\d)?)?
                | \b\d\d?:\d\d:\d\d(?:[.,]\d+)?
                | \b\d+(?:\.\d+)?\ ?[fpnum]?s\b )
    | (?P<path> (?:\b[A-Za-z]:\\|(?<![\w.~-])[\w.~-]*[/\\])[\w.~/\\+@=-]*[A-Za-z][\w/\\+@=-]*
                (?:\.\w+)* )
    | (?P<n> \b0[xX][0-9a-fA-F_]+ | \d*'[sS]?[bBoOdDhH][0-9a-fA-FxXzZ_]+\b
           | (?:(?<==)|(?<=got\ )|(?<=exp\ )|(?<=expected\ )|(?<=actual\ ))
             [0-9a-fA-FxXzZ]{2,}\b(?![.:'-]\w)
           | \b[a-fA-F]*\d[0-9a-fA-F]*\b(?!\.\d)
           | (?:(?<![\w.])-)?\d+(?:\.\d+)?(?:[eE][-+]?\d+)? )"""


def failure_message(measures: Measures) -> str:
    """Return the one line that best says why an attempt failed.

    That is torc's own note if torc failed it, else the last line of its output that names an
    error, else the signal that killed it, else its last line.
    """
    return _line_of(measures) or f"exit code {measures.return_code}"


def failure_signature(measures: Measures) -> str:
    """Return an attempt's message with its numbers, times and paths masked."""
    return signature_of(failure_message(measures))


def signature_of(message: str) -> str:
    """Mask the numbers, times and paths in a message. A bare exit code is kept."""
    if _BARE_CODE.fullmatch(message):
        return message
    # Lines that differ only in their digits are then masked once.
    return _masked(message.encode().translate(_DIGITS_AS_ZEROS))


def signal_name(return_code: int) -> str | None:
    """Name the signal that a shell reports with this code, if any."""
    return _SIGNAL_NAMES.get(return_code)


@lru_cache(maxsize=4096)
def _masked(line: bytes) -> str:
    return " ".join(re.sub(_MASKS, lambda found: f"<{found.lastgroup}>", line.decode()).split())


def _line_of(measures: Measures) -> str:
    text = measures.tail or ""
    text = (COLOUR.sub("", text) if "\x1b" in text else text).rstrip()
    last = text[text.rfind("\n") + 1 :]
    if measures.cause and last.startswith(_NOTE):
        return last.removeprefix(_NOTE).removeprefix(MATCHED)[:LONGEST_MESSAGE]
    if measures.cause in _CAUSES_WITHOUT_NOTE:
        return _CAUSES_WITHOUT_NOTE[measures.cause]
    while last.startswith(_NOTE) and "\n" in text:
        text = text[: -len(last)].rstrip()
        last = text[text.rfind("\n") + 1 :]
    for line in islice(_complaints(text.encode()), _COMPLAINTS_TRIED):
        if not re.fullmatch(_SAYS_NO_CAUSE, line):
            return line
    if signal := signal_name(measures.return_code):
        return f"killed by {signal}"
    return next(_complaints(text.encode()), last.strip()[:LONGEST_MESSAGE])


def _complaints(text: bytes) -> Iterator[str]:
    """Yield the lines that have a word such as `error`, from the last to the first."""
    lowered, end = text.lower(), len(text)
    while (at := max([lowered.rfind(word, 0, end) for word in _COMPLAINTS])) >= 0:
        start = text.rfind(b"\n", 0, at) + 1
        yield text[start:end].partition(b"\n")[0].decode().strip()[:LONGEST_MESSAGE]
        end = start
