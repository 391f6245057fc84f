"""Reads a job's inputs from a workflow's folder, and puts the outputs and logs of others there."""

import os
import stat
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from weakref import WeakValueDictionary

import msgspec
from msgspec.structs import replace

from torc.files.transfer.contents import Check, Slice, Source, receive
from torc.files.transfer.errors import CannotTravel, Delayed
from torc.files.transfer.file_store import FileStore
from torc.files.transfer.local_folder import Entry, LocalFolder
from torc.files.transfer.names import WHOLE_FOLDER, is_within, lineage, names_of
from torc.model.context import OWNERS_FOLDER
from torc.model.errors import NotFound
from torc.model.records import Job, Workflow
from torc.model.states import FINISHED, JobStatus
from torc.runner.logs.names import (
    SUFFIXES,
    home_output_dir,
    log_folder,
    log_name,
    log_stem,
)
from torc.runner.travel.declared import input_names, output_names
from torc.runner.travel.messages import Delivery, Snapshot
from torc.store import Store

_LOG_SUFFIXES = {suffix for pair in SUFFIXES.values() for suffix in pair if suffix}


class HomeFolder:
    """The folder of one workflow, in a process that sees it. Any thread may call it.

    Its methods raise Delayed, CannotTravel, OSError and the store's errors.
    """

    def __init__(self, store: Store, workflow: Workflow, check: Check) -> None:
        assert workflow.settings.folder_path
        self._store, self._workflow, self._check = store, workflow, check
        output_dir = home_output_dir(workflow.settings)
        self._logs = os.path.relpath(output_dir, workflow.settings.folder_path).replace(os.sep, "/")
        self._folder = LocalFolder(workflow.settings.folder_path, [output_dir])
        self._turns: WeakValueDictionary[str, threading.Semaphore] = WeakValueDictionary()

    def close(self) -> None:
        """Remove what has only partly arrived."""
        self._folder.unstage()

    def inputs(self, index: int) -> tuple[list[Entry], dict[bytes, Slice]]:
        """List a job's inputs. With a file store, they are also put there."""
        self.collect()
        names = input_names(self._store, self._workflow.id, [self._job(index)])
        entries, places = self._folder.entries(names)
        if self._file_store:
            self._file_store.put(places, self._check)
        return entries, places

    def accept(self, delivery: Delivery, source: Source, token: str) -> None:
        """Fetch and place what an attempt sends, unless it has lost its job by then."""

        def require_owner() -> None:
            owner = self._store.transfers.owner(self._workflow.id, delivery.index)
            if delivery.outputs and (owner is None or owner[1] != token):
                raise Delayed("error", "the attempt no longer has its job")

        require_owner()
        if delivery.outputs and (extra := set(delivery.outputs) - self._declared(delivery)):
            raise CannotTravel(f"{min(extra)!r} is not a declared output of the job")
        self._place(delivery, source, require_owner)

    def collect(self) -> None:
        """Fetch and place the deliveries that wait in the file store, oldest first."""
        transfers, workflow_id = self._store.transfers, self._workflow.id
        if not self._workflow.settings.file_store:
            return
        with self._turn("store"):
            while item := transfers.next_arrival(workflow_id):
                try:
                    with suppress(_Overtaken):
                        self._collect(item)
                except CannotTravel as error:  # Its job has completed, so it must not be dropped.
                    raise Delayed("error", str(error)) from None
                transfers.drop_arrival(workflow_id, item)

    def publish(self) -> None:
        """Put the inputs of the unfinished jobs with labels into the file store, and list them."""
        store, workflow_id = self._store, self._workflow.id
        self.collect()
        stored, workflow = store.transfers.stored(workflow_id), store.workflows.get(workflow_id)
        is_written = any(job.runner_id in stored.writers for job in store.jobs.running(workflow_id))
        has_labels = any(queue.labels for queue in store.workflows.queues(workflow_id))
        if is_written or not (has_labels and workflow.is_started):
            return
        unfinished = store.jobs.states(workflow_id).indexes(set(JobStatus) - FINISHED)
        jobs = (job for job in store.jobs.read(workflow_id, unfinished) if job.profile.labels)
        names: list[str] = []
        entries: list[Entry] = []
        places: dict[bytes, Slice] = {}
        for name in input_names(store, workflow_id, jobs):
            with suppress(CannotTravel):  # Its readers wait for a live process, which says why.
                found, where = self._folder.entries([name])
                names.append(name)
                entries += found
                places |= where
        assert self._file_store
        self._file_store.put(places, self._check)
        manifest = msgspec.msgpack.encode(Snapshot(workflow.run_id, names, entries))
        item = self._file_store.put_manifest(manifest)
        store.transfers.set_snapshot(workflow_id, item, stored.version)

    @cached_property
    def _file_store(self) -> FileStore | None:
        url = self._workflow.settings.file_store
        return FileStore(url) if url else None

    def _job(self, index: int) -> Job:
        for job in self._store.jobs.read(self._workflow.id, [index]):
            return job
        raise NotFound("the job has been deleted")

    def _declared(self, delivery: Delivery) -> set[str]:
        with suppress(NotFound):
            return set(output_names(self._store, self._job(delivery.index), delivery.outputs)) - {
                WHOLE_FOLDER
            }
        return set()

    def _collect(self, item: str) -> None:
        def require_first() -> None:
            if self._store.transfers.next_arrival(self._workflow.id) != item:
                raise _Overtaken

        assert self._file_store
        delivery = msgspec.msgpack.decode(self._file_store.manifest(item), type=Delivery)
        outputs = sorted(self._declared(delivery).intersection(delivery.outputs))
        self._place(replace(delivery, outputs=outputs), self._file_store, require_first)

    def _place(
        self, delivery: Delivery, source: Source, require_current: Callable[[], None]
    ) -> None:
        folder, key, declared = self._folder, f"job{delivery.job_id}", set(delivery.outputs)
        outputs = [entry for entry in delivery.entries if is_within(entry.name, declared)]
        logs = self._logs_of(delivery)
        with self._turn(key):
            staging = folder.staging(key)
            try:
                receive(source, folder.lacking(outputs + logs), staging, self._check)
                require_current()
                folder.place(outputs + logs, staging, lambda old: is_within(old.name, declared))
            except Delayed as error:
                if error.obstacle != "link":  # Otherwise the next try goes on where this stopped.
                    folder.unstage(key)
                raise
            except BaseException:
                folder.unstage(key)
                raise
            folder.unstage(key)
            self._set_aside_extras(outputs, declared)

    def _logs_of(self, delivery: Delivery) -> list[Entry]:
        if not (logs := [e for e in delivery.logs if e.content and e.name in _LOG_SUFFIXES]):
            return []
        workflow, owners = self._workflow, f"{self._logs}/{OWNERS_FOLDER}"
        self._folder.resolve(os.path.normpath(f"{owners}/wf{workflow.id}").replace(os.sep, "/"))
        root = self._folder.resolve(self._logs)
        name = log_name(root, workflow.id, workflow.created_at, reserve=True)
        stem = log_stem(name, delivery.job_id, delivery.run_id, delivery.attempt_id)
        folder = f"{self._logs}/{log_folder(workflow.id, delivery.job_id, delivery.is_large)}"
        return [Entry(f"{folder}/{stem}{e.name}".removeprefix("./"), e.content) for e in logs]

    def _set_aside_extras(self, entries: list[Entry], outputs: set[str]) -> None:
        """Leave an output folder as the job left its own, but for other declared files in it."""
        folder, sent = self._folder, {entry.name for entry in entries}
        for top in (e.name for e in entries if e.name in outputs and e.content is None):
            inside = os.path.join(folder.resolve(top), "")
            extras = {
                name: status
                for name, path, status in folder.walk(top)
                if name not in sent and path.startswith(inside)
            }
            if not extras:
                continue
            paths = (row.value.path for row in self._store.files.all(self._workflow.id))
            others = set(names_of(paths, None)) - set(lineage(top))
            for name in sorted((n for n in extras if not is_within(n, others)), reverse=True):
                with suppress(FileNotFoundError):
                    if not stat.S_ISDIR(extras[name].st_mode):
                        folder.set_aside(name)
                    elif not os.listdir(path := folder.resolve(name)):
                        os.rmdir(path)

    @contextmanager
    def _turn(self, key: str) -> Iterator[None]:
        """Keep other threads from the same work, as when a runner has asked twice."""
        with self._folder.lock:
            turn = self._turns.setdefault(key, threading.Semaphore())
        with turn:
            yield


class _Overtaken(Exception):
    """Another process has placed the delivery first."""
