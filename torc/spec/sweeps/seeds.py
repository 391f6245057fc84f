"""Draws the values of a parameter that is written as `random:N`."""

import os
from hashlib import blake2b
from itertools import count

from torc.model.workflow import RandomSeeds

LARGEST_SEED = 2**31 - 1
"""Every simulator takes a positive 32-bit integer."""


class SeedSource:
    """Derives all the seeds of one workflow from a random key, so that they can be drawn again."""

    def __init__(self, earlier: RandomSeeds | None = None) -> None:
        self._key = earlier.key if earlier else os.urandom(8).hex()
        self._names: set[str] = set()

    @property
    def drawn(self) -> RandomSeeds | None:
        """What to store with the workflow, if any parameter was random."""
        return RandomSeeds(self._key, tuple(sorted(self._names))) if self._names else None

    def draw(self, name: str, amount: int) -> list[int]:
        """Return a parameter's distinct seeds. A larger amount begins with the same ones."""
        self._names.add(name)
        seeds: dict[int, None] = {}
        numbers = count()
        while len(seeds) < amount:
            digest = blake2b(f"{self._key} {name} {next(numbers)}".encode(), digest_size=8).digest()
            seeds[int.from_bytes(digest) % LARGEST_SEED + 1] = None
        return list(seeds)
