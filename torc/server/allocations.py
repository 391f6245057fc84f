"""Finds the cluster allocations that depend on the embedded server."""

from contextlib import closing, suppress
from typing import NamedTuple

from torc.model.errors import BrokerError
from torc.server import process
from torc.server.folder import ServerFolder, local_access
from torc.store import Store
from torc.store.connection.endpoints import UrlEndpoint


class RunningAllocation(NamedTuple):
    """An allocation with a runner that has joined the server and has not left."""

    namespace: str
    workflow_id: int
    scheduler: str
    id: str


def running_allocations(folder: ServerFolder) -> list[RunningAllocation]:
    """List them for every namespace. A server that does not answer is not started, and has none."""
    found = set()
    with suppress(BrokerError):
        process.require_awake(folder)
        endpoint = UrlEndpoint(local_access(folder))
        with closing(Store(endpoint)) as store, store.without_retries():
            namespaces = store.namespaces()
        for namespace in namespaces:
            with closing(Store(endpoint, namespace)) as store, store.without_retries():
                offers = [runner.offer for runner in store.runners.active()]
            found |= {
                RunningAllocation(namespace, offer.workflow_id or 0, offer.kind, offer.allocation)
                for offer in offers
                if offer.allocation
            }
    return sorted(found)
