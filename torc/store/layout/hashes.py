"""Reads and writes a workflow's large hashes in steps, so that no call runs long."""

from collections.abc import Sequence

from torc.store.connection.broker import Broker
from torc.util.batches import batches

_VALUES_PER_CALL = 2000


def scan_hash(
    broker: Broker, name: str, pattern: str = "*", step: int = 2000
) -> dict[bytes, bytes]:
    """Read the fields of a hash whose names match a glob pattern, about `step` in each call."""
    cursor, found = b"0", dict[bytes, bytes]()
    while True:
        cursor, flat = broker.call("HSCAN", name, cursor, "MATCH", pattern, "COUNT", step)
        found.update(zip(flat[::2], flat[1::2], strict=True))
        if int(cursor) == 0:
            return found


def write_fields(
    broker: Broker, workflow_id: int, command: str, name: str, values: Sequence[str]
) -> None:
    """Give HSET or HDEL its values, in order. Raises NotFound if the workflow is gone."""
    for batch in batches(values, _VALUES_PER_CALL):
        commands = [(command, name, *batch)]
        broker.run("write", {"workflow": workflow_id, "commands": commands, "is_derived": True})
