"""A workflow's recent history. Only the latest entries are kept."""

from collections.abc import Iterator, Mapping
from typing import Any

import msgspec

from torc.model.errors import InvalidInput
from torc.model.records import Event, Pace
from torc.store.connection.broker import Broker, nonce
from torc.store.layout.keys import Key
from torc.store.layout.rows import encode
from torc.store.layout.state_codes import STATUS_OF, StateCode

START = "0-0"
_ENTRIES_PER_CALL = 200
_LONGEST_BLOCK_SECONDS = 2.0
"""Well within a connection's timeout."""
_ENDED = [code.encode() for code in (StateCode.COMPLETED, StateCode.FAILED, StateCode.TERMINATED)]

Entry = tuple[bytes, list[bytes]]


class Events:
    """One entry holds all the job changes of one script, and its events share their `id`."""

    def __init__(self, broker: Broker) -> None:
        self._broker = broker

    def cursor(self, workflow_id: int) -> str:
        """The `after` that skips all that has happened so far."""
        newest = self._broker.call("XREVRANGE", self._key(workflow_id), "+", "-", "COUNT", 1)
        return newest[0][0].decode() if newest else START

    def read(self, workflow_id: int, after: str = START, wait: float = 0) -> list[Event]:
        """The next few hundred entries. If there is none, waits up to `wait`, or 2 seconds."""
        block = round(min(wait, _LONGEST_BLOCK_SECONDS) * 1000)
        options: list[str | int] = ["COUNT", _ENTRIES_PER_CALL]
        if block > 0:
            options += ["BLOCK", block]
        reply = self._broker.call("XREAD", *options, "STREAMS", self._key(workflow_id), after)
        entries = reply[0][1] if reply else ()
        return [event for entry in entries for event in _events(workflow_id, entry)]

    def newest(self, workflow_id: int) -> Iterator[Event]:
        """All that is kept, newest first, read as it is needed."""
        key, before = self._key(workflow_id), b"+"
        while entries := self._broker.call(
            "XREVRANGE", key, before, "-", "COUNT", _ENTRIES_PER_CALL
        ):
            for entry in entries:
                yield from reversed(_events(workflow_id, entry))
            before = b"(" + entries[-1][0]

    def pace(self, workflow_id: int, since: float, entries: int = 500) -> Pace | None:
        """How fast jobs have ended in the newest events, if any has since that time."""
        key = self._key(workflow_id)
        newest = self._broker.call("XREVRANGE", key, "+", round(since * 1000), "COUNT", entries)
        if len(newest) == entries:
            since = _time_of(newest.pop()[0])
        endings = [
            (_time_of(entry_id), count)
            for entry_id, (kind, moves) in newest
            if kind == b"job" and (count := sum(map(moves.count, _ENDED)))
        ]
        return Pace(sum(count for _, count in endings), since, endings[0][0]) if endings else None

    def add(self, workflow_id: int, kind: str, data: Mapping[str, Any] | None = None) -> None:
        if kind == "job":
            raise InvalidInput("events of the kind 'job' are torc's own")
        event = (kind, encode(data or {}).decode())
        self._broker.run("write", {"workflow": workflow_id, "event": event, "receipt": nonce()})

    def _key(self, workflow_id: int) -> str:
        return self._broker.key(Key.EVENTS, workflow_id)


def _time_of(entry_id: bytes) -> float:
    return int(entry_id.partition(b"-")[0]) / 1000


def _events(workflow_id: int, entry: Entry) -> list[Event]:
    entry_id, kind, content = entry[0].decode(), entry[1][0].decode(), entry[1][1]
    time = _time_of(entry[0])
    if kind != "job":
        return [Event(entry_id, workflow_id, time, kind, data=msgspec.json.decode(content))]
    runs = (run.split(":") for run in content.decode().split())
    return [
        Event(entry_id, workflow_id, time, kind, index, STATUS_OF.get(code))
        for first, codes in runs
        for index, code in enumerate(codes, int(first))
    ]
