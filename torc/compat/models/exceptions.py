"""A refused request, with the HTTP status that the original Torc's server would give it."""

import json
from http import HTTPStatus

from torc.model.errors import TorcError


class OpenApiException(TorcError):
    """Base of the exceptions in this module."""


class ApiException(OpenApiException):
    def __init__(
        self, status: int | None = None, reason: str | None = None, *, body: str | None = None
    ) -> None:
        super().__init__(status, reason)
        self.status = status
        self.reason = reason
        self.body = body
        self.data = self.headers = None
        self.message = body or ""

    def __str__(self) -> str:
        return f"({self.status}) {self.reason}: {self.message}"


class BadRequestException(ApiException):
    """400"""


class NotFoundException(ApiException):
    """404"""


class ConflictException(ApiException):
    """409"""


class UnprocessableEntityException(ApiException):
    """422"""


class ServiceException(ApiException):
    """501, for a method that this torc does not have."""


_KINDS = {
    404: NotFoundException,
    409: ConflictException,
    422: UnprocessableEntityException,
    501: ServiceException,
}


def refusal(status: int, message: str) -> ApiException:
    """Make the exception that the original's client raises for a response with this status."""
    error = _KINDS[status](status, HTTPStatus(status).phrase, body=error_body(status, message))
    error.message = message
    return error


def error_body(status: int, message: str) -> str:
    """Write an `ErrorResponse` as JSON."""
    kind = HTTPStatus(status).name.title().replace("_", "")
    return json.dumps({"error": {"error": kind, "message": message}, "message": message})
