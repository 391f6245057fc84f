"""Counted resources that the whole fleet shares, such as licences."""

from urllib.parse import unquote

import msgspec

from torc.model.errors import Conflict, InvalidInput, NotFound
from torc.model.records import Limit
from torc.store.connection.broker import Broker, Refused
from torc.store.layout.keys import Key
from torc.store.layout.rows import escape

MAX_LIMIT = 10**9


class Limits:
    def __init__(self, broker: Broker) -> None:
        self._broker = broker

    def list(self) -> list[Limit]:
        flat = self._broker.call("HGETALL", self._broker.key(Key.LIMITS))
        stored = zip(flat[::2], map(msgspec.json.decode, flat[1::2]), strict=True)
        limits = [
            Limit(unquote(name), int(limit["total"]), int(limit["used"])) for name, limit in stored
        ]
        return sorted(limits, key=lambda limit: limit.name)

    def set(self, name: str, amount: int) -> None:
        if not name.strip() or not 0 <= amount <= MAX_LIMIT:
            raise InvalidInput(f"a limit needs a name, and an amount from 0 to {MAX_LIMIT:,}")
        args = {"name": escape(name), "amount": amount, "server": self._broker.server_id}
        self._broker.run("set_limit", args)

    def delete(self, name: str) -> None:
        """Jobs that still need it wait until it is set again."""
        if name not in (limit.name for limit in self.list()):
            raise NotFound(f"there is no limit named {name!r}")
        try:
            self._broker.run("set_limit", {"name": escape(name)})
        except Refused:
            raise Conflict(
                f"running jobs hold some of {name!r}; set it to 0 until they end"
            ) from None
