"""Finds the finished jobs whose results no longer match their definition, inputs or outputs."""

import logging
import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache, cached_property
from typing import NamedTuple

from torc.files import provenance
from torc.files.declared import DeclaredFiles, locate
from torc.files.fingerprints import Fingerprints
from torc.files.mounts import is_on_network
from torc.files.provenance import MOST_ITEMS, Definitions, condensed, data_digest, first_difference
from torc.model.attempts import Outcome
from torc.model.digests import ABSENT, ITEM_BYTES, Digests, items_of
from torc.model.errors import BrokerError
from torc.model.records import Job, Result, Workflow
from torc.services.reruns.by_times import ByTimes
from torc.services.reruns.links import Links, Readers
from torc.store import Store
from torc.store.jobs.results import LastResult

log = logging.getLogger(__name__)


class Made(NamedTuple):
    """What a job's last result says of one of its outputs."""

    job: int
    place: int
    item: bytes


class _Inputs(NamedTuple):
    """The files that a group of jobs reads, as they would find them."""

    declared: list[str]
    for_definition: list[str]
    items: list[bytes | None]
    digest: bytes


_NO_INPUTS = _Inputs([], [], [], b"")


class Staleness:
    """Compares the last results of a workflow's jobs with its files and user data."""

    def __init__(
        self, store: Store, workflow: Workflow, links: Links, will_exist: Callable[[int], bool]
    ) -> None:
        """`will_exist` says of a job whether it is completed or is going to run."""
        self._store, self._workflow, self._links = store, workflow, links
        self._fingerprints = Fingerprints(store.fingerprints.all(workflow.id) if links else {})
        self._files = DeclaredFiles(self._fingerprints, links.writers_at.__contains__)
        self.present = cache(self._files.digest)
        """Gives the digest that the file at a path has now."""
        self._definitions = Definitions(workflow.settings)
        self._job_edits = store.edit_times.all(workflow.id, "job")
        self._last = store.results.last(workflow.id, sorted({*links.jobs, *self._job_edits}))
        self._inputs: dict[int, _Inputs] = {}
        self._data: dict[int, bytes] = {}
        self._outputs: dict[int, tuple[list[str], list[str]]] = {}
        self._made: dict[str, list[Made]] = {}
        self._final: dict[str, set[bytes]] = {}
        self._gained: dict[int, tuple[LastResult, Digests]] = {}
        self._unseen: set[str] = set()
        self.promised: dict[str, Made] = {}
        """The files that one job writes, as they will be unless it makes them differently."""
        for index, job in links.jobs.items():
            self._note_outputs(job, will_exist(index))

    def reasons(self, has_run: Callable[[int], bool]) -> dict[int, str]:
        """Judge the jobs that `has_run` picks. Returns the first reason of each that is stale."""
        reasons = {}
        for index, result in self._last.items():
            if has_run(index) and (reason := self._reason(index, result)):
                reasons[index] = reason
        if self._unseen:
            more = f" and {len(self._unseen) - 1:,} more files" if len(self._unseen) > 1 else ""
            log.warning(
                "This machine cannot see %s%s, which it takes to be unchanged",
                min(self._unseen),
                more,
            )
        return reasons

    def save(self) -> None:
        """Store the fingerprints, and the digests of the results that were current by times."""
        self._store.results.add_digests(self._workflow.id, self._gained)
        self._fingerprints.settle(wait=True)
        outdated = self._fingerprints.unused() if self._links.folder.is_seen else []
        with suppress(BrokerError):
            self._store.fingerprints.update(
                self._workflow.id, self._fingerprints.take_new(), outdated
            )

    def _note_outputs(self, job: Job, will_exist: bool) -> None:
        links, index = self._links, job.index
        declared, workdir = (
            links.paths_in_order(job.details.output_files),
            links.workdir(job.profile, job.details),
        )
        paths = [locate(workdir, path) for path in declared]
        self._outputs[index] = declared, paths
        if not (paths and (result := self._last.get(index))):
            return
        for place, path in enumerate(paths):
            if len(links.writers_at.get(path, ())) > 1:
                if made := _made(index, place, result.measures.digests):
                    self._made.setdefault(path, []).append(made)
            elif will_exist:
                is_success = result.outcome == Outcome.COMPLETED
                success = result if is_success else self._earlier_successes.get(index)
                if made := _made(index, place, success.measures.digests if success else None):
                    self.promised[path] = made

    @cached_property
    def _earlier_successes(self) -> dict[int, Result]:
        """The last success of each job whose last result is none."""
        failed = [job for job, last in self._last.items() if last.outcome != Outcome.COMPLETED]
        results = self._store.results.read(self._workflow.id, failed)
        return {each.index: each for each in results if each.outcome == Outcome.COMPLETED}

    def _reason(self, index: int, result: LastResult) -> str | None:
        job = self._links.jobs.get(index)
        if job and result.measures.digests:
            return self._by_digests(job, result, result.measures.digests)
        if result.measures.digests:
            return "the list of its files changed"
        if result.started_at <= self._job_edits.get(index, 0):
            return "its command changed"
        return self._by_times(job, result) if job else None

    def _by_digests(self, job: Job, result: LastResult, digests: Digests) -> str | None:
        inputs = self._inputs_of(job)
        if (definition := self._definition(job, inputs)) != digests.definition:
            return f"{provenance.changed_part(digests.definition, definition)} changed"
        if self._data_of(job) != digests.user_data:
            return self._changed_data(job, digests.user_data)
        if inputs.digest != digests.inputs and (reason := self._changed_input(inputs, digests)):
            return reason
        if result.outcome != Outcome.COMPLETED:
            return None
        for place, (declared, path) in enumerate(zip(*self._outputs[job.index], strict=True)):
            item = self.present(path)
            if item is None:
                if self._would_see(path, result):
                    return f"output {declared} is missing"
                self._unseen.add(declared)
            elif path in self._made:
                if item not in self._final_items(path):
                    return f"output {declared} changed"
            elif not digests.outputs.startswith(item, place * ITEM_BYTES):
                return f"output {declared} changed"
        return None

    def _by_times(self, job: Job, result: LastResult) -> str | None:
        if reason := self._times.changed_input(job, result):
            return reason
        if result.outcome != Outcome.COMPLETED or not self._links.folder.is_seen:
            return None
        outputs = []
        for declared, path in zip(*self._outputs[job.index], strict=True):
            if (item := self.present(path)) is None:
                return f"output {declared} is missing"
            outputs.append(item)
            if len(self._links.writers_at.get(path, ())) == 1:
                self.promised[path] = Made(job.index, len(outputs) - 1, item)
        inputs = self._inputs_of(job)
        self._gained[job.index] = (
            result,
            Digests(
                self._definition(job, inputs), inputs.digest, b"".join(outputs), self._data_of(job)
            ),
        )
        return None

    @cached_property
    def _times(self) -> ByTimes:
        return ByTimes(self._store, self._workflow.id, self._links, self._files)

    def _definition(self, job: Job, inputs: _Inputs) -> bytes:
        paths = provenance.paths_digest(inputs.for_definition, self._outputs[job.index][0])
        return self._definitions.digest(job.command, job.profile, job.details, paths)

    def _inputs_of(self, job: Job) -> _Inputs:
        if not (group := self._links.files.group_of.get(job.index)):
            return _NO_INPUTS
        if id(group) not in self._inputs:
            declared = self._links.paths_in_order(group.positions)
            items = [self._input_item(locate(group.workdir, path)) for path in declared]
            short = declared if len(declared) <= MOST_ITEMS else [provenance.long_list(declared)]
            digest = condensed([item or ABSENT for item in items])
            self._inputs[id(group)] = _Inputs(declared, short, items, digest)
        return self._inputs[id(group)]

    def _input_item(self, path: str) -> bytes | None:
        """If a job's output is not what it made, that job runs again, and may well restore it."""
        return made.item if (made := self.promised.get(path)) else self.present(path)

    def _changed_input(self, inputs: _Inputs, digests: Digests) -> str | None:
        """An input that is gone changes nothing: its readers could not run again without it."""
        if len(inputs.items) > MOST_ITEMS:
            if not self._links.folder.is_seen and None in inputs.items:
                self._unseen.add(inputs.declared[inputs.items.index(None)])
                return None
            return f"one of its {len(inputs.items):,} inputs changed"
        recorded = items_of(digests.inputs)
        for declared, item, old in zip(inputs.declared, inputs.items, recorded, strict=True):
            if item not in (None, old):
                return f"input {declared} changed"
            if item is None and not self._links.folder.is_seen:
                self._unseen.add(declared)
        return None

    def _data_of(self, job: Job) -> bytes:
        if not (group := self._links.user_data.group_of.get(job.index)):
            return b""
        if id(group) not in self._data:
            self._data[id(group)] = condensed([data_digest(r) for _, r in self._records(group)])
        return self._data[id(group)]

    def _changed_data(self, job: Job, old: bytes) -> str:
        group = self._links.user_data.group_of.get(job.index)
        names = [name for name, _ in self._records(group)] if group else []
        at = first_difference(old, self._data_of(job), len(names))
        return "its user data changed" if at is None else f"user data {names[at]!r} changed"

    def _records(self, group: Readers) -> Iterable[tuple[str, object]]:
        records = (self._links.user_data.rows[at].value for at in group.positions)
        return [(record.name, record.data) for record in records]

    def _final_items(self, path: str) -> set[bytes]:
        """What a file with several writers may be: as the last of them left it."""
        if path not in self._final:
            editors = set(self._links.editors_of(path))
            made = self._made[path]
            self._final[path] = {each.item for each in made if each.job in editors or not editors}
        return self._final[path]

    def _would_see(self, path: str, result: LastResult) -> bool:
        """Whether an output would be seen here, if it were still where the job left it."""
        assert result.measures.digests
        folder = self._links.folder
        if path.startswith(os.path.join(folder.path, "")):
            ran_here = result.measures.workdir == folder.path != self._workflow.settings.folder_path
            return folder.is_seen or ran_here
        disks = items_of(result.measures.digests.disks)
        if not disks:  # It was inside the folder of that time.
            return folder.is_seen
        return provenance.disk_digest(path) in disks or is_on_network(path)


def _made(job: int, place: int, digests: Digests | None) -> Made | None:
    item = digests and digests.outputs[place * ITEM_BYTES : (place + 1) * ITEM_BYTES]
    return Made(job, place, item) if item else None
