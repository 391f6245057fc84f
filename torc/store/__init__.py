"""Reads and writes all of torc's state. This is the only code that knows Redis.

Every method is thread-safe, and rides out a lost reply or a short outage by itself. Within a
workflow, jobs and table rows are known by index; users know them by id.
"""

import copy
import math
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Self

from torc.model.resources import Requirement
from torc.model.workflow import Action, FailureHandler, File, SlurmScheduler, UserData
from torc.store import maintenance
from torc.store.connection.authors import Author
from torc.store.connection.broker import Broker
from torc.store.connection.endpoints import Endpoint
from torc.store.connection.snapshot import read_snapshot
from torc.store.jobs.calls import Calls
from torc.store.jobs.cutoffs import Cutoffs
from torc.store.jobs.editing import Edit, Jobs
from torc.store.jobs.results import Results
from torc.store.layout.clock import read_clock
from torc.store.layout.keys import ANY_META, Key, namespace_of
from torc.store.runners.limits import Limits
from torc.store.runners.registry import Runners
from torc.store.runners.sessions import Session
from torc.store.runners.transfers import Transfers
from torc.store.workflows.changes import Raced
from torc.store.workflows.documents import NAMESPACE, Documents
from torc.store.workflows.edit_times import EditTimes
from torc.store.workflows.events import Events
from torc.store.workflows.fingerprints import StoredFingerprints
from torc.store.workflows.lifecycle import Workflows
from torc.store.workflows.spec_rows import TABLES
from torc.store.workflows.tables import Table

if TYPE_CHECKING:
    from torc.store.workflows.revisions import Revision

__all__ = ["NAMESPACE", "Edit", "Raced", "Session", "Store", "Table"]


class Store:
    """One namespace of one broker, with an attribute for each kind of thing in it."""

    def __init__(self, endpoint: Endpoint, namespace: str = "default") -> None:
        self.endpoint = endpoint
        self.namespace = namespace
        self._use(Broker(endpoint, namespace))

    def for_author(
        self, user: str, counter_file: str, before_change: Callable[[int], None] | None
    ) -> Self:
        """A view with the same connections, whose changes are recorded as an `Author`'s."""
        view = copy.copy(self)
        view._use(self.broker.for_author(Author(user, counter_file, before_change)))
        return view

    def _use(self, broker: Broker) -> None:
        self.broker = broker
        self.files = Table(broker, "files", "file", File)
        self.user_data = Table(broker, "user_data", "user data record", UserData)
        self.requirements = Table(broker, "requirements", "resource requirement", Requirement)
        self.failure_handlers = Table(broker, "failure_handlers", "failure handler", FailureHandler)
        self.schedulers = Table(broker, "schedulers", "scheduler", SlurmScheduler)
        self.actions = Table(broker, "actions", "action", Action)
        self.workflows = Workflows(broker)
        self.jobs = Jobs(broker, self.user_data)
        self.calls = Calls(broker)
        self.results = Results(broker)
        self.runners = Runners(broker)
        self.transfers = Transfers(broker)
        self.documents = Documents(broker)
        self.edit_times = EditTimes(broker)
        self.fingerprints = StoredFingerprints(broker)
        self.cutoffs = Cutoffs(broker)
        self.events = Events(broker)
        self.limits = Limits(broker)

    def revise(self, workflow_id: int) -> "Revision":
        """Read a whole workflow in order to edit it. Raises Raced if it changes meanwhile."""
        from torc.store.workflows.revisions import Revision  # Few commands need it.

        return Revision(self.broker, workflow_id, [getattr(self, name) for name in TABLES])

    def maintain(self, timeout: float = math.inf) -> float | None:
        """Reap lost runners, release due retries and resume the work of clients that died.

        Stops after about `timeout` seconds. Returns the seconds until more is due, if any is.
        """
        return maintenance.maintain(self.broker, timeout)

    def now(self) -> float:
        """The broker's clock, by which all stored times are told."""
        return read_clock(self.broker.call("TIME"))

    def snapshot(self) -> Iterator[bytes]:
        """Yield the pieces of an RDB file with every namespace of this namespace's server."""
        self.now()  # Waits for a server that is loading its data.
        return read_snapshot(self.endpoint, self.broker.key(Key.META))

    def namespaces(self) -> list[str]:
        """List all the namespaces on this one's server, which needs the right to SCAN."""
        cursor, keys = b"", set[bytes]()
        while cursor != b"0":
            cursor, found = self.broker.call("SCAN", cursor or 0, "MATCH", ANY_META, "COUNT", 5000)
            keys.update(found)
        return sorted(map(namespace_of, keys))

    def without_retries(self) -> AbstractContextManager[None]:
        """Within this, the thread's calls raise BrokerUnavailable instead of waiting 30 seconds."""
        return self.broker.without_retries()

    def close(self) -> None:
        """Close the idle connections. The store opens new ones if it is used again."""
        self.broker.pool.close()
