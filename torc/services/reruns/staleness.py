"""Finds the jobs whose results no longer match their definition, inputs or outputs."""

import logging
import os
import posixpath
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property

from torc.files import provenance
from torc.files.declared import DeclaredFiles, locate
from torc.files.fingerprints import Fingerprints, tick_seconds
from torc.files.hiding import are_files_hidden
from torc.files.mounts import is_on_network
from torc.model.attempts import Outcome
from torc.model.digests import ITEM_BYTES, Digests, items_of
from torc.model.errors import BrokerError
from torc.model.records import Job, Workflow
from torc.services.reruns.by_times import ByTimes
from torc.services.reruns.links import Links
from torc.services.reruns.present import Inputs, Present
from torc.services.reruns.setups import SETUP_CHANGED, run_before
from torc.store import Store
from torc.store.jobs.results import LastResult

log = logging.getLogger(__name__)


class Staleness:
    """Compares the last results of a workflow's jobs with its files and user data."""

    def __init__(
        self, store: Store, workflow: Workflow, links: Links, will_exist: Callable[[int], bool]
    ) -> None:
        """`will_exist` says of a job whether it is completed or is going to run."""
        self._store, self._workflow, self._links = store, workflow, links
        self._fingerprints = Fingerprints(store.fingerprints.all(workflow.id) if links else {})
        self._files = DeclaredFiles(self._fingerprints, links.writers_at.__contains__)
        self._job_edits = store.edit_times.all(workflow.id, "job")
        self._last = store.results.last(workflow.id, sorted({*links.jobs, *self._job_edits}))
        self.present = Present(store, workflow, links, self._files, self._last, will_exist)
        self._gained: dict[int, tuple[LastResult, Digests]] = {}
        self._unseen: set[str] = set()
        self._searched: set[str] = set()

    def reasons(self, has_run: Callable[[int], bool]) -> dict[int, str]:
        """Judge the running jobs and those that `has_run` picks. Returns why each is stale."""
        outdated = run_before(
            self._store, self._workflow.id, self._workflow.settings.run_flags.setups
        )
        reasons = dict.fromkeys(filter(has_run, outdated), SETUP_CHANGED)
        for index, result in self._last.items():
            if has_run(index) and index not in outdated and (reason := self._reason(index, result)):
                reasons[index] = reason
        for job in self._store.jobs.running(self._workflow.id):
            if reason := self._while_running(job):
                reasons[job.index] = reason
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

    def _reason(self, index: int, result: LastResult) -> str | None:
        job = self._links.jobs.get(index)
        if job and result.measures.digests:
            return self._by_digests(job, result, result.measures.digests)
        if result.measures.digests:
            return "the list of its files changed"
        if result.started_at <= self._job_edits.get(index, 0):
            return "its command changed"
        return self._by_times(job, result) if job else None

    def _while_running(self, job: Job) -> str | None:
        """An attempt has no digests until it ends, so times decide whether it may go on."""
        if job.is_stopping or not (started_at := job.started_at):
            return None
        if started_at <= self._workflow.settings.run_flags.setup_changed_at(job.profile.labels):
            return SETUP_CHANGED
        if started_at <= self._job_edits.get(job.index, 0):
            return "its command changed"
        return self._times.changed_since(job, started_at)

    def _by_digests(self, job: Job, result: LastResult, digests: Digests) -> str | None:
        present = self.present
        inputs = present.inputs(job)
        if (definition := present.definition(job, inputs)) != digests.definition:
            return f"{provenance.changed_part(digests.definition, definition)} changed"
        if present.user_data(job) != digests.user_data:
            return self._changed_data(job, digests.user_data)
        if inputs.digest != digests.inputs and (reason := self._changed_input(inputs, digests)):
            self._warn_of_own_writes(job, inputs, result)
            return reason
        if result.outcome != Outcome.COMPLETED:
            return None
        declared, paths = self._links.outputs[job.index]
        for place, path in enumerate(paths):
            item = present.on_disk(path)
            if item is None:
                if self._would_see(path, result, digests):
                    return f"output {declared[place]} is missing"
                self._unseen.add(declared[place])
            elif len(self._links.writers_at[path]) > 1:
                if item not in present.final_items(path):
                    return f"output {declared[place]} changed"
            elif not digests.outputs.startswith(item, place * ITEM_BYTES):
                return f"output {declared[place]} changed"
        return None

    def _by_times(self, job: Job, result: LastResult) -> str | None:
        if reason := self._times.changed_input(job, result):
            return reason
        if result.outcome != Outcome.COMPLETED or not self._links.folder.is_seen:
            return None
        present, outputs = self.present, []
        for declared, path in zip(*self._links.outputs[job.index], strict=True):
            if (item := present.on_disk(path)) is None:
                return f"output {declared} is missing"
            outputs.append(item)
        inputs = present.inputs(job)
        definition = present.definition(job, inputs)
        digests = Digests(definition, inputs.digest, b"".join(outputs), present.user_data(job))
        self._gained[job.index] = result, digests
        return None

    @cached_property
    def _times(self) -> ByTimes:
        return ByTimes(self._store, self._workflow.id, self._links, self._files)

    def _changed_input(self, inputs: Inputs, digests: Digests) -> str | None:
        """An input that is gone changes nothing: its readers could not run again without it."""
        if len(inputs.items) > provenance.MOST_ITEMS:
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

    def _warn_of_own_writes(self, job: Job, inputs: Inputs, result: LastResult) -> None:
        """Name a file that the job may write itself. An edit by a person would look the same."""
        workdir = self._links.files.group_of[job.index].workdir

        def was_written_meanwhile(status: os.stat_result) -> bool:
            tick = tick_seconds(status)
            return result.started_at - tick <= status.st_mtime <= result.finished_at + tick

        for declared in inputs.declared[: provenance.MOST_ITEMS]:
            if (path := locate(workdir, declared)) in self._searched:
                continue
            self._searched.add(path)
            if name := self._files.first_in(path, was_written_meanwhile):
                log.warning(
                    "%s changed while %r, which reads that folder, ran. If a job writes this file, "
                    "declare it as an output, or every rerun may run %r again",
                    *(posixpath.join(declared, name), job.name, job.name),
                )

    def _changed_data(self, job: Job, old: bytes) -> str:
        table = self._links.user_data
        group = table.group_of.get(job.index)
        names = [table.rows[at].value.name for at in group.positions] if group else []
        at = provenance.first_difference(old, self.present.user_data(job), len(names))
        return "its user data changed" if at is None else f"user data {names[at]!r} changed"

    def _would_see(self, path: str, result: LastResult, digests: Digests) -> bool:
        """Whether an output would be seen here, if it were still where the job left it."""
        if are_files_hidden():
            return False
        folder = self._links.folder
        if path.startswith(os.path.join(folder.path, "")):
            ran_here = result.measures.workdir == folder.path != self._workflow.settings.folder_path
            return folder.is_seen or ran_here
        disks = items_of(digests.disks)
        if not disks:  # It was inside the folder of that time.
            return folder.is_seen
        return provenance.disk_digest(path) in disks or is_on_network(path)
