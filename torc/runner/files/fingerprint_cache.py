"""Keeps the fingerprints that a runner takes, and shares them through the broker in batches."""

import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from torc.files.fingerprints import Fingerprints
from torc.model.errors import BrokerError, NotFound
from torc.runner.background_task import BackgroundTask
from torc.store import Store

_SAVE_SECONDS = 0.25
_LAST_SAVE_SECONDS = 2
_WORKFLOWS_KEPT = 16


class FingerprintCache:
    """Holds the fingerprints of the workflows that a runner has lately served."""

    def __init__(self, store: Store, crashed: Callable[[Exception], None]) -> None:
        self._store = store
        self._by_workflow: dict[int, Fingerprints] = {}
        self._lock = threading.Lock()
        self._task = BackgroundTask(self._save, crashed, self._save_the_rest)

    def of(self, workflow_id: int) -> Fingerprints:
        """Return a workflow's fingerprints. Any thread may call this."""
        with self._lock:
            if not self._by_workflow:
                self._task.start()
            if workflow_id not in self._by_workflow:
                if len(self._by_workflow) >= _WORKFLOWS_KEPT:
                    del self._by_workflow[next(iter(self._by_workflow))]
                look_up = partial(self._look_up, workflow_id)
                self._by_workflow[workflow_id] = Fingerprints(look_up=look_up)
            return self._by_workflow[workflow_id]

    def close(self) -> None:
        """Save the last of them, unless that takes long."""
        if self._by_workflow:
            self._task.end(_LAST_SAVE_SECONDS)

    def _save(self, wait: bool = False) -> float:
        for workflow_id, fingerprints in self._by_workflow.copy().items():
            fingerprints.settle(wait=wait)
            with suppress(BrokerError, NotFound), self._store.without_retries():
                self._store.fingerprints.update(workflow_id, fingerprints.take_new())
        return _SAVE_SECONDS

    def _save_the_rest(self) -> None:
        self._save(wait=True)

    def _look_up(self, workflow_id: int, key: bytes) -> bytes | None:
        with suppress(BrokerError), self._store.without_retries():
            return self._store.fingerprints.get(workflow_id, key)
        return None
