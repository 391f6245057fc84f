"""Defines the errors of refused requests, each with the HTTP status that the original gives it."""

import json
from http import HTTPStatus

from torc.model.errors import TorcError


class OpenApiException(TorcError):
    """Base of the exceptions in this module."""


class ApiException(OpenApiException):
    """A refused request, with its HTTP status, reason and body."""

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
    """A request that is malformed: status 400."""


class NotFoundException(ApiException):
    """A request for something that does not exist: status 404."""


class ConflictException(ApiException):
    """A request that the present state does not allow: status 409."""


class UnprocessableEntityException(ApiException):
    """A request with a value that is refused: status 422."""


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
