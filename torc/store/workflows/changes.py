"""Builds and commits changes to a workflow's contents. Each is made whole or not at all."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import repeat
from operator import itemgetter
from typing import Any

from torc.model.errors import Conflict, InvalidInput, suggestion
from torc.model.graph import JobColumns, JobProfile
from torc.store.connection.broker import Broker, Refused, nonce
from torc.store.jobs.barriers import gate_rows, group_barriers, path_seconds
from torc.store.jobs.shared_inputs import SharedInputs
from torc.store.layout.columns import Span
from torc.store.layout.rows import (
    DIGEST_IN_ROW,
    NO_BARRIER,
    RANKS,
    JobRow,
    encode,
    encode_lines,
    profile_entry,
    rank_of,
)
from torc.store.maintenance import finish_workflow_maintenance
from torc.store.runners.limits import Limits
from torc.store.workflows.change_counts import run_counted
from torc.util.garbage import no_collection


class Raced(Conflict):
    """Someone else changed the same thing first. Read it again."""


class Forgotten(Conflict):
    """The broker restarted during a change, and has lost an earlier step of it."""

    def __init__(self) -> None:
        super().__init__("the broker restarted and forgot a step; nothing is added, so try again")


class Change:
    """Collects what lua/change.lua is to do."""

    def __init__(self, broker: Broker, workflow_id: int) -> None:
        self._broker = broker
        self._workflow_id = workflow_id
        self._rows: list[bytes | str] = []
        self._columns: list[dict[str, Any]] = []
        self.spans: list[Span] = []
        self.profiles: dict[str, str] = {}
        self.inputs: dict[str, str] = {}
        """The long lists of inputs that the rows name, by digest."""
        self.staged_edit: dict[str, Any] | None = None
        """Describes a staged edit of the whole workflow, which this change commits."""
        self.adds_calls = False
        """Whether an executor is adding its next jobs, which is no edit of its workflow."""
        self.restarted_at: int | None = None
        """If it is set, the change is refused unless that is the broker's last restart."""
        self.event: tuple[str, dict[str, str]] | None = None
        """The kind and data of an event to log for the namespace."""
        self.names: list[str] = []
        """Of the jobs that are pushed, if they have to be checked."""
        self._rows_by_profile: dict[str, int] = {}
        self._edits: list[dict[str, Any]] = []
        self.swaps: list[dict[str, str | None]] = []

    def push(self, column: str, first: int, rows: Sequence[bytes | str]) -> None:
        """Add rows to a column that must now have `first` of them."""
        if rows:
            self._columns.append({"name": column, "first": first, "count": len(rows)})
            self._rows += rows
        if column == "jobs":
            counts: Counter[Any] = Counter(map(itemgetter(DIGEST_IN_ROW), rows))
            self._rows_by_profile = {digest.decode(): count for digest, count in counts.items()}

    def edit(
        self, index: int, old: bytes, row: JobRow, new: JobRow, *, in_any_state: bool = False
    ) -> None:
        """Replace a job's row, which must still have the text `old`.

        Unless `in_any_state`, only an uninitialized job may get another barrier.
        """
        if new != row:
            entry = {"index": index, "old": old.decode(), "new": encode(new).decode()}
            if new.name != row.name:
                entry |= {"name": new.name, "old_name": row.name}
            rewires = new.barrier != row.barrier
            self._edits.append(entry | {"rewires": rewires, "in_any_state": in_any_state})

    @property
    def has_edits(self) -> bool:
        """Whether any job's row is to be replaced."""
        return bool(self._edits)

    def swap(self, name: str, old: bytes | None, new: bytes | None) -> None:
        """Replace a document that must now be `old`. None is no document."""
        self.swaps.append(
            {"name": name, "old": (old or b"").decode(), "new": (new or b"").decode()}
        )

    def commit(self, draft: dict[str, Any] | None = None) -> bool:
        """Make the change, or return False if a column or job has changed since it was read.

        Raises Raced if a document has.
        """
        args = {
            "workflow": self._workflow_id,
            "receipt": nonce(),
            "draft": draft,
            "columns": self._columns,
            "spans": [(span.column, span.first_id, str(span)) for span in self.spans],
            "profiles": self.profiles,
            "inputs": self.inputs,
            "staged_edit": self.staged_edit,
            "adds_calls": self.adds_calls or None,
            "restarted_at": self.restarted_at,
            "event": self.event,
            "names": self.names,
            "rows_by_profile": self._rows_by_profile,
            "edits": self._edits,
            "swaps": self.swaps,
        }
        try:
            run_counted(self._broker, "change", args, self._rows)
        except Refused as refusal:
            if refusal.code == "editing":
                finish_workflow_maintenance(self._broker, self._workflow_id)
            if refusal.code in ("outdated", "editing"):
                return False
            if refusal.code == "forgotten":
                raise Forgotten from None
            if refusal.code == "raced":
                raise Raced(f"{refusal.detail} was changed by someone else") from None
            if refusal.code == "name_taken":
                names = [*self.names, *(edit.get("name") for edit in self._edits)]
                taken = names[int(refusal.detail) - 1]
                raise Conflict(f"the workflow already has a job named {taken!r}") from None
            raise Conflict(
                "a job's dependencies can only be changed while it is uninitialized"
            ) from None
        return True


def check_limits(broker: Broker, profiles: Sequence[JobProfile]) -> None:
    """Raise InvalidInput if a job needs a limit that does not exist."""
    needed = {
        name for profile in profiles for name, _ in profile.requirement.limits + profile.limits
    }
    known = [limit.name for limit in Limits(broker).list()] if needed else []
    for name in sorted(needed.difference(known)):
        hint = suggestion(name, known) or f"; create it with `torc limits set {name} N`"
        raise InvalidInput(f"there is no limit named {name!r}{hint}")


class NewJobs:
    """Jobs that are to follow `first` others, made ready for the store."""

    @no_collection()
    def __init__(self, jobs: JobColumns, first: int, first_gate: int) -> None:
        self._jobs = jobs
        self.inputs = SharedInputs()
        by_identity = dict(zip(map(id, jobs.profiles), jobs.profiles, strict=True))
        entries = {key: profile_entry(profile) for key, profile in by_identity.items()}
        self.profiles = list(by_identity.values())
        self.profile_texts = dict(entries.values())
        self._digests = {key: digest for key, (digest, _) in entries.items()}

        barriers = group_barriers(jobs.dependencies, first)
        self.gates: list[str] = []
        self._barriers = [NO_BARRIER] * len(jobs)
        for barrier in barriers:
            number = first_gate + len(self.gates)
            self.gates += gate_rows(barrier, number)
            for job in barrier.downstream:
                self._barriers[job - first] = number

        runtimes = {key: each.requirement.runtime_seconds for key, each in by_identity.items()}
        self._paths = list(map(runtimes.__getitem__, map(id, jobs.profiles)))
        if barriers:
            self._paths = path_seconds(self._paths, barriers, first)

    @no_collection()
    def rows(self, first_id: int, start: int, stop: int) -> list[bytes]:
        """Encode the rows from `start` to `stop`, in the layout of `JobRow`."""
        jobs, part = self._jobs, slice(start, stop)
        columns = (
            map(self._digests.__getitem__, map(id, jobs.profiles[part])),
            _scores(jobs.priorities[part], self._paths[part]),
            self._barriers[part],
            range(first_id + start, first_id + stop),
            jobs.names[part],
            jobs.commands[part],
            self.inputs.pack_all(jobs.details_of(start, stop)),
        )
        return encode_lines(list(zip(*columns, strict=False)))


def _scores(priorities: list[int], paths: list[int]) -> Iterator[int]:
    ranks = {path: rank_of(path) for path in set(paths)}
    if len(ranks) == 1 and len(set(priorities)) == 1:  # A sweep, mostly.
        return repeat(-(priorities[0] * RANKS + ranks[paths[0]]))
    pairs = zip(priorities, paths, strict=True)
    return (-(priority * RANKS + ranks[path]) for priority, path in pairs)
