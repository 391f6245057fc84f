"""Keeps what was read of a workflow's results, so that a view which polls reads only changes."""

from collections.abc import Callable, Iterator
from typing import Generic, TypeVar

from torc.store.layout.state_codes import JobStates, StateCode

T = TypeVar("T")

_BLOCK_JOBS = 1024


class ResultBlocks(Generic[T]):
    """A value for each block of one run's jobs, which is read again if their states changed."""

    def __init__(self) -> None:
        self._blocks: dict[int, tuple[str, T]] = {}

    def values(self, states: JobStates, read: Callable[[range], T]) -> Iterator[T]:
        """Yield each block's value. `read` makes it from the positions of the block's jobs."""
        for first in range(0, len(states), _BLOCK_JOBS):
            codes, known = states.codes[first : first + _BLOCK_JOBS], self._blocks.get(first)
            # A job that is retried comes back to the same state.
            may_retry = StateCode.RUNNING in codes or StateCode.DELAYED in codes
            if not known or known[0] != codes or may_retry:
                known = self._blocks[first] = codes, read(range(first, first + len(codes)))
            yield known[1]
