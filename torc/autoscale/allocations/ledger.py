"""Defines and reads the ledger, the broker's record of a workflow's allocations."""

import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Literal

from msgspec import field
from msgspec.structs import replace

from torc.model.value import Value
from torc.schedulers.backend import Excess
from torc.schedulers.request import Placement, Request, Site

if TYPE_CHECKING:
    from torc.store import Store

DOCUMENT = "allocations"
HISTORY = 200
"""How many ended allocations are remembered."""

State = Literal["submitting", "pending", "active", "complete", "canceled", "failed"]
Scope = Literal["none", "tagged", "all"]
"""Which jobs torc asks for allocations for by itself."""


class Allocation(Value, frozen=True):
    """One request to a scheduler. It is recorded first, so that it can be found by its name."""

    number: int
    name: str
    request: Request
    user: str
    submitted_at: float
    answered_by: float
    """From then on, a scheduler that has it must list it."""
    origin: str = ""
    """The action or command that asked for it. Empty if the scaler did."""
    log: str = ""
    id: str | None = None
    state: State = "submitting"
    reason: str = ""
    """The scheduler's own words for why it waits, or how it ended."""
    started_at: float | None = None
    ended_at: float | None = None
    """Set only on the scheduler's word, which proves that its jobs are gone."""
    misses: int = 0
    cluster: str = ""
    """Where it is, if that is not the submitter's own cluster."""
    host: str = ""
    """Where it was submitted."""
    excess: Excess = ""
    """What it asks too much of, if the scheduler has queued it but can never start it."""
    is_unreachable: bool = False
    """Whether the scheduler has lost contact with its host."""
    granted_cpus: int | None = None
    """On all its nodes together. This and the next three are None until the scheduler tells."""
    granted_nodes: int | None = None
    charged_from: float | None = None
    charged_until: float | None = None

    @property
    def is_live(self) -> bool:
        """Whether it is queued or running, or about to be."""
        return self.state in ("submitting", "pending", "active")

    @property
    def can_never_start(self) -> bool:
        """Whether it is over a limit. Of a list of queues, that may hold for only one."""
        return bool(self.excess) and self.state == "pending" and "," not in self.request.queue

    @property
    def log_file(self) -> str:
        """The path of its output."""
        folder, name = os.path.split(self.log)
        return os.path.join(folder, name.replace("{id}", str(self.id)))


class PoolFailures(Value, frozen=True):
    """What has been going wrong with one pool's allocations."""

    message: str = ""
    refusals: int = 0
    failed_starts: int = field(name="duds", default=0)
    """Allocations in a row that ended without running a job."""
    memory_kills: int = 0
    """Allocations in a row that were killed for their memory, which hands their jobs back."""
    retry_at: float = 0
    failed_at: float = 0
    is_paused: bool = False


class Ceiling(Value, frozen=True):
    """The most that a pool asks for, since the scheduler would not give more. None is no limit."""

    cpus: int | None = None
    memory_mib: int | None = None
    gpus: int | None = None
    walltime_seconds: int | None = None


class Ledger(Value, frozen=True):
    """The record of a workflow's site and allocations."""

    site: Site | None = None
    placements: dict[str, Placement] = field(default_factory=dict)
    is_resolved: bool = False
    scope: Scope = "none"
    """What the workflow's own runners schedule, so that it goes on while nobody watches."""
    is_supervised: bool = False
    allocations: tuple[Allocation, ...] = ()
    submitted: int = 0
    queried_at: float = 0
    failures: dict[str, PoolFailures] = field(name="troubles", default_factory=dict)
    ceilings: dict[str, Ceiling] = field(default_factory=dict)

    @property
    def live(self) -> list[Allocation]:
        """The allocations that are queued or running."""
        return [allocation for allocation in self.allocations if allocation.is_live]

    @property
    def open_placements(self) -> set[str]:
        """The placements to resolve anew: after a refusal, all that were never accepted."""
        accepted = {one.request.placement for one in self.allocations if one.id or one.is_live}
        unproven = self.placements.keys() - accepted
        is_refused = any(self.failures.get(each, PoolFailures()).refusals for each in unproven)
        return unproven if is_refused else set()

    @property
    def pauses(self) -> list[str]:
        """A message for each pool that is no longer asked for allocations."""
        return [
            f"stopped asking for {pool} allocations: {failure.message}"
            for pool, failure in self.failures.items()
            if failure.is_paused
        ]

    @property
    def failed_start_messages(self) -> list[str]:
        """A message for each pool whose allocations ran nothing, but which is still being tried."""
        going_on = (one for one in self.failures.values() if not (one.is_paused or one.refusals))
        return [failure.message for failure in going_on]

    @property
    def unreachable(self) -> list[str]:
        """A message for each allocation whose host the scheduler has lost."""
        return [
            f"the scheduler has lost contact with allocation {one.id} ({one.reason}). Its jobs "
            "may still be running, so they start again only after its walltime, or once you "
            "have made sure that they are dead and run `torc compute-nodes evict`"
            for one in self.live
            if one.is_unreachable
        ]

    def with_allocations(self, *changed: Allocation) -> "Ledger":
        """Return the ledger with these allocations added or replaced."""
        by_number = {one.number: one for one in (*self.allocations, *changed)}
        ended = [number for number, one in by_number.items() if one.ended_at is not None]
        for number in ended[:-HISTORY]:
            del by_number[number]
        return replace(self, allocations=tuple(by_number.values()))

    def with_failures(self, pool: str, failure: PoolFailures) -> "Ledger":
        """Return the ledger with a pool's record of failures replaced."""
        failures = self.failures | {pool: failure}
        if not (failure.refusals or failure.failed_starts or failure.memory_kills):
            del failures[pool]
        return replace(self, failures=failures)


def read_ledger(store: "Store", workflow_id: int) -> Ledger:
    """Return a workflow's ledger, which is empty if it was never submitted."""
    return store.documents.get(workflow_id, DOCUMENT, Ledger) or Ledger()


def update_ledger(store: "Store", workflow_id: int, change: Callable[[Ledger], Ledger]) -> Ledger:
    """Store `change` of a workflow's ledger. It is called again if another got there first."""
    updated = store.documents.update(
        workflow_id, DOCUMENT, Ledger, lambda ledger: change(ledger or Ledger())
    )
    return updated or Ledger()
