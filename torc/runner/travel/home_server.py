"""Answers runners that are away, for the workflows whose folder this process sees."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from torc.files.folders import sees_folder
from torc.model.errors import BrokerError, NotFound
from torc.runner.background_task import BackgroundTask
from torc.store import Store

if TYPE_CHECKING:
    from torc.runner.travel.home_requests import HomeRequests

log = logging.getLogger(__name__)

QUESTION = b"home? "
"""Begins the question of who sees a workflow's folder. Its id and origin follow."""
YES = b"at "
"""Begins the answer of a process that does. The name to send requests to follows."""

_WAIT_SECONDS = 0.5


class HomeServer:
    """Serves files once a runner asks for them. Until then it costs no thread and no import."""

    def __init__(self, store: Store, workflow_id: int | None) -> None:
        """Without `workflow_id`, it serves every workflow."""
        self._store = store
        self._workflow_id = workflow_id
        self._requests: HomeRequests | None = None
        self._lock = threading.Lock()
        self._is_closed = False

    def respond(self, question: bytes) -> bytes:
        """Answer a QUESTION. Raises BrokerError."""
        number, _, origin = question.removeprefix(QUESTION).decode(errors="replace").partition(" ")
        is_served = number.isdecimal() and self._workflow_id in (None, int(number))
        if question.startswith(QUESTION) and is_served and not self._is_closed:
            with suppress(NotFound), self._store.without_retries():
                workflow = self._store.workflows.get(int(number))
                if workflow.origin == origin and sees_folder(workflow.settings):
                    return YES + self.requests().name().encode()
        return b"no"

    def requests(self) -> "HomeRequests":
        """Return what does the work, which is made on first use."""
        from torc.runner.travel.home_requests import HomeRequests

        with self._lock:
            self._requests = self._requests or HomeRequests(self._store, self._workflow_id)
            return self._requests

    def sync(self, *, publish: bool = True) -> None:
        """Bring the folders that it has served and their file stores up to date with each other.

        Without `publish`, files only come home, and the stores no longer speak for the folders.
        """
        served = self._requests.with_file_store if self._requests else set()
        ids = sorted(filter(None, {self._workflow_id, *served}))
        with suppress(BrokerError), self._store.without_retries():
            for workflow in self._store.workflows.read(ids) if ids else ():
                if workflow.settings.file_store and sees_folder(workflow.settings):
                    self.requests().sync(workflow, publish=publish)

    def close(self) -> None:
        """Stop serving. Others take over the transfers that are under way."""
        self._is_closed = True
        if self._requests:
            self._requests.close()

    @contextmanager
    def listening(self) -> Iterator[None]:
        """Answer questions on a thread, in a process that is not a runner, and then `sync`."""
        questions = self._store.transfers.listen_for_questions(self._workflow_id)

        def answer() -> float:
            if message := questions.next(_WAIT_SECONDS):
                self._store.runners.answer(message, self.respond)
            return 0

        def crashed(error: Exception) -> None:
            log.error("No longer serving the workflow's files: %s", error)

        task = BackgroundTask(answer, crashed, finish=questions.close)
        task.start()
        try:
            yield
        finally:
            try:
                self.sync()
            finally:
                task.end()
