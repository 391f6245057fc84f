"""New dependencies for many uninitialized jobs at once."""

from collections.abc import Mapping

from msgspec.structs import replace

from torc.store.barriers import gate_rows, group_barriers
from torc.store.broker import Broker
from torc.store.changes import Change
from torc.store.columns import Column
from torc.store.jobs import batches, decode_row
from torc.store.rows import encode

_JOBS_PER_CALL = 500


def rewire(broker: Broker, workflow_id: int, dependencies: Mapping[int, tuple[int, ...]]) -> None:
    """Give each index its sorted dependencies, which are not empty and make no cycle."""
    rows, gates = Column(broker, "jobs", "job"), Column(broker, "gates", "gate")
    for batch in batches(sorted(dependencies), _JOBS_PER_CALL):
        while True:
            change, texts = Change(broker, workflow_id), rows.read(workflow_id, batch)
            first_gate, new_gates = gates.size(workflow_id), list[str]()
            for barrier in group_barriers([dependencies[index] for index in batch], 0):
                number = first_gate + len(new_gates)
                indexes = [batch[position] for position in barrier.downstream]
                new_gates += gate_rows(barrier._replace(downstream=indexes), number)
                for index in indexes:
                    old, new = texts[index], replace(decode_row(texts[index]), barrier=number)
                    edit = {"index": index, "old": old.decode(), "new": encode(new).decode()}
                    change.edits.append(edit | {"rewires": True})
            change.push("gates", first_gate, new_gates)
            if change.commit():
                break
