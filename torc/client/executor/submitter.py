"""Turns a function and its arguments into a call with one view's settings."""

import concurrent.futures
import re
import sys
import threading
from collections.abc import Callable, Mapping
from typing import Any
from zlib import crc32

from msgspec.structs import replace

from torc.client.builder import WorkflowBuilder
from torc.client.executor import functions, pickling
from torc.client.executor.dispatcher import Dispatcher
from torc.client.executor.future import Future
from torc.client.own_python import own_python
from torc.model.calls import LARGEST_INLINE_BYTES, Function, Pickled
from torc.model.graph import DEFAULT_PROFILE, JobProfile
from torc.services.calls.entry import Entry
from torc.services.calls.workflow import adopt_profile

_MOST_SHARED = 256
"""The broker keeps each shared function for as long as the workflow."""
_MOST_REMEMBERED = 1024
_LARGEST_SHARED_BYTES = 4 * LARGEST_INLINE_BYTES


class Submitter:
    """Submits the calls of one view. A function that is called again is stored only once."""

    def __init__(self, dispatcher: Dispatcher, options: Mapping[str, Any] | None = None) -> None:
        self._dispatcher = dispatcher
        self._profile, self._priority = DEFAULT_PROFILE, 0
        if options:
            (builder := WorkflowBuilder("sample")).add("call", "call", **options)
            sample = builder.graph()
            profile = adopt_profile(dispatcher.client.store, dispatcher.workflow.id, sample)
            self._profile = replace(profile, env=profile.env + sample.jobs.details[0].env)
            [self._priority] = sample.jobs.priorities
        self._by_name: dict[str, tuple[str, JobProfile]] = {}
        self._seen: set[tuple[int, ...]] = set()
        self._shared: dict[tuple[int, ...], tuple[str, JobProfile, list[object]]] = {}
        """By the ids of a function's parts, which are held here so that the ids stay theirs."""
        self._follow_path()

    def submit(
        self, function: Callable[..., Any], args: tuple[Any, ...], keywords: dict[str, Any]
    ) -> Future[Any]:
        """Pickle a call as it is now, and have it stored. Its future gets any error in that."""
        dispatcher = self._dispatcher
        dispatcher.check_open()
        if sys.path != self._path:
            self._follow_path()
        future: Future[Any] = Future(dispatcher)
        try:
            name, profile, *own = self._describe(function)
            data, files, futures = pickling.pickle_call(dispatcher.files, args, keywords, *own)
        except Exception as error:
            future.entry = Entry("call", self._profile, 0, b"", (), ())
            future.is_sent = False
            future.set_exception(error)
            return future
        future.entry = Entry(name, profile, self._priority, data, files, (), future)
        dispatcher.submit(future, is_ready=not futures)
        if futures:
            self._send_after(future, futures)
        return future

    def _follow_path(self) -> None:
        """Give later calls workers that import from the present `sys.path`."""
        files, self._path = self._dispatcher.files, sys.path.copy()
        python = own_python(files.folder, files.values)
        self._python = replace(python, id=f"{python.id}-{crc32(ascii(python.path).encode()):x}")
        self._by_name.clear()
        self._shared.clear()

    def _describe(self, function: Callable[..., Any]) -> tuple[Any, ...]:
        """Return a function's name and profile, and then itself unless the profile has it."""
        parts = functions.constant_parts(function)
        if parts and (shared := self._shared.get(key := tuple(map(id, parts)))):
            return shared[:2]
        named = getattr(function, "func", function)  # That of a partial.
        full_name = str(getattr(named, "__name__", type(named).__name__))
        if full_name not in self._by_name:
            if len(self._by_name) >= _MOST_REMEMBERED:
                self._by_name.clear()
            name = re.sub(r"\W", "", full_name)[:60] or "call"
            own = Function(self._python, f"python-call {name}")
            self._by_name[full_name] = name, replace(self._profile, function=own)
        name, profile = self._by_name[full_name]
        if parts and profile.function and len(self._shared) < _MOST_SHARED:
            if len(self._seen) >= _MOST_REMEMBERED:
                self._seen.clear()
            if key in self._seen:
                pickled = pickling.pickle_function(function)
                if len(pickled) <= _LARGEST_SHARED_BYTES:
                    profile = replace(profile, function=replace(profile.function, pickled=pickled))
                    self._shared[key] = name, profile, parts
                    return name, profile
            self._seen.add(key)
        return name, profile, function

    def _send_after(
        self, future: Future[Any], inputs: tuple[concurrent.futures.Future[Any], ...]
    ) -> None:
        """Send a call that has futures among its arguments.

        The broker knows only the calls that it has been sent, so the others are waited for here.
        """
        dispatcher, lock = self._dispatcher, threading.Lock()
        own = {
            each: each
            for each in inputs
            if isinstance(each, Future) and each.home is dispatcher and each.is_sent
        }
        future.upstream = tuple(own)
        awaited = {each for each in inputs if each not in own}
        if awaited:
            future.is_sent = False

        def value_of(each: concurrent.futures.Future[Any]) -> Pickled:
            arguments = pickling.pickle_value(dispatcher.files, each.result())
            future.entry.files += arguments.files
            return Pickled(arguments.data)

        def send(done: concurrent.futures.Future[Any] | None) -> None:
            with lock:
                awaited.discard(done)
                if awaited:
                    return
            try:
                given = (own[each].entry if each in own else value_of(each) for each in inputs)
                future.entry.inputs = tuple(given)
            except concurrent.futures.CancelledError:
                dispatcher.fail([future], None)
            except BaseException as error:
                dispatcher.fail([future], error)
            else:
                dispatcher.send(future)
                future.is_sent = True

        if not awaited:
            send(None)
        for each in list(awaited):
            each.add_done_callback(send)
