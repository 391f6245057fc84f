"""Defines the record of what a result was made from."""

from torc.model.value import Value

ITEM_BYTES = 9
"""The length of one file's or record's digest. In JSON it takes exactly twelve characters."""
ABSENT = bytes(ITEM_BYTES)
"""Stands for an input that did not exist, or an output that the attempt did not write."""


class Digests(Value, frozen=True, array_like=True, gc=False):
    """What an attempt was made from, and what it made. `torc.files.provenance` computes them.

    Only the results of jobs that declare files or user data have them.
    """

    definition: bytes
    inputs: bytes
    """An item for each, in the order of their paths, or one for all if they are many."""
    outputs: bytes
    """An item for each, in the order of their paths."""
    user_data: bytes
    """Of the records that it read, in their order and condensed like `inputs`."""
    disks: bytes = b""
    """An item for each disk, outside the workflow's folder, to which it wrote outputs."""

    def has_sources_of(self, other: "Digests") -> bool:
        """Tell whether two attempts had the same definition and inputs."""
        own = self.definition, self.inputs, self.user_data
        return own == (other.definition, other.inputs, other.user_data)


def items_of(digests: bytes) -> list[bytes]:
    """Split a field of `Digests` into its items."""
    return [digests[at : at + ITEM_BYTES] for at in range(0, len(digests), ITEM_BYTES)]
