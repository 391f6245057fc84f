"""Carries the messages by which files travel, and keeps track of those that are under way."""

import time
from collections.abc import Iterator
from contextlib import closing
from typing import Any, NamedTuple

import msgspec

from torc.model.transfers import Transfer
from torc.store.connection.broker import Broker, nonce
from torc.store.connection.subscriptions import Subscription
from torc.store.layout.keys import Key
from torc.store.layout.state_codes import StateCode
from torc.store.workflows.documents import NAMESPACE

_WRITER = b"writer:"
_MOST_NOTES_READ = 100


class StoredFiles(NamedTuple):
    """What a workflow's file store holds. Each item names a manifest in that store."""

    version: str
    """Changes whenever the workflow's folder may have."""
    snapshot: str | None
    """Lists the inputs as the folder has them, if that is known."""
    arrivals: list[str]
    """The deliveries that have yet to reach the folder, oldest first."""
    writers: set[int]
    """The runners that have run jobs in the folder."""


class Transfers:
    """The broker's part in moving files. No piece of a file is ever stored."""

    def __init__(self, broker: Broker) -> None:
        self._broker = broker

    def listen(self, name: str) -> Subscription:
        """Subscribe to the messages that are sent to `name`."""
        return Subscription(self._broker, [self._broker.key(Key.REPLY_CHANNEL, name)])

    def send(self, name: str, message: bytes) -> bool:
        """Send a message once, and return whether `name` was listening."""
        with self._broker.without_retries():
            channel = self._broker.key(Key.REPLY_CHANNEL, name)
            return bool(self._broker.call("PUBLISH", channel, message))

    def listen_for_questions(self, workflow_id: int | None) -> Subscription:
        """Subscribe to `ask_all` for one workflow or for all. Reply with `Runners.answer`."""
        channel = self._broker.key(Key.WORKFLOW_CHANNEL, workflow_id or NAMESPACE)
        return Subscription(self._broker, [channel])

    def has_listener(self, workflow_id: int) -> bool:
        """Whether a live process serves or follows this very workflow."""
        channel = self._broker.key(Key.WORKFLOW_CHANNEL, workflow_id)
        return bool(self._broker.call("PUBLISH", channel, b""))

    def ask_all(self, workflow_id: int, question: bytes, timeout: float) -> Iterator[bytes]:
        """Yield the replies of a workflow's runners and followers, and of all daemons."""
        asker, key = nonce(), self._broker.key
        message = asker.encode() + b" " + question
        channels = [key(Key.WORKFLOW_CHANNEL, each) for each in (workflow_id, NAMESPACE)]
        with closing(self.listen(asker)) as replies:
            replies.next(0)
            with self._broker.without_retries():
                awaited = sum(self._broker.calls([("PUBLISH", to, message) for to in channels]))
            deadline = time.monotonic() + timeout
            while awaited and (reply := replies.next(deadline - time.monotonic())) is not None:
                if reply:
                    awaited -= 1
                    yield reply[1:]

    def owner(self, workflow_id: int, index: int) -> tuple[int, str] | None:
        """Return the runner and the token of a job's attempt, unless it has none or is to stop."""
        key = self._broker.key
        owner, state = self._broker.calls(
            [
                ("HGET", key(Key.OWNERS, workflow_id), index),
                ("GETRANGE", key(Key.STATES, workflow_id), index, index),
            ]
        )
        if owner is None or state.decode() != StateCode.RUNNING:
            return None
        runner_id, _, token = owner.decode().split(maxsplit=2)
        return int(runner_id), token

    def of_job(self, workflow_id: int, index: int) -> Transfer | None:
        """Read what the runner of a running job has said of its files."""
        if not (owner := self.owner(workflow_id, index)):
            return None
        text = self._broker.call("HGET", self._broker.key(Key.TRANSFERS, owner[0]), owner[1])
        return text and msgspec.json.decode(text, type=Transfer)

    def held_up(self, workflow_id: int, runner_ids: list[int]) -> list[int]:
        """Return the indexes of a few jobs on these runners whose files have met an obstacle."""
        key, found = self._broker.key, list[int]()
        scans = self._broker.calls(
            [("HSCAN", key(Key.TRANSFERS, id), 0, "COUNT", _MOST_NOTES_READ) for id in runner_ids]
        )
        for runner_id, (_, flat) in zip(runner_ids, scans, strict=True):
            notes = zip(flat[::2], flat[1::2], strict=True)
            tokens = [t for t, text in notes if msgspec.json.decode(text, type=Transfer).obstacle]
            if tokens:
                attempts = self._broker.call("HMGET", key(Key.ATTEMPTS, runner_id), *tokens)
                ids = (map(int, attempt.split()[:2]) for attempt in attempts if attempt)
                found += (index for workflow, index in ids if workflow == workflow_id)
        return sorted(found)

    def stored(self, workflow_id: int) -> StoredFiles:
        """Read what a workflow's file store holds."""
        name = self._broker.key(Key.STORED, workflow_id)
        while True:
            flat, arrivals, version = self._broker.calls(
                [
                    ("HGETALL", name),
                    ("LRANGE", self._broker.key(Key.ARRIVALS, workflow_id), 0, -1),
                    ("HGET", name, "version"),
                ]
            )
            fields = dict(zip(flat[::2], flat[1::2], strict=True))
            if fields.get(b"version") == version:
                return StoredFiles(
                    (version or b"").decode(),
                    fields.get(b"snapshot", b"").decode() or None,
                    [item.decode() for item in arrivals],
                    {int(f.removeprefix(_WRITER)) for f in fields if f.startswith(_WRITER)},
                )

    def next_arrival(self, workflow_id: int) -> str | None:
        """Return the oldest delivery that has yet to reach the workflow's folder."""
        item = self._broker.call("LINDEX", self._broker.key(Key.ARRIVALS, workflow_id), 0)
        return item.decode() if item else None

    def add_arrival(self, workflow_id: int, item: str, index: int, token: str | None) -> bool:
        """Queue a delivery. Returns False if the attempt with `token` no longer has the job."""
        return self._change(workflow_id, "arrive", item=item, index=index, token=token)

    def drop_arrival(self, workflow_id: int, item: str) -> None:
        """Note that the oldest delivery is in the workflow's folder."""
        self._change(workflow_id, "collect", item=item)

    def note_writer(self, workflow_id: int, runner_id: int) -> None:
        """Drop the snapshot, because a runner is about to run a job in the workflow's folder."""
        self._change(workflow_id, "write", runner=runner_id)

    def set_snapshot(self, workflow_id: int, item: str, version: str) -> bool:
        """Store the snapshot, unless the folder may have changed since `version` was read."""
        return self._change(workflow_id, "publish", item=item, version=version)

    def _change(self, workflow_id: int, action: str, **args: Any) -> bool:
        args |= {"workflow": workflow_id, "action": action, "receipt": nonce()}
        return bool(self._broker.run("stored_files", args))
