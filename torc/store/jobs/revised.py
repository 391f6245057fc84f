"""Compares a workflow's stored jobs with those that an edit wants, and writes the difference."""

from collections import Counter
from collections.abc import Callable, Generator, Iterator, Sequence
from functools import cached_property
from itertools import compress, count
from operator import attrgetter, is_not, ne
from typing import Any, NamedTuple

import msgspec

from torc.model.errors import InvalidInput
from torc.model.graph import MAX_JOBS, JobColumns, JobDetails, JobProfile
from torc.store.connection.broker import Broker
from torc.store.jobs.barriers import (
    Barrier,
    Dependencies,
    gate_rows,
    group_barriers,
    path_seconds,
    read_gates,
)
from torc.store.jobs.reading import JOBS_PER_CALL, JobReader, decode_row
from torc.store.jobs.shared_inputs import SharedInputs, unpack
from torc.store.layout.columns import Column, Span
from torc.store.layout.edit_steps import (
    Step,
    appending,
    calling,
    in_parts,
    push_commands,
    replacing,
)
from torc.store.layout.keys import Key
from torc.store.layout.rows import (
    DIGEST_IN_ROW,
    NO_BARRIER,
    RANKS,
    Heading,
    JobRow,
    encode,
    priority_of,
    profile_entry,
    rank_of,
)
from torc.store.layout.state_codes import JobStates, StateCode
from torc.store.workflows.changes import check_limits

_UNUSED_GATE = b"0|||0"
_decode_rows = msgspec.json.Decoder(JobRow).decode_lines
_decode_headings = msgspec.json.Decoder(Heading).decode_lines


class Definition(NamedTuple):
    """What a job is, apart from its dependencies."""

    name: str
    command: str
    profile: JobProfile
    priority: int
    details: JobDetails


class RevisedJobs:
    """The jobs of a `Revision`. Only the rows and barriers that differ are written."""

    def __init__(self, broker: Broker, workflow_id: int, states: JobStates) -> None:
        self._broker, self._id, self._states = broker, workflow_id, states
        self._rows, self._gates = Column(broker, "jobs", "job"), Column(broker, "gates", "gate")
        self._texts = list(self._rows.scan(workflow_id))
        self._gate_texts = list(self._gates.scan(workflow_id))
        self._profiles = JobReader(broker).profiles(workflow_id)
        # Most lists that are packed to be compared are stored already, and are not sent.
        self._compared, self._packer = SharedInputs(), SharedInputs()
        self.size = len(states)
        self.written: dict[int, Definition] = {}
        """The jobs to store, by index. New ones take the indexes from `size` on."""
        self.removed: set[int] = set()
        self._wanted: JobColumns | None = None
        self._barriers: list[Barrier] = []
        self._rewired: set[int] = set()

    @property
    def has_changes(self) -> bool:
        """Whether any job is to be added, changed or removed."""
        return bool(self.written or self.removed or self._rewired)

    def find(self, names: list[str]) -> tuple[list[int], dict[str, int]]:
        """Return an index for each name, new ones included, and the stored jobs that are left."""
        moved: list[int] = []
        left: dict[str, int] = {}
        for start in range(0, max(len(names), self.size), JOBS_PER_CALL):
            part = slice(start, start + JOBS_PER_CALL)
            stored = list(map(attrgetter("name"), _decode_headings(b"\n".join(self._texts[part]))))
            codes = self._states.codes[part]
            # Most jobs stand where they stood, and need no entry in a dictionary.
            if stored != names[part] or StateCode.DELETED in codes:
                is_alive = map(StateCode.DELETED.value.__ne__, codes)
                left.update(compress(zip(stored, count(start)), is_alive))
                moved += range(len(names))[part]
        indexes, unused = list(range(len(names))), count(self.size)
        for at in moved:
            index = left.pop(names[at], None)
            indexes[at] = next(unused) if index is None else index
        return indexes, left

    def stored(self, index: int) -> Definition:
        """Return a job as it is stored."""
        return self._definition(decode_row(self._texts[index]))

    def differing(
        self,
        jobs: JobColumns,
        indexes: Sequence[int],
        details_of: Callable[[int, int], list[JobDetails]],
        *,
        all_differ: bool = False,
    ) -> Iterator[tuple[int, Definition | None, Definition]]:
        """Yield the index, the stored job and the wanted one, wherever those two differ.

        `indexes` has a place for each of `jobs`, and `details_of` gives those of a range of them.
        """
        for start in range(0, len(jobs), JOBS_PER_CALL):
            part = slice(start, min(start + JOBS_PER_CALL, len(jobs)))
            places, details = indexes[part], details_of(part.start, part.stop)
            columns: list[list[Any]] = [
                jobs.commands[part],
                jobs.profiles[part],
                jobs.priorities[part],
                details,
            ]
            rows = self._rows_at(places)
            found = (
                set(range(len(places))) if all_differ or not rows else self._unequal(rows, *columns)
            )
            if max(places) >= self.size:
                found.update(at for at, index in enumerate(places) if index >= self.size)
            for at in sorted(found):
                old = self._definition(rows[at]) if places[at] < self.size else None
                new = Definition(jobs.names[start + at], *(each[at] for each in columns))
                yield places[at], old, new

    @cached_property
    def dependencies(self) -> Dependencies:
        """The stored graph."""
        return Dependencies(read_gates(self._gate_texts))

    def rewire(self, wanted: JobColumns) -> list[int]:
        """Give every index its dependencies in `wanted`, and list the stored jobs that changes."""
        self._wanted, self._barriers = wanted, group_barriers(wanted.dependencies, 0)
        # Equal sets become one object, so that N jobs after M are compared in N + M.
        canonical = {each.upstream: each.upstream for each in self._barriers}
        before = _by_job(self.dependencies.barriers, len(wanted), canonical)
        after = _by_job(self._barriers, len(wanted), canonical)
        differing = compress(count(), map(is_not, before, after))
        self._rewired = {index for index in differing if not self._is_gone(index)}
        return sorted(index for index in self._rewired if index < self.size)

    def steps(self, spans: list[Span]) -> Iterator[Step]:
        """Yield the steps that store all this, and add the ids of the new jobs to `spans`."""
        for part, cost in in_parts(sorted(self.removed), lambda index: 0):
            yield Step(2 * cost, removed=part)
        indexes = sorted(self.written.keys() | self._rewired)
        added = sum(index >= self.size for index in indexes)
        if self.size + added > MAX_JOBS:
            raise InvalidInput(f"a workflow holds at most {MAX_JOBS:,} jobs, removed ones included")
        first_id = self._rows.reserve_ids(added) if added else 0
        if added:
            spans.append(Span(self._id, "jobs", self.size, first_id, added))
        gates, barrier_of = self._new_gates()
        yield from replacing(self._gates, self._id, self._unused_gates())
        yield from appending(self._gates, self._id, len(self._gate_texts), gates)
        digests = yield from self._profile_steps()

        def rows(chosen: list[int]) -> Iterator[tuple[int, str]]:
            for index in chosen:
                row = self._row(index, digests, first_id)
                row.barrier = barrier_of.get(index, row.barrier)
                yield index, encode(row).decode()

        kept = len(indexes) - added
        for pairs, cost in in_parts(rows(indexes[:kept]), lambda pair: len(pair[1])):
            yield from self._input_steps()
            yield Step(3 * cost, rewritten=pairs)
        for pairs, cost in in_parts(rows(indexes[kept:]), lambda pair: len(pair[1])):
            yield from self._input_steps()
            first, texts = pairs[0][0], [text for _, text in pairs]
            profiles = dict(Counter(text[DIGEST_IN_ROW] for text in texts))
            commands = push_commands(self._rows, self._id, first, texts)
            yield Step(cost, commands, added=(first, len(texts), profiles))

    @cached_property
    def _ranks(self) -> Callable[[int], int] | None:
        if self._wanted is None:
            return None
        runtimes = list(map(attrgetter("requirement.runtime_seconds"), self._wanted.profiles))
        paths = path_seconds(runtimes, self._barriers, 0) if self._barriers else runtimes
        return lambda index: rank_of(paths[index])

    def _is_gone(self, index: int) -> bool:
        return index in self.removed or (index < self.size and self._states[index] is None)

    def _definition(self, row: JobRow) -> Definition:
        details = unpack(self._broker, self._id, row.details)
        return Definition(row.name, row.command, self._profiles[row.profile], row.priority, details)

    def _rows_at(self, indexes: Sequence[int]) -> list[JobRow]:
        """A new job is given some stored row, which keeps the columns in step."""
        if min(indexes) >= self.size:
            return []
        if max(indexes) >= self.size:
            indexes = [min(index, self.size - 1) for index in indexes]
        return _decode_rows(b"\n".join(map(self._texts.__getitem__, indexes)))

    def _unequal(self, rows: list[JobRow], *wanted: list[Any]) -> set[int]:
        stored: tuple[Iterator[Any], ...] = (
            map(attrgetter("command"), rows),
            map(self._profiles.__getitem__, map(attrgetter("profile"), rows)),
            map(priority_of, map(attrgetter("score"), rows)),
            map(attrgetter("details"), rows),
        )
        columns = (*wanted[:-1], self._compared.pack_all(wanted[-1]))
        pairs = zip(stored, columns, strict=True)
        return set().union(*(compress(count(), map(ne, old, new)) for old, new in pairs))

    def _new_gates(self) -> tuple[list[bytes], dict[int, int]]:
        """Return the rows to add, and the new barrier of each job that gets one."""
        rewired, gates, barrier_of = self._rewired, list[bytes](), dict[int, int]()
        if self._wanted is None or not rewired:
            return gates, barrier_of
        # An empty barrier takes the place of a job's old one.
        freed = sorted(index for index in rewired if not self._wanted.dependencies[index])
        for upstream, downstream in (*self._barriers, Barrier((), freed)):
            if released := list(filter(rewired.__contains__, downstream)):
                number = len(self._gate_texts) + len(gates)
                gates += map(str.encode, gate_rows(Barrier(upstream, released), number))
                barrier_of |= dict.fromkeys(released, number)
        return gates, barrier_of

    def _unused_gates(self) -> dict[int, bytes]:
        """Empty the barriers that lose their last job, or each edit would slow every later read."""
        losing = (index for index in self._rewired | self.removed if index < self.size)
        numbers = {decode_row(self._texts[index]).barrier for index in losing} - {NO_BARRIER}
        unused: dict[int, bytes] = {}
        for number in numbers:
            stop = number + 1
            while self._gate_texts[stop - 1].endswith(b"1"):
                stop += 1
            released = read_gates(self._gate_texts[number:stop])[0].downstream
            if all(index in self._rewired or self._is_gone(index) for index in released):
                unused |= dict.fromkeys(range(number, stop), _UNUSED_GATE)
        return unused

    def _profile_steps(self) -> Generator[Step, None, dict[int, str]]:
        """Store the written jobs' profiles, and return their digests by their identity."""
        profiles = {id(job.profile): job.profile for job in self.written.values()}
        check_limits(self._broker, list(profiles.values()))
        entries = {key: profile_entry(profile) for key, profile in profiles.items()}
        key = self._broker.key(Key.PROFILES, self._id)
        yield from calling(("HSET", key, *entry) for entry in dict(entries.values()).items())
        return {key: digest for key, (digest, _) in entries.items()}

    def _input_steps(self) -> Iterator[Step]:
        key = self._broker.key(Key.SHARED_INPUTS, self._id)
        return calling(("HSET", key, *entry) for entry in self._packer.take().items())

    def _row(self, index: int, digests: dict[int, str], first_id: int) -> JobRow:
        if index < self.size:
            row = decode_row(self._texts[index])
        else:
            row = JobRow("", 0, NO_BARRIER, first_id + index - self.size, "", "", JobDetails())
        if job := self.written.get(index):
            rank = self._ranks(index) if self._ranks else -row.score % RANKS
            row.profile, row.score = digests[id(job.profile)], -(job.priority * RANKS + rank)
            row.name, row.command = job.name, job.command
            row.details = self._packer.pack(job.details)
        return row


def _by_job(
    barriers: list[Barrier], size: int, canonical: dict[Sequence[int], Sequence[int]]
) -> list[Sequence[int]]:
    column: list[Sequence[int]] = [()] * size
    for upstream, downstream in barriers:
        upstream = canonical.get(tuple(upstream), upstream)
        for index in downstream:
            column[index] = upstream
    return column
