"""Reads and sets limits: the counted resources, such as licences, that all runners share."""

from typing import Literal
from urllib.parse import unquote

import msgspec

from torc.model.errors import Conflict, InvalidInput, NotFound
from torc.model.records import Limit
from torc.store.connection.broker import Broker, Refused
from torc.store.layout.clock import seconds
from torc.store.layout.keys import Key
from torc.store.layout.rows import escape

MAX_LIMIT = 10**9

Source = Literal["user", "count", "failure"]
"""Who sets a total: a user, a followed command with its count, or that command's failure."""


class Limits:
    """The limits of a namespace."""

    def __init__(self, broker: Broker) -> None:
        self._broker = broker

    def list(self) -> list[Limit]:
        """Read every limit with its use, by name."""
        flat = self._broker.call("HGETALL", self._broker.key(Key.LIMITS))
        stored = zip(flat[::2], map(msgspec.json.decode, flat[1::2]), strict=True)
        limits = [
            Limit(
                unquote(name),
                int(limit["total"]),
                int(limit["used"]),
                limit.get("set_by"),
                seconds(limit.get("followed_at")),
            )
            for name, limit in stored
        ]
        return sorted(limits, key=lambda limit: limit.name)

    def set(self, name: str, amount: int, source: Source = "user") -> None:
        """Create a limit or change its total. Running jobs keep what they have."""
        if not name.strip() or not 0 <= amount <= MAX_LIMIT:
            raise InvalidInput(f"a limit needs a name, and an amount from 0 to {MAX_LIMIT:,}")
        args = {"name": escape(name), "amount": amount, "server": self._broker.server_id}
        self._broker.run("set_limit", args | {"source": source})

    def delete(self, name: str) -> None:
        """Delete a limit that is not in use. Jobs that need it wait until it is set again."""
        if name not in (limit.name for limit in self.list()):
            raise NotFound(f"there is no limit named {name!r}")
        try:
            self._broker.run("set_limit", {"name": escape(name), "shown_name": name})
        except Refused:
            raise Conflict(
                f"running jobs use some of {name!r}; set it to 0 until they end"
            ) from None
