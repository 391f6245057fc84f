"""What a runner knows of the allocation that it runs in."""

from collections.abc import Mapping
from dataclasses import dataclass

from torc.model.attempts import Claim
from torc.model.workflow import ExecutionConfig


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

    def end_time(self) -> float | None:
        """Return when the allocation ends, in seconds since the epoch, if that can be learned."""
        return None

    def job_environment(self, environment: Mapping[str, str]) -> dict[str, str]:
        """Return a runner's environment as its jobs should inherit it."""
        return dict(environment)

    def uses_steps(self, config: ExecutionConfig) -> bool:
        """Say whether the scheduler starts each job, which can then run on any of the nodes."""
        return False

    def step_prefix(
        self, claim: Claim, config: ExecutionConfig, seconds_left: float | None
    ) -> list[str]:
        """Return the words that have the scheduler start a job's command line."""
        return []


def positive(environment: Mapping[str, str], name: str) -> int | None:
    """Read a variable that should hold a number above 0."""
    text = environment.get(name, "")
    return int(text) or None if text.isdecimal() else None
