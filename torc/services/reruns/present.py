"""Works out what each job would be made from if it ran now."""

from collections.abc import Callable, Mapping
from functools import cache, cached_property

from msgspec import Struct

from torc.files import provenance
from torc.files.declared import DeclaredFiles, locate
from torc.files.provenance import MOST_ITEMS, Definitions, condensed, data_digest
from torc.model.attempts import Outcome
from torc.model.digests import ABSENT, ITEM_BYTES, Digests
from torc.model.records import Job, Result, Workflow
from torc.services.reruns.links import Links
from torc.store import Store
from torc.store.jobs.results import LastResult


class Made(Struct, frozen=True, order=True, gc=False):
    """What a job's result says of one of its outputs."""

    job: int
    place: int
    item: bytes


class Inputs(Struct, gc=False):
    """The files that some jobs read, as they would find them."""

    declared: list[str]
    for_definition: list[str]
    """What `paths_digest` takes for `declared`."""
    items: list[bytes | None]
    digest: bytes


_NO_INPUTS = Inputs([], [], [], b"")


class Present:
    """The digests of a workflow's definitions, files and user data. Each is computed once."""

    def __init__(
        self,
        store: Store,
        workflow: Workflow,
        links: Links,
        files: DeclaredFiles,
        last: Mapping[int, LastResult],
        will_exist: Callable[[int], bool],
    ) -> None:
        """`will_exist` says of a job whether it is completed or is going to run."""
        self._store, self._workflow_id, self._links = store, workflow.id, links
        self._last, self._will_exist = last, will_exist
        self._definitions = Definitions(workflow.settings)
        self._inputs: dict[int, Inputs] = {}
        self._data: dict[int, bytes] = {}
        self.on_disk = cache(files.digest)
        """Gives the item for the file at a path, or None if there is none."""
        self.final_items = cache(self._final_items)

    def definition(self, job: Job, inputs: Inputs) -> bytes:
        """Return the digest of a job's definition."""
        paths = provenance.paths_digest(inputs.for_definition, self._links.outputs[job.index][0])
        return self._definitions.digest(job.command, job.profile, job.details, paths)

    def inputs(self, job: Job) -> Inputs:
        """Return the digests of a job's input files.

        For another job's output, that is what it made. If the file is now something else, that
        job runs again, and may well restore it.
        """
        if not (group := self._links.files.group_of.get(job.index)):
            return _NO_INPUTS
        if not (inputs := self._inputs.get(id(group))):
            declared, items = self._links.paths_in_order(group.positions), []
            for each in declared:
                made = self.promised(path := locate(group.workdir, each))
                items.append(made.item if made else self.on_disk(path))
            short = declared if len(declared) <= MOST_ITEMS else [provenance.long_list(declared)]
            digest = condensed([item or ABSENT for item in items])
            inputs = self._inputs[id(group)] = Inputs(declared, short, items, digest)
        return inputs

    def user_data(self, job: Job) -> bytes:
        """Return the digest of the user data that a job reads."""
        table = self._links.user_data
        if not (group := table.group_of.get(job.index)):
            return b""
        if id(group) not in self._data:
            values = (table.rows[position].value.data for position in group.positions)
            self._data[id(group)] = condensed(list(map(data_digest, values)))
        return self._data[id(group)]

    def promised(self, path: str) -> Made | None:
        """Return what a file with one writer will be, unless that runs and makes it differently."""
        writers = self._links.writers_at.get(path)
        if not writers or len(writers) > 1 or not self._will_exist(job := writers[0]):
            return None
        last = self._last.get(job)
        success = last if last and last.outcome == Outcome.COMPLETED else self._successes.get(job)
        if success and not success.measures.digests and success is last:
            item = self.on_disk(path)  # Its readers are judged by times.
            return Made(job, self._place(job, path), item) if item else None
        return self._made(job, path, success.measures.digests if success else None)

    def _final_items(self, path: str) -> set[bytes]:
        """Return what a file with several writers may be: as the last of them has left it."""
        writers = list(self._links.editors_of(path)) or self._links.writers_at[path]
        results = ((job, self._last[job]) for job in writers if job in self._last)
        found = (self._made(job, path, result.measures.digests) for job, result in results)
        return {made.item for made in found if made}

    @cached_property
    def _successes(self) -> dict[int, Result]:
        """The last success of each job whose last result is none."""
        failed = [job for job, last in self._last.items() if last.outcome != Outcome.COMPLETED]
        results = self._store.results.read(self._workflow_id, failed)
        return {each.index: each for each in results if each.outcome == Outcome.COMPLETED}

    def _made(self, job: int, path: str, digests: Digests | None) -> Made | None:
        place = self._place(job, path)
        item = digests and digests.outputs[place * ITEM_BYTES : (place + 1) * ITEM_BYTES]
        return Made(job, place, item) if item else None

    def _place(self, job: int, path: str) -> int:
        paths = self._links.outputs[job][1]
        return self._places(job)[path] if len(paths) > 1 else 0

    @cached_property
    def _places(self) -> Callable[[int], dict[str, int]]:
        return cache(lambda job: {path: at for at, path in enumerate(self._links.outputs[job][1])})
