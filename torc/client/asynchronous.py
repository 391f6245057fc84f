"""Defines the client for asyncio and trio, which makes each call of `Client` on a thread."""

import inspect
import threading
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from functools import partial, wraps
from itertools import islice
from typing import Any, Concatenate, Generic, ParamSpec, Protocol, Self, TypeVar

from anyio import CancelScope, CapacityLimiter, to_thread

from torc.client.client import Client
from torc.model.records import Row
from torc.services.workflows.tables import Rows, T

P = ParamSpec("P")
R = TypeVar("R")
S = TypeVar("S")
S_co = TypeVar("S_co", covariant=True)


class _Wrapper(Protocol[S_co]):
    """An asynchronous object that hands its calls to a synchronous one."""

    @property
    def sync(self) -> S_co: ...


def _stopper(method: Callable[..., Any], arguments: dict[str, Any]) -> Callable[[], None] | None:
    """Return what ends a call that can last when its task is canceled, if it is such a call."""
    if "stop" not in inspect.signature(method).parameters:
        return None
    if arguments.get("stop") is None:
        arguments["stop"] = threading.Event()
    stop: threading.Event = arguments["stop"]
    return stop.set


async def _in_thread(
    call: Callable[[], R], stop: Callable[[], None] | None, *, winds_down: bool = False
) -> R:
    """Make a call on a thread. If it `winds_down` after its stop, a canceled task waits for it."""
    busy = threading.Lock()
    # A call that can last gets a thread of its own, or forty would use up anyio's shared ones.
    limiter = CapacityLimiter(1) if stop else None

    def while_busy(work: Callable[[], S]) -> S:
        with busy:
            return work()

    try:
        return await to_thread.run_sync(
            while_busy, call, abandon_on_cancel=stop is not None, limiter=limiter
        )
    except BaseException:
        if stop:
            stop()
        if winds_down:
            with CancelScope(shield=True):
                await to_thread.run_sync(while_busy, lambda: None, limiter=CapacityLimiter(1))
        raise


def _awaited(
    method: Callable[Concatenate[S, P], R], *, winds_down: bool = False
) -> Callable[Concatenate[_Wrapper[S], P], Coroutine[Any, Any, R]]:
    @wraps(method)
    async def call(self: _Wrapper[S], /, *args: P.args, **kwargs: P.kwargs) -> R:
        stop = _stopper(method, kwargs)
        bound = partial(method, self.sync, *args, **kwargs)
        return await _in_thread(bound, stop, winds_down=winds_down)

    return call


def _streamed(
    method: Callable[Concatenate[S, P], Iterator[R]],
) -> Callable[Concatenate[_Wrapper[S], P], AsyncIterator[R]]:
    @wraps(method)
    async def call(self: _Wrapper[S], /, *args: P.args, **kwargs: P.kwargs) -> AsyncIterator[R]:
        stop = _stopper(method, kwargs)
        items = await _in_thread(partial(method, self.sync, *args, **kwargs), stop)
        # What is being followed cannot wait for a batch to fill.
        size = 1 if kwargs.get("follow") else 1000
        while batch := await _in_thread(lambda: list(islice(items, size)), stop):
            for item in batch:
                yield item

    return call


class AsyncRows(Generic[T]):
    """A table of a client, such as `files`, with calls that are awaited."""

    def __init__(self, sync: Rows[T]) -> None:
        self.sync: Rows[T] = sync

    async def all(self, workflow_id: int) -> list[Row[T]]:
        """List a workflow's rows."""
        return await to_thread.run_sync(self.sync.all, workflow_id)

    async def get(self, row_id: int) -> Row[T]:
        """Return the row that has an id."""
        return await to_thread.run_sync(self.sync.get, row_id)

    async def add(self, workflow_id: int, value: T, **links: int | None) -> Row[T]:
        """Add a value to a workflow, and return its row."""
        return await to_thread.run_sync(partial(self.sync.add, workflow_id, value, **links))

    async def update(self, row_id: int, **changes: Any) -> Row[T]:
        """Change these fields of a row's value."""
        return await to_thread.run_sync(partial(self.sync.update, row_id, **changes))

    async def delete(self, row_ids: list[int]) -> list[Row[T]]:
        """Delete rows, unless jobs need them, and return them."""
        return await to_thread.run_sync(self.sync.delete, row_ids)

    async def delete_all(self, workflow_id: int) -> list[Row[T]]:
        """Delete all of a workflow's rows, unless jobs need them, and return them."""
        return await to_thread.run_sync(self.sync.delete_all, workflow_id)


class AsyncClient:
    """The calls of `Client` for asyncio and trio, made with the same arguments.

    Canceling a task that is in a lasting call, such as `run`, `wait` or `events`, ends the call.
    """

    def __init__(self, url: str | None = None, **options: Any) -> None:
        self.sync = Client(url, **options)
        self.files = AsyncRows(self.sync.files)
        self.user_data = AsyncRows(self.sync.user_data)
        self.requirements = AsyncRows(self.sync.requirements)
        self.failure_handlers = AsyncRows(self.sync.failure_handlers)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: object) -> None:
        self.sync.close()

    close = _awaited(Client.close)
    create = _awaited(Client.create)
    start = _awaited(Client.start)
    run = _awaited(Client.run, winds_down=True)
    submit = _awaited(Client.submit)
    watch = _awaited(Client.watch)
    recover = _awaited(Client.recover)
    wait = _awaited(Client.wait)
    cancel = _awaited(Client.cancel)
    delete = _awaited(Client.delete)
    reset = _awaited(Client.reset)
    rerun = _awaited(Client.rerun)
    missing_inputs = _awaited(Client.missing_inputs)
    export_workflow = _awaited(Client.export_workflow)
    import_workflow = _awaited(Client.import_workflow)

    workflow = _awaited(Client.workflow)
    workflows = _awaited(Client.workflows)
    update_workflow = _awaited(Client.update_workflow)
    status = _awaited(Client.status)

    job = _awaited(Client.job)
    job_named = _awaited(Client.job_named)
    jobs = _streamed(Client.jobs)
    dependencies = _streamed(Client.dependencies)
    why = _awaited(Client.why)
    log = _streamed(Client.log)
    add_jobs = _awaited(Client.add_jobs)
    update_job = _awaited(Client.update_job)
    update_jobs = _awaited(Client.update_jobs)
    cancel_jobs = _awaited(Client.cancel_jobs)
    delete_jobs = _awaited(Client.delete_jobs)

    result = _awaited(Client.result)
    results = _streamed(Client.results)
    result_rows = _awaited(Client.result_rows)
    failures = _awaited(Client.failures)
    junit_report = _awaited(Client.junit_report)
    compare = _awaited(Client.compare)
    events = _streamed(Client.events)
    newest_events = _streamed(Client.newest_events)
    add_event = _awaited(Client.add_event)

    runner = _awaited(Client.runner)
    runners = _awaited(Client.runners)
    drain = _awaited(Client.drain)
    evict = _awaited(Client.evict)
    limits = _awaited(Client.limits)
    set_limit = _awaited(Client.set_limit)
    delete_limit = _awaited(Client.delete_limit)
