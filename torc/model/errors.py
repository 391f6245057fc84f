"""Defines the errors that are written for the user. The CLI prints them without a traceback."""

from collections.abc import Iterable


class TorcError(Exception):
    """Base of every error that torc raises on purpose."""


class InvalidInput(TorcError, ValueError):
    """A value that the user gave cannot be used."""


class NotFound(TorcError):
    """No such workflow, job, runner or record."""


class Conflict(TorcError):
    """The request does not suit the current state, and nothing was changed."""


class BrokerError(TorcError):
    """The broker cannot be used, and trying again will not help."""


class BrokerUnavailable(BrokerError):
    """The broker is down, busy, failing over or unable to write. Trying again may help."""


class BrokerGone(BrokerError):
    """The broker's data was deleted, so that even a runner has nothing to wait for."""


def suggestion(word: str, known: Iterable[str]) -> str:
    """The end of an error message that names the nearest known word, or nothing."""
    from difflib import get_close_matches  # Every command imports this module.

    by_folded = {name.casefold(): name for name in known}
    nearest = get_close_matches(word.casefold(), by_folded, n=1)
    return f"; did you mean {by_folded[nearest[0]]!r}?" if nearest else ""
