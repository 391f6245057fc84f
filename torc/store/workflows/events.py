"""Reads and adds to a workflow's events. Only the latest are kept."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import msgspec

from torc.model.errors import InvalidInput
from torc.model.records import Event, Pace
from torc.store.connection.broker import Broker, nonce
from torc.store.layout.keys import Key
from torc.store.layout.rows import encode
from torc.store.layout.state_codes import STATUS_OF, StateCode
from torc.util.batches import batches
from torc.util.windowed import Windowed, of_parts

START = "0-0"
_ENTRIES_PER_CALL = 200
_ENTRIES_PER_SCAN = 2000
_NOT_A_MOVE = f"0123456789: {StateCode.AHEAD}".encode()
_LONGEST_BLOCK_SECONDS = 2.0
"""Well within a connection's timeout."""
_ENDED = [code.encode() for code in (StateCode.COMPLETED, StateCode.FAILED, StateCode.TERMINATED)]

_EVENT_ID = re.compile(r"([0-9]{1,19}(?:-[0-9]{1,19})?)(?:\.([0-9]{1,9}))?")

Entry = tuple[bytes, list[bytes]]


class Events:
    """The events of workflows, kept in a stream for each.

    One entry of the stream holds all the job changes of one script. Its last event has the entry's
    id, and those before it add a dot and a count from 1, as in `1700000000000-0.2`.
    """

    def __init__(self, broker: Broker) -> None:
        self._broker = broker

    def cursor(self, workflow_id: int) -> str:
        """The id of the newest event, with which `read` skips all that has happened so far."""
        newest = self._broker.call("XREVRANGE", self._key(workflow_id), "+", "-", "COUNT", 1)
        return newest[0][0].decode() if newest else START

    def read(self, workflow_id: int, after: str = START, wait: float = 0) -> list[Event]:
        """Read the next events `after` an id. Waits for one for up to `wait`, or 2 seconds."""
        parts = isinstance(after, str) and _EVENT_ID.fullmatch(after)
        if not parts:
            raise InvalidInput(f"{after!r} is not the id of an event, such as '1700000000000-0'")
        after, seen = parts.groups()
        if seen:
            for entry in self._broker.call("XRANGE", self._key(workflow_id), after, after):
                if rest := _events(workflow_id, entry)[int(seen) :]:
                    return rest
        block = round(min(wait, _LONGEST_BLOCK_SECONDS) * 1000)
        options: list[str | int] = ["COUNT", _ENTRIES_PER_CALL]
        if block > 0:
            options += ["BLOCK", block]
        reply = self._broker.call("XREAD", *options, "STREAMS", self._key(workflow_id), after)
        entries = reply[0][1] if reply else ()
        return [event for entry in entries for event in _events(workflow_id, entry)]

    def newest(self, workflow_id: int) -> Iterator[Event]:
        """Yield all the events that are kept, newest first, reading them as they are needed."""
        key, before = self._key(workflow_id), b"+"
        while entries := self._broker.call(
            "XREVRANGE", key, before, "-", "COUNT", _ENTRIES_PER_CALL
        ):
            for entry in entries:
                yield from reversed(_events(workflow_id, entry))
            before = b"(" + entries[-1][0]

    def windowed(
        self, workflow_id: int, keeps: Callable[[Event], bool], since_ms: int = 0
    ) -> Windowed[Event]:
        """Return the events that `keeps` picks, oldest first. Only a window's are decoded.

        Of the job changes in one entry, it is asked once, with an event that names no job.
        """
        key, after, kept, sizes = self._key(workflow_id), b"%d" % since_ms, [], []
        while entries := self._broker.call("XRANGE", key, after, "+", "COUNT", _ENTRIES_PER_SCAN):
            for entry in entries:
                entry_id, (kind, content, *_) = entry
                if kind == b"job":
                    event = Event(entry_id.decode(), workflow_id, _time_of(entry_id), "job")
                    size = len(content.translate(None, _NOT_A_MOVE))
                else:
                    [event], size = _events(workflow_id, entry), 1
                if keeps(event):
                    kept.append(entry)
                    sizes.append(size)
            after = b"(" + entries[-1][0]
        return of_parts(sizes, lambda part: _events(workflow_id, kept[part]))

    def moved_since(self, workflow_id: int, cursor: str) -> tuple[set[int], str] | None:
        """Find the jobs whose state has changed since a `cursor`, and the cursor of now.

        Returns None if the events of that time are no longer kept.
        """
        entries = self._broker.call("XRANGE", self._key(workflow_id), cursor, "+")
        if not entries or entries[0][0].decode() != cursor:
            return None
        moved: set[int] = set()
        for _, (kind, content, *_) in entries[1:]:
            for first, codes in _runs(content) if kind == b"job" else ():
                moved.update(range(first, first + len(codes)))
        return moved, entries[-1][0].decode()

    def pace(self, workflow_id: int, since: float, entries: int = 500) -> Pace | None:
        """How fast jobs have ended in the newest events, if any has since that time."""
        key = self._key(workflow_id)
        newest = self._broker.call("XREVRANGE", key, "+", round(since * 1000), "COUNT", entries)
        if len(newest) == entries:
            since = _time_of(newest.pop()[0])
        endings = [
            (_time_of(entry_id), count)
            for entry_id, (kind, moves, *_) in newest
            if kind == b"job" and (count := sum(map(moves.count, _ENDED)))
        ]
        return Pace(sum(count for _, count in endings), since, endings[0][0]) if endings else None

    def add(self, workflow_id: int, kind: str, data: Mapping[str, Any] | None = None) -> None:
        """Log an event of the caller's own kind."""
        if kind == "job":
            raise InvalidInput("events of the kind 'job' are torc's own")
        event = (kind, encode(data or {}).decode())
        self._broker.run("write", {"workflow": workflow_id, "event": event, "receipt": nonce()})

    def delete(self, workflow_id: int, event_ids: Sequence[str]) -> None:
        """Delete events that `add` has logged."""
        for batch in batches(event_ids, _ENTRIES_PER_CALL):
            self._broker.call("XDEL", self._key(workflow_id), *batch)

    def _key(self, workflow_id: int) -> str:
        return self._broker.key(Key.EVENTS, workflow_id)


def _time_of(entry_id: bytes) -> float:
    return int(entry_id.partition(b"-")[0]) / 1000


def _runs(content: bytes) -> Iterator[tuple[int, str]]:
    """Parse a `job` entry into the first index and the new codes of each run of neighbours."""
    for run in content.decode().split():
        first, codes = run.split(":")
        yield int(first), codes


def _events(workflow_id: int, entry: Entry) -> list[Event]:
    entry_id, kind, content = entry[0].decode(), entry[1][0].decode(), entry[1][1]
    time, user = _time_of(entry[0]), entry[1][3].decode() if len(entry[1]) > 3 else None
    if kind != "job":
        return [
            Event(entry_id, workflow_id, time, kind, data=msgspec.json.decode(content), user=user)
        ]
    moves = [
        (index, code)
        for first, codes in _runs(content)
        for index, code in enumerate(codes, first)
        if code != StateCode.AHEAD  # Such a job is still shown as ready.
    ]
    ids = [*(f"{entry_id}.{count}" for count in range(1, len(moves))), entry_id]
    return [
        Event(event_id, workflow_id, time, kind, index, STATUS_OF.get(code), user=user)
        for event_id, (index, code) in zip(ids, moves, strict=True)
    ]
