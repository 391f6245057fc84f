"""Reaches a workflow's folder from a runner that is away, through the broker or a file store."""

import math
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any

import msgspec

from torc.files.transfer.contents import Check, Slice, Source
from torc.files.transfer.errors import CannotTravel, Delayed
from torc.files.transfer.exchange import Exchange, Offer
from torc.files.transfer.file_store import FileStore
from torc.files.transfer.local_folder import Entry
from torc.files.transfer.names import is_within
from torc.model.attempts import Claim
from torc.runner.travel.home_server import QUESTION, YES
from torc.runner.travel.messages import Collect, Deliver, Delivery, ListInputs, Request, Snapshot
from torc.store import Store

_ANSWER_SECONDS = 3.0
_ASK_AGAIN_SECONDS = 0.3


class Route:
    """The way to one workflow's folder. Any thread may call it.

    Its methods raise Delayed, CannotTravel, OSError and BrokerError.
    """

    def __init__(
        self,
        store: Store,
        exchange: Exchange,
        workflow_id: int,
        origin: str,
        file_store: str | None,
    ) -> None:
        self._store, self._exchange = store, exchange
        self._workflow = workflow_id, origin
        self._file_store = FileStore(file_store) if file_store else None
        self._manifest = lru_cache(4096)(self._read_manifest)
        self._server: str | None = None
        self._asked_at = -math.inf
        self._lock = threading.Lock()

    @property
    def is_closed(self) -> bool:
        """Whether it has just been found that nothing can be delivered."""
        return not self._file_store and time.monotonic() < self._asked_at + _ASK_AGAIN_SECONDS

    def require_open(self, seconds: float) -> None:
        """Raise Delayed if nothing could be delivered, now or when that was asked so long ago."""
        if not self._file_store:
            self._find_server(max(seconds, _ASK_AGAIN_SECONDS))

    def can_give(self, claim: Claim, names: list[str]) -> bool:
        """Tell whether a job's inputs could be asked for now."""
        with suppress(Delayed):
            return bool(self._find_server())
        return self._stored(claim, names) is not None

    def inputs(self, claim: Claim, names: list[str], check: Check) -> tuple[list[Entry], Source]:
        """List the inputs of a job as home has them, and say where their contents can be read."""
        try:
            reply = self._call(ListInputs(*self._workflow, claim.index), check)
        except Delayed as error:
            entries = self._stored(claim, names) if error.obstacle == "nobody" else None
            if entries is None or self._file_store is None:
                raise
            return entries, self._file_store
        source = self._exchange.source(msgspec.msgpack.decode(reply, type=Offer), check)
        listed = msgspec.msgpack.decode(source.manifest(), type=list[Entry])
        declared = set(names)
        return [e for e in listed if is_within(e.name, declared)], self._file_store or source

    def deliver(
        self, delivery: Delivery, files: Mapping[bytes, Slice], token: str, check: Check
    ) -> None:
        """Return once a delivery is in the folder, or in the file store and ahead of any reader."""
        manifest = msgspec.msgpack.encode(delivery)
        if self._file_store is None:
            offer = self._exchange.offer(manifest, files, token)
            self._call(Deliver(*self._workflow, token, offer), check)
            return
        self._file_store.put(files, check)
        item, owner = self._file_store.put_manifest(manifest), token if delivery.outputs else None
        if not self._store.transfers.add_arrival(self._workflow[0], item, delivery.index, owner):
            raise Delayed("error", "the attempt no longer has its job")
        with suppress(Delayed, CannotTravel):  # Whoever comes home next collects it.
            self._call(Collect(*self._workflow), check)

    def _call(self, request: Request, check: Check) -> bytes:
        while True:
            server = self._server
            try:
                return self._exchange.call(
                    server or self._find_server(), msgspec.msgpack.encode(request), check
                )
            except Delayed as error:
                if error.obstacle != "nobody":
                    self._server = None  # Another may have room, or the right to write.
                if not (server and error.obstacle == "link"):
                    raise

    def _find_server(self, seconds: float = _ASK_AGAIN_SECONDS) -> str:
        with self._lock:
            server = self._server
            if server is None and time.monotonic() >= self._asked_at + seconds:
                question = QUESTION + "{} {}".format(*self._workflow).encode()
                answers = self._store.transfers.ask_all(
                    self._workflow[0], question, _ANSWER_SECONDS
                )
                names = (
                    each.removeprefix(YES).decode() for each in answers if each.startswith(YES)
                )
                server = self._server = next(names, None)
                self._asked_at = -math.inf if server else time.monotonic()
        if server is None:
            raise Delayed("nobody", "no torc process that sees the workflow's folder is running")
        return server

    def _stored(self, claim: Claim, names: list[str]) -> list[Entry] | None:
        """List a job's inputs as home will have them once it has collected, if that is known."""
        if self._file_store is None:
            return None
        stored, wanted = self._store.transfers.stored(self._workflow[0]), set(names)
        known: set[str] = set()
        entries: dict[str, Entry] = {}
        if stored.snapshot:
            snapshot = self._manifest(stored.snapshot, Snapshot)
            if snapshot.run_id == claim.run_id:
                known = set(snapshot.names)
                entries = {e.name: e for e in snapshot.entries if is_within(e.name, wanted)}
        for item in stored.arrivals:
            delivery = self._manifest(item, Delivery)
            outputs = set(delivery.outputs)
            known |= outputs
            entries = {name: e for name, e in entries.items() if not is_within(name, outputs)}
            entries |= {e.name: e for e in delivery.entries if is_within(e.name, wanted)}
        is_whole = all(is_within(name, known) for name in names)
        return [entries[name] for name in sorted(entries)] if is_whole else None

    def _read_manifest(self, item: str, kind: Any) -> Any:
        assert self._file_store
        return msgspec.msgpack.decode(self._file_store.manifest(item), type=kind)
