"""Defines the ways in which a scheduler's command fails. Each back end tells them apart."""

from torc.model.errors import TorcError


class SchedulerError(TorcError):
    """A scheduler's command failed. The message has the scheduler's own words."""


class NoAnswer(SchedulerError):
    """The scheduler did not say whether it did what it was asked."""


class QuotaReached(SchedulerError):
    """The scheduler refused a submission for now, since the user has too many jobs."""


class WalltimeRefused(SchedulerError):
    """The scheduler refused a submission because its queue allows less time."""


class TooLarge(SchedulerError):
    """The scheduler refused a submission because no node, or no limit, allows so much."""
