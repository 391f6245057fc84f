"""Defines the future of one call."""

import _thread
import concurrent.futures
from concurrent.futures._base import CANCELLED_AND_NOTIFIED, FINISHED, PENDING
from typing import Any, Protocol, TypeVar

from torc.model.calls import Pickled
from torc.model.errors import TorcError
from torc.services.calls.entry import Entry

T = TypeVar("T")


class CallFailed(TorcError):
    """A call ended without returning or raising: it crashed, was killed or could not start."""

    def __init__(self, message: str, cause: str | None = None, return_code: int | None = None):
        """`cause` is that of the job's result, such as `timeout` or `memory`. A crash has none."""
        super().__init__(message)
        self.cause, self.return_code = cause, return_code


class Home(Protocol):
    """What a future needs of its executor."""

    def cancel(self, future: "Future[Any]", *, even_if_running: bool) -> None:
        """Cancel a call, and its future unless it is still running."""

    def is_running(self, entry: Entry) -> bool:
        """Whether a runner is making a call now."""

    def job_id(self, future: "Future[Any]") -> int | None:
        """Wait until a call is stored, and return its job's id."""

    def load(self, value: Pickled) -> Any:
        """Unpickle what a call returned or raised."""

    def forget(self, entry: Entry) -> None:
        """Take note that a result has been read and is no longer wanted. It takes no lock."""


class _Condition(_thread.RLock):  # type: ignore[misc]
    """The part of `threading.Condition` that a future uses, in a tenth of the memory."""

    __slots__ = ("_waiters",)

    def wait(self, timeout: float | None = None) -> None:
        waiter = _thread.allocate_lock()
        waiter.acquire()
        self._waiters: list[Any] = [*getattr(self, "_waiters", ()), waiter]
        self.release()
        try:
            waiter.acquire(timeout=-1 if timeout is None else max(timeout, 0))
        finally:
            self.acquire()
            self._waiters = [each for each in self._waiters if each is not waiter]

    def notify_all(self) -> None:
        if waiters := getattr(self, "_waiters", None):
            self._waiters = []
            for waiter in waiters:
                waiter.release()


class Future(concurrent.futures.Future[T]):
    """The future of a call that is a job. Its value is unpickled when it is first asked for."""

    entry: Entry
    upstream: "tuple[Future[Any], ...]" = ()
    """The futures among its arguments, whose results must be kept until it has ended."""
    reason: BaseException | None = None
    """What it is to raise if its call is withdrawn."""
    is_sent = True
    """False if the broker cannot be told to wait for it, since it has or may get no job."""
    is_read = False
    is_kept = False
    """Whether its result stays in the broker, because another client submitted it."""
    _pickled: Pickled | None = None
    _has_raised = False

    def __init__(self, home: Home) -> None:
        # Not the base's: it makes a full Condition, which is most of the cost of a call.
        self._condition = _Condition()  # type: ignore[assignment]
        self._state = PENDING
        self._result = None
        self._exception = None
        self._waiters = []
        self._done_callbacks: list[Any] = []
        self.home = home

    @property
    def job_id(self) -> int | None:
        """The id of the call's job, or None if the call ended before it became one."""
        return self.home.job_id(self)

    def cancel(self, *, force: bool = False) -> bool:
        """Cancel the call unless a runner has it, and return whether it is canceled.

        With `force`, a running call is stopped, and this waits until it has ended.
        """
        if self._state == PENDING:
            self.home.cancel(self, even_if_running=force)
        return self.cancelled()

    def running(self) -> bool:
        """Ask the broker whether a runner is making the call now."""
        return self._state == PENDING and self.home.is_running(self.entry)

    def result(self, timeout: float | None = None) -> T:
        """Return what the call returned, or raise what it raised."""
        try:
            self._await(timeout)
            self.is_read = True
            return super().result(0)
        finally:
            del self  # An exception's traceback must not lead back to its future.

    def exception(self, timeout: float | None = None) -> BaseException | None:
        """Return what the call raised, or None."""
        self._await(timeout)
        return super().exception(0)

    def __repr__(self) -> str:
        with self._condition:
            if not self._pickled:
                return super().__repr__()
            # The base would name the type of a value that has not been unpickled yet.
            ending = "raised" if self._has_raised else "returned"
            return f"<Future at {id(self):#x} state=finished {ending}>"

    def settle(self, value: Pickled, *, has_raised: bool) -> None:
        """End the future with what its call returned or raised."""
        self._pickled, self._has_raised = value, has_raised
        if has_raised:
            self.set_exception(None)
        else:
            self.set_result(None)  # type: ignore[arg-type]

    def settle_as_canceled(self) -> None:
        """End the future as canceled, and wake whoever waits for it."""
        with self._condition:
            self._state = CANCELLED_AND_NOTIFIED
            for waiter in self._waiters:
                waiter.add_cancelled(self)
            self._condition.notify_all()
        self._invoke_callbacks()  # type: ignore[attr-defined]

    def _await(self, timeout: float | None) -> None:
        with self._condition:
            if self._state == PENDING:
                self._condition.wait(timeout)
            if self._state == FINISHED and (pickled := self._pickled):
                try:
                    value = self.home.load(pickled)
                except Exception as error:
                    self._exception = error
                else:
                    if self._has_raised:
                        self._exception = value
                    else:
                        self._result = value
                self._pickled = None

    def __del__(self) -> None:
        if self.is_read and not self.is_kept:
            self.home.forget(self.entry)
