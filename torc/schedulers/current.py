"""Defines what a runner knows of the allocation that it runs in."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, Self

from torc.model.attempts import Claim
from torc.model.resources import Shape
from torc.model.workflow import ExecutionConfig

Diagnosis = Literal["memory", "used_up"]
"""The job was killed for its memory, or the allocation can start no more of anything."""


@dataclass(frozen=True)
class CurrentAllocation:
    """An allocation, as seen from inside. Amounts are per node, and None is unknown.

    A back end subclasses it if its scheduler tells more, or can start jobs on other nodes.
    """

    kind: str
    """The name of the back end."""
    id: str
    num_cpus: int | None = None
    memory_mib: int | None = None
    gpu_ids: tuple[str, ...] | None = None
    num_nodes: int = 1
    """The nodes that this runner serves: 1 if every node has a runner of its own."""
    node_index: int = 0

    def measured(self, config: ExecutionConfig) -> Self:
        """Return the allocation with whatever only a call to the scheduler can tell."""
        return self

    def end_time(self, *, ask: bool = False) -> float | None:
        """Return when it ends, in seconds since the epoch: infinity if never, None if unknown.

        With `ask`, the answer is the scheduler's present one, as the limit may have been raised.
        """
        return None

    def job_environment(self, environment: Mapping[str, str]) -> dict[str, str]:
        """Return a runner's environment as its jobs should inherit it."""
        return dict(environment)

    def uses_steps(self, config: ExecutionConfig) -> bool:
        """Say whether the scheduler starts each job, which can then run on any of the nodes."""
        return False

    def reserve(self, shape: Shape, config: ExecutionConfig) -> tuple[str, ...] | None:
        """Take room for a job, and return its nodes if there is a choice. None means no room."""
        return ()

    def release(self, shape: Shape, names: tuple[str, ...]) -> None:
        """Give back the room that `reserve` took."""

    def narrow(
        self, env: dict[str, str], shape: Shape, names: tuple[str, ...], config: ExecutionConfig
    ) -> None:
        """Change a job's environment, so that its launchers see only its part of the allocation."""

    def step_prefix(
        self, claim: Claim, names: tuple[str, ...], config: ExecutionConfig
    ) -> list[str]:
        """Return the words that have the scheduler start a job's command line on its nodes."""
        return []

    def diagnose(self, code: int, output: str) -> Diagnosis | None:
        """Say whether a job's failure was the scheduler's doing, given the end of its output."""
        return None


def positive(environment: Mapping[str, str], name: str) -> int | None:
    """Read a variable that should hold a number above 0."""
    text = environment.get(name, "")
    return int(text) or None if text.isdecimal() else None
