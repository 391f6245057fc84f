"""Makes users' text safe to show, and puts counts and lists into words."""

import re
from collections.abc import Sequence

# Control characters, line and paragraph separators, direction overrides and lone surrogates.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str, *, multiline: bool = False) -> str:
    """Spell out whatever could move a terminal's cursor or change its state, as in `\\x1b`.

    With `multiline`, line ends and tabs are kept.
    """
    if text.isprintable():
        return text
    kept = "\n\t" if multiline else ""
    return _UNSAFE.sub(
        lambda found: found[0] if found[0] in kept else ascii(found[0])[1:-1],
        text.replace("\r\n", "\n") if multiline else text,
    )


def counted(count: int, noun: str) -> str:
    """A count with its noun, as in `1 job` and `1,000 jobs`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def first_few(names: Sequence[object], most: int = 5) -> str:
    """Join the first names, and count the rest, as in `a, b and 7 more`."""
    more = len(names) - most
    return ", ".join(map(str, names[:most])) + f" and {more:,} more" * (more > 0)
