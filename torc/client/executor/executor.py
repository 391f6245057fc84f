"""Defines `Executor`, which runs calls of Python functions as jobs."""

import concurrent.futures
import os
import sys
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NoReturn, ParamSpec, Self, TypeVar

from torc.client.client import Client
from torc.client.executor import start_up
from torc.client.executor.dispatcher import Dispatcher
from torc.client.executor.future import Future
from torc.client.executor.submitter import Submitter
from torc.model.errors import InvalidInput
from torc.services.calls import workflow as calls

if TYPE_CHECKING:
    from types import TracebackType

P = ParamSpec("P")
T = TypeVar("T")


class Executor(concurrent.futures.Executor):
    """Runs each call as a job of one workflow, in warm worker processes on any of its runners."""

    def __init__(
        self,
        max_workers: int | None = None,
        *,
        runner: str = calls.LOCAL,
        name: str | None = None,
        setup: Sequence[str] = (),
        env: Mapping[str, object] | None = None,
        partition: str | None = None,
        walltime: str | None = None,
        idle_timeout_seconds: int = 60,
        client: Client | None = None,
    ) -> None:
        """Create a workflow for calls, in the current folder.

        `runner` says who takes the calls without labels: `local`, `daemons`, or a scheduler such
        as `slurm` or `lsf`, whose allocations end after `idle_timeout_seconds` without a call.
        Each runner makes `max_workers` calls at a time, or else as many as its CPUs allow.
        """
        script = os.path.basename(getattr(sys.modules["__main__"], "__file__", None) or "executor")
        dispatcher = start_up.create(
            client or Client(),
            calls.Provision(runner, max_workers),
            name=name or script.removesuffix(".py"),
            setup=setup,
            env=env,
            partition=partition,
            walltime=walltime,
            idle_timeout_seconds=idle_timeout_seconds,
        )
        self._begin(dispatcher, [])

    @classmethod
    def attach(cls, workflow_id: int, *, client: Client | None = None) -> Self:
        """Continue the workflow of an earlier executor. `futures` then has its calls."""
        executor, dispatcher = cls.__new__(cls), start_up.reopen(client or Client(), workflow_id)
        futures = []
        for entry in dispatcher.tracker.adopt():
            futures.append(future := Future[Any](dispatcher))
            future.entry, future.is_kept, entry.owner = entry, True, future
        executor._begin(dispatcher, futures)
        return executor

    def _begin(self, dispatcher: Dispatcher, futures: list[Future[Any]]) -> None:
        self._dispatcher, self._futures = dispatcher, futures
        self._submitter = Submitter(dispatcher)
        self._options: dict[str, Any] = {}
        self._views: dict[str, Submitter] = {}
        # Views share this, so the executor ends when the last of them has been collected.
        self._life = _Life()
        weakref.finalize(self._life, dispatcher.refuse_calls).atexit = False
        dispatcher.start(futures)

    @property
    def workflow_id(self) -> int:
        """The id of the workflow whose jobs the calls are."""
        return self._dispatcher.workflow.id

    @property
    def futures(self) -> list[Future[Any]]:
        """The futures of the calls that the workflow had at `attach`, oldest first."""
        return self._futures

    def options(
        self,
        *,
        labels: Iterable[str] | None = None,
        cpus: int | None = None,
        memory: str | int | None = None,
        gpus: float | None = None,
        runtime: str | None = None,
        limits: Mapping[str, int] | None = None,
        timeout: str | float | None = None,
        retries: int | None = None,
        priority: int | None = None,
        env: Mapping[str, object] | None = None,
    ) -> Self:
        """Return a view of this executor whose calls have these settings, as well as its own.

        They mean what they do in `WorkflowBuilder.add`. Shutting a view down shuts down all.
        """
        given = {
            "labels": labels if labels is None or isinstance(labels, str) else list(labels),
            "cpus": cpus,
            "memory": memory,
            "gpus": gpus,
            "runtime": runtime,
            "limits": limits and dict(limits),
            "timeout": timeout,
            "retries": retries,
            "priority": priority,
            "env": env and dict(env),
        }
        view = self.__new__(type(self))
        vars(view).update(vars(self))
        view._options = self._options | {
            k: value for k, value in given.items() if value is not None
        }
        if (key := repr(view._options)) not in self._views:
            if len(self._views) >= _MOST_VIEWS:
                self._views.clear()
            self._views[key] = Submitter(self._dispatcher, view._options)
        view._submitter = self._views[key]
        return view

    def submit(self, fn: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> Future[T]:
        """Have `fn(*args, **kwargs)` called. A future in the arguments arrives as its value."""
        return self._submitter.submit(fn, args, kwargs)

    def map(
        self,
        fn: Callable[..., T],
        *iterables: Iterable[Any],
        timeout: float | None = None,
        chunksize: int = 1,
        **options: Any,
    ) -> Iterator[T]:
        """Submit a call for each item, and yield the results in order.

        `chunksize` changes nothing, since calls are sent in batches anyway.
        """
        if chunksize < 1:
            raise InvalidInput("chunksize must be >= 1.")
        return super().map(fn, *iterables, timeout=timeout, **options)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Take no more calls, and let the runners go once the calls have ended.

        `cancel_futures` cancels those that no runner has. Ctrl-C during the wait stops them all.
        """
        self._dispatcher.shutdown(wait=wait, cancel_futures=cancel_futures)

    def detach(self) -> int:
        """Leave the calls to run on without this process, and return the id to `attach` to."""
        self._dispatcher.detach()
        return self.workflow_id

    def __reduce__(self) -> NoReturn:
        raise TypeError("cannot pickle an Executor; a call that needs one must make its own")

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: "TracebackType | None",
    ) -> None:
        self._dispatcher.shutdown(wait=True, stop=isinstance(error, KeyboardInterrupt))


_MOST_VIEWS = 1024


class _Life:
    """Exists as long as an executor or any view of it does."""
