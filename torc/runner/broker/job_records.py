"""Fetches the files and user data that jobs declare, without a call to the broker for each job."""

import os
import threading
from collections.abc import Iterable
from typing import Generic, NamedTuple, TypeVar

from torc.files.declared import locate
from torc.model.attempts import Claim
from torc.model.file_paths import job_folder
from torc.model.graph import MOST_UNSHARED_INPUTS
from torc.model.tokens import refill
from torc.model.workflow import File, UserData
from torc.store import Store, Table
from torc.store.layout.keys import PAGE_ROWS

T = TypeVar("T", File, UserData)

_MOST_BLOCKS_KEPT = 512
_MOST_BLOCKS_AHEAD = 16
_MOST_LISTS_KEPT = 16


class Declared(NamedTuple):
    """What a job reads and writes, and its command with the tokens filled, as of its claim."""

    inputs: list[File]
    outputs: list[File]
    user_data: list[UserData]
    """The records that it reads."""
    command: str
    invocation_script: str | None


class _Rows(Generic[T]):
    """Reads a table in blocks, and keeps them until a claim tells of an edit."""

    def __init__(self, table: Table[T], workflow_id: int, block_rows: int) -> None:
        self._table: Table[T] = table
        self._workflow_id, self._block_rows = workflow_id, block_rows
        self._values: dict[int, T | None] = {}
        self._version = ""
        self._blocks_per_read = 1
        self._long: dict[int, tuple[tuple[int, ...], list[T], dict[str, T]]] = {}

    def at(self, positions: tuple[int, ...], version: str) -> list[T]:
        """Return the values at these positions, less any that were deleted.

        Jobs that share a long tuple of positions get one list.
        """
        if version != self._version or len(self._long) > _MOST_LISTS_KEPT:
            self._long.clear()
        if len(positions) <= MOST_UNSHARED_INPUTS:
            return self._read(positions, version)
        if id(positions) not in self._long:
            values = self._read(positions, version)
            self._long[id(positions)] = positions, values, {each.name: each for each in values}
        return self._long[id(positions)][1]

    def named(self, positions: tuple[int, ...], values: list[T], names: set[str]) -> list[T]:
        """Cut a long list that `at` has returned down to the values with these names."""
        if long := self._long.get(id(positions)):
            return [long[2][name] for name in names if name in long[2]]
        return values

    def _read(self, positions: tuple[int, ...], version: str) -> list[T]:
        values, size = self._values, self._block_rows
        if version != self._version or len(values) > max(len(positions), _MOST_BLOCKS_KEPT * size):
            values.clear()
            self._version, self._blocks_per_read = version, 1
        if unread := [at for at in positions if at not in values]:
            firsts = {at - at % size for at in unread}
            if size > 1:  # The loop waits for each read, so a sweep reads further and further on.
                firsts.update(range(max(firsts), max(firsts) + size * self._blocks_per_read, size))
                self._blocks_per_read = min(2 * self._blocks_per_read, _MOST_BLOCKS_AHEAD)
            wanted = [
                at for first in firsts for at in range(first, first + size) if at not in values
            ]
            rows = self._table.read(self._workflow_id, wanted)
            values.update(dict.fromkeys(unread))
            values.update({row.position: row.value for row in rows})
        return [value for at in positions if (value := values[at]) is not None]


class JobRecords:
    """The files and user data of one run of a workflow."""

    def __init__(self, store: Store, workflow_id: int) -> None:
        self._store, self._workflow_id = store, workflow_id
        self._files = _Rows(store.files, workflow_id, PAGE_ROWS)
        self._user_data = _Rows(store.user_data, workflow_id, 1)  # A value can be large.
        self._reading = threading.Lock()
        self._names: set[str] | None = None
        self._outputs: dict[str, set[str]] = {}

    def declared(self, claim: Claim) -> Declared:
        """Return what a claimed job declares. Only the loop's thread may call this."""
        details = claim.details
        files_version, _, data_version = claim.versions.partition(" ")
        inputs = self._files.at(details.input_files, files_version)
        outputs = self._files.at(details.output_files, files_version)
        user_data = self._user_data.at(details.input_user_data, data_version)
        command, script = claim.command, details.invocation_script
        if names := {token.name for token in details.command_tokens + details.script_tokens}:
            files = self._files.named(details.input_files, inputs, names) + outputs
            records = self._user_data.named(details.input_user_data, user_data, names)
            command = refill(command, details.command_tokens, files, records)
            script = script and refill(script, details.script_tokens, files, records)
        return Declared(inputs, outputs, user_data, command, script)

    def is_output(self, folder: str, path: str) -> bool:
        """Tell whether any job declares this output, if the workflow runs in `folder`.

        The jobs are read only once a path has the name of some declared file.
        """
        with self._reading:
            if self._names is None:
                paths = (row.value.path for row in self._store.files.all(self._workflow_id))
                self._names = {os.path.basename(os.path.normpath(each)) for each in paths}
            if os.path.basename(path) not in self._names:
                return False
            if folder not in self._outputs:
                self._outputs[folder] = set(self._all_outputs(folder))
            return path in self._outputs[folder]

    def _all_outputs(self, folder: str) -> Iterable[str]:
        paths = {row.position: row.value.path for row in self._store.files.all(self._workflow_id)}
        for job in self._store.jobs.read(self._workflow_id):
            for at in filter(paths.__contains__, job.details.output_files):
                workdir = job_folder(folder, job.details.workdir or job.profile.workdir)
                yield locate(workdir, paths[at])
