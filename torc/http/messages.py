"""Reads the body of a request, and chooses the status for an error."""

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request

from torc.model.errors import BrokerError, Conflict, NotFound
from torc.services.access.identity import Forbidden

_STATUSES = ((Forbidden, 403), (NotFound, 404), (Conflict, 409), (BrokerError, 503))


async def read_body(request: Request, limit: int) -> bytes:
    """Read a body of at most `limit` bytes. A longer one is refused without being kept."""
    too_long = HTTPException(413, f"a request's body may have at most {limit:,} bytes")
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_long
    body = bytearray()
    try:
        async for piece in request.stream():
            body += piece
            if len(body) > limit:
                raise too_long
    except ClientDisconnect:
        raise HTTPException(400, "the body was cut short") from None
    return bytes(body)


def status_of(error: Exception, otherwise: int) -> int:
    """Return the status that goes with one of torc's errors."""
    return next((status for kind, status in _STATUSES if isinstance(error, kind)), otherwise)
