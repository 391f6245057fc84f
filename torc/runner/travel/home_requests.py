"""Carries out the requests of runners that are away."""

import logging
import socket
import threading

import msgspec

from torc.files.folders import sees_folder
from torc.files.transfer.errors import CannotTravel, Delayed, transfer_errors
from torc.files.transfer.exchange import Exchange
from torc.model.errors import NotFound
from torc.model.records import Workflow
from torc.runner.travel.home_folder import HomeFolder
from torc.runner.travel.messages import AnyRequest, Deliver, Delivery, ListInputs
from torc.store import Store

log = logging.getLogger(__name__)

_FOLDERS_KEPT = 64


class HomeRequests:
    """Holds the folders that this process has served, and its end of their transfers."""

    def __init__(self, store: Store, workflow_id: int | None) -> None:
        self._store = store
        self._workflow_id = workflow_id
        self._exchange: Exchange | None = None
        self._folders: dict[tuple[object, ...], HomeFolder] = {}
        self._lock = threading.Lock()
        self._is_closed = False
        self.with_file_store: set[int] = set()
        """The ids of the workflows that it has served and that have one."""

    def name(self) -> str:
        """Return the name to which requests are sent, and listen on it from now on."""
        with self._lock:
            self._exchange = self._exchange or Exchange(self._store, self._carry_out)
            return self._exchange.peer.name

    def folder(self, workflow: Workflow) -> HomeFolder:
        """Return the folder of a workflow, which the caller has found that it sees."""
        settings = workflow.settings
        key = workflow.id, workflow.origin, settings.folder, settings.run_flags, settings.file_store
        if settings.file_store:
            self.with_file_store.add(workflow.id)
        with self._lock:
            found = self._folders.pop(key, None) or HomeFolder(self._store, workflow, self._check)
            self._folders[key] = found
            if len(self._folders) > _FOLDERS_KEPT:
                del self._folders[next(iter(self._folders))]
            return found

    def sync(self, workflow: Workflow, *, publish: bool) -> None:
        """Take what waits in a workflow's file store, and `publish` what its jobs will need."""
        try:
            with transfer_errors(socket.gethostname()):
                if publish:
                    self.folder(workflow).publish()
                else:
                    self._store.transfers.note_writer(workflow.id, 0)
                    self.folder(workflow).collect()
        except (Delayed, CannotTravel) as error:
            log.warning("The files of workflow %d are not up to date: %s", workflow.id, error)
        except NotFound:
            pass

    def close(self) -> None:
        """End the transfers that are under way, and remove what has only partly arrived."""
        self._is_closed = True
        if self._exchange:
            self._exchange.close()
        for folder in list(self._folders.values()):
            folder.close()

    def _check(self) -> None:
        if self._is_closed:
            raise Delayed("link", "the process that served the files has ended")

    def _carry_out(self, sender: str, body: bytes) -> bytes:
        request: AnyRequest = msgspec.msgpack.decode(body, type=AnyRequest)
        assert self._exchange
        with self._store.without_retries():
            workflow = self._store.workflows.get(request.workflow_id)
            # A failover can bring another workflow with this id, and a rerun another folder.
            if workflow.origin != request.origin or not self._serves(workflow):
                raise Delayed("link", "the process no longer sees the workflow's folder")
            folder = self.folder(workflow)
            if isinstance(request, ListInputs):
                entries, places = folder.inputs(request.index)
                scope = f"{workflow.id} {workflow.settings.folder_path}"
                offer = self._exchange.offer(msgspec.msgpack.encode(entries), places, scope)
                return msgspec.msgpack.encode(offer)
            if isinstance(request, Deliver):
                source = self._exchange.source(request.offer, self._check)
                delivery = msgspec.msgpack.decode(source.manifest(), type=Delivery)
                folder.accept(delivery, source, request.token)
            else:
                folder.collect()
        return b""

    def _serves(self, workflow: Workflow) -> bool:
        return self._workflow_id in (None, workflow.id) and sees_folder(workflow.settings)
