"""Defines the exceptions of the original Torc's client. torc's own are in `torc.model.errors`."""

from torc.model.errors import TorcError


class TorcBaseException(TorcError):
    """Base of the exceptions in this module."""


class ExecutionError(TorcBaseException):
    """A command failed."""


class InvalidParameter(TorcBaseException):
    """An argument cannot be used."""


class InvalidWorkflow(TorcBaseException):
    """A workflow cannot be used."""


class DatabaseOffline(TorcBaseException):
    """The broker cannot be reached."""


class TorcOperationNotAllowed(TorcBaseException):
    """The operation is refused."""
