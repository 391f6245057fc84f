"""A workflow's allocations, as stored in the broker. Reading them asks no scheduler."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Literal

from msgspec import field
from msgspec.structs import replace

from torc.model.value import Value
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
    """Recorded before it is submitted, so that it can be found again by its name."""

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

    @property
    def is_live(self) -> bool:
        return self.state in ("submitting", "pending", "active")

    @property
    def log_file(self) -> str:
        before, mark, after = self.log.rpartition("sl{id}")
        return f"{before}sl{self.id}{after}" if mark and after == ".o" else self.log


class Trouble(Value, frozen=True):
    """What has been going wrong with one pool."""

    message: str = ""
    refusals: int = 0
    duds: int = 0
    """Allocations in a row that ended without running a job."""
    memory_kills: int = 0
    """Allocations in a row that LSF killed for their memory, which hands their jobs back."""
    retry_at: float = 0
    is_paused: bool = False


class Ledger(Value, frozen=True):
    site: Site | None = None
    placements: dict[str, Placement] = field(default_factory=dict)
    is_resolved: bool = False
    scope: Scope = "none"
    """What the workflow's own runners schedule, so that it goes on while nobody watches."""
    is_supervised: bool = False
    allocations: tuple[Allocation, ...] = ()
    submitted: int = 0
    queried_at: float = 0
    troubles: dict[str, Trouble] = field(default_factory=dict)
    modest: tuple[str, ...] = ()
    """Pools whose queue has refused a walltime with slack in it."""

    @property
    def live(self) -> list[Allocation]:
        return [allocation for allocation in self.allocations if allocation.is_live]

    @property
    def open_placements(self) -> set[str]:
        """Once the scheduler refuses one, all of which it has accepted no allocation."""
        accepted = {one.request.placement for one in self.allocations if one.id or one.is_live}
        unproven = self.placements.keys() - accepted
        is_refused = any(self.troubles.get(each, Trouble()).refusals for each in unproven)
        return unproven if is_refused else set()

    @property
    def pauses(self) -> list[str]:
        return [
            f"stopped asking for {pool} allocations: {trouble.message}"
            for pool, trouble in self.troubles.items()
            if trouble.is_paused
        ]

    @property
    def setbacks(self) -> list[str]:
        """Allocations that came to nothing, in pools that are still being tried."""
        going_on = (one for one in self.troubles.values() if not (one.is_paused or one.refusals))
        return [trouble.message for trouble in going_on]

    def with_allocations(self, *changed: Allocation) -> "Ledger":
        by_number = {one.number: one for one in (*self.allocations, *changed)}
        ended = [number for number, one in by_number.items() if one.ended_at is not None]
        for number in ended[:-HISTORY]:
            del by_number[number]
        return replace(self, allocations=tuple(by_number.values()))

    def with_trouble(self, pool: str, trouble: Trouble) -> "Ledger":
        troubles = self.troubles | {pool: trouble}
        if not (trouble.refusals or trouble.duds or trouble.memory_kills):
            del troubles[pool]
        return replace(self, troubles=troubles)


def read_ledger(store: "Store", workflow_id: int) -> Ledger:
    return store.documents.get(workflow_id, DOCUMENT, Ledger) or Ledger()


def update_ledger(store: "Store", workflow_id: int, change: Callable[[Ledger], Ledger]) -> Ledger:
    """`change` is called again if someone else changes the ledger meanwhile."""
    updated = store.documents.update(
        workflow_id, DOCUMENT, Ledger, lambda ledger: change(ledger or Ledger())
    )
    return updated or Ledger()
