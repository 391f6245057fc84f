"""Serves a workflow's files to the runners that work outside its folder."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

from torc.model.records import Workflow
from torc.store import Store

if TYPE_CHECKING:
    from torc.runner.travel.home_server import HomeServer


@contextmanager
def serving_files(store: Store, workflow_id: int | None) -> Iterator[None]:
    """Give runners their inputs, and take their outputs and logs, inside this block.

    It serves one workflow, or without an id all of them, if this process sees their folders.
    """
    with _server(store, workflow_id) as server, server.listening():
        yield


def sync_file_store(store: Store, workflow_id: int) -> None:
    """Take what waits in a workflow's file store, and leave there what its jobs will need.

    It does nothing for a workflow without one, or in a process that does not see the folder.
    """
    with _server(store, workflow_id) as server:
        server.sync()


@contextmanager
def syncing_file_store(store: Store, workflow: Workflow) -> Iterator[None]:
    """Bring home what waits in the file store before the block judges files and begins a run."""
    if not workflow.settings.file_store:
        yield
        return
    with _server(store, workflow.id) as server:
        server.sync(publish=False)
        try:
            yield
        finally:
            server.sync()


def _server(store: Store, workflow_id: int | None) -> "closing[HomeServer]":
    from torc.runner.travel.home_server import HomeServer  # `torc status` starts without it.

    return closing(HomeServer(store, workflow_id))
