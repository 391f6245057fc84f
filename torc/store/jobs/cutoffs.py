"""Stores which reset jobs may stay completed, if the jobs before them make the same outputs.

lua/lib/cutoffs.lua acts on this as those jobs end.
"""

from collections.abc import Sequence
from typing import NamedTuple

from torc.store.connection.broker import Broker
from torc.store.layout.hashes import scan_hash, write_fields
from torc.store.layout.keys import Key
from torc.store.workflows.fingerprints import as_text


class Cutoff(NamedTuple):
    """Jobs that need not run again if all of these conditions come true."""

    jobs: list[int]
    unrun: list[int]
    """Jobs that must stay completed themselves."""
    outputs: list[tuple[int, int, bytes]]
    """A job, the place of one of its outputs in its `Digests`, and the item that must be there."""


class Cutoffs:
    """Reads and writes the cutoffs of a workflow's present run."""

    def __init__(self, broker: Broker) -> None:
        self._broker = broker

    def jobs(self, workflow_id: int) -> set[int]:
        """Read the jobs that are waiting for conditions, of which none has failed."""
        fields = scan_hash(self._broker, self._broker.key(Key.CUTOFFS, workflow_id), "[jg]*")
        return {
            int(name[1:])
            for name, group in fields.items()
            if name.startswith(b"j") and b"g" + group in fields
        }

    def replace(self, workflow_id: int, cutoffs: Sequence[Cutoff]) -> None:
        """Store these in place of any others. One that is stored only in part has no effect."""
        name = self._broker.key(Key.CUTOFFS, workflow_id)
        counts, members, conditions = list[str](), list[str](), dict[int, list[str]]()
        for jobs, unrun, outputs in cutoffs:
            group = str(jobs[0])
            counts += f"g{group}", str(len(unrun) + len(outputs))
            for job in jobs:
                members += f"j{job}", group
            for job in unrun:
                conditions.setdefault(job, []).append(f"{group}:0:")
            for job, place, item in outputs:
                conditions.setdefault(job, []).append(f"{group}:{place}:{as_text(item)}")
        upstream = [text for job, own in conditions.items() for text in (f"u{job}", " ".join(own))]
        args = {"commands": [("UNLINK", name)], "has_cutoffs": bool(cutoffs), "is_derived": True}
        self._broker.run("write", args | {"workflow": workflow_id})
        write_fields(self._broker, workflow_id, "HSET", name, [*counts, *upstream, *members])

    def withdraw(self, workflow_id: int, index: int) -> None:
        """Have a job run, whatever the jobs before it make."""
        self._broker.call("HDEL", self._broker.key(Key.CUTOFFS, workflow_id), f"j{index}")
