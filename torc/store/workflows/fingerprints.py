"""Stores the fingerprints of a workflow's files, which spare reading those that are unchanged."""

from binascii import a2b_base64, b2a_base64
from collections.abc import Mapping, Sequence
from itertools import chain

from torc.store.connection.broker import Broker
from torc.store.layout.hashes import scan_hash, write_fields
from torc.store.layout.keys import Key


class StoredFingerprints:
    """Reads and writes digests by key. They are only a cache, and any may be lost."""

    def __init__(self, broker: Broker) -> None:
        self._broker = broker

    def all(self, workflow_id: int) -> dict[bytes, bytes]:
        """Read all of a workflow's fingerprints."""
        fields = scan_hash(self._broker, self._broker.key(Key.FINGERPRINTS, workflow_id))
        return dict(zip(map(a2b_base64, fields), map(a2b_base64, fields.values()), strict=True))

    def get(self, workflow_id: int, key: bytes) -> bytes | None:
        """Read one fingerprint, if there is one."""
        name = self._broker.key(Key.FINGERPRINTS, workflow_id)
        text = self._broker.call("HGET", name, as_text(key))
        return a2b_base64(text) if text else None

    def update(
        self, workflow_id: int, new: Mapping[bytes, bytes], outdated: Sequence[bytes] = ()
    ) -> None:
        """Add some fingerprints, and remove others."""
        name = self._broker.key(Key.FINGERPRINTS, workflow_id)
        for command, values in (("HDEL", outdated), ("HSET", chain.from_iterable(new.items()))):
            write_fields(self._broker, workflow_id, command, name, list(map(as_text, values)))


def as_text(digest: bytes) -> str:
    """Write a digest as JSON has it."""
    return b2a_base64(digest, newline=False).decode()
