"""Keeps a change that was held up, by a broker or a server that hung, from being made later."""

from msgspec import Struct

from torc.http.dashboard.backend import Backend
from torc.http.dashboard.overview import Document
from torc.model.errors import Conflict
from torc.services.broker import broker_time


class Deadline(Struct):
    """What any request for a change may add to its own fields."""

    begin_by: float | None = None
    """On the broker's clock, which the page has just read from the `heartbeat`."""


def heartbeat(backend: Backend, query: Struct) -> Document:
    """Return the broker's time, which shows that both it and this server answer."""
    return {"now": broker_time(backend.store)}


def refuse_late(backend: Backend, deadline: Deadline) -> None:
    """Raise Conflict if the deadline has passed."""
    if deadline.begin_by is not None and broker_time(backend.store) > deadline.begin_by:
        raise Conflict("the request was held up for too long, so nothing was changed")
