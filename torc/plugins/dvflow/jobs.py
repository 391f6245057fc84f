"""Keeps the workflow of one `dfm run`: adds its jobs, awaits them and finds them runners."""

import asyncio
import atexit
import contextlib
import math
import os
import shutil
import sys
from collections import Counter
from collections.abc import Callable, Mapping
from fractions import Fraction
from typing import Any, NamedTuple

from msgspec.structs import replace

from torc.autoscale.scheduling import place_added_jobs
from torc.client.builder import WorkflowBuilder
from torc.client.client import Client
from torc.client.executor import pickling, start_up
from torc.client.executor.future import Future
from torc.client.own_python import own_python
from torc.model.calls import Function
from torc.model.context import RunFlags
from torc.model.errors import TorcError
from torc.model.graph import JobProfile
from torc.model.resources import ResourceTag
from torc.model.units import parse_tag_walltime
from torc.plugins.dvflow.options import Options
from torc.plugins.dvflow.summary import summary
from torc.plugins.dvflow.sweep import SEEDS
from torc.services.calls import workflow as calls
from torc.services.calls.allocations import site_for_calls
from torc.services.calls.entry import Entry
from torc.services.clusters.checks import place_graph
from torc.services.workflows.notifying import sending_notices
from torc.spec.fields import parameter_values


class Task(NamedTuple):
    """What the jobs of one task have in common."""

    name: str
    profile: JobProfile
    parameters: Mapping[str, Any]
    """Its matrix values, which are recorded with its results."""


class Jobs:
    """The jobs of one run. It leaves no workflow behind if it is given none."""

    def __init__(self, name: str, options: Options) -> None:
        settings, is_local = options.settings, options.runner == calls.LOCAL
        self._options, self._client = options, Client(settings=settings)
        caller, store = self._client.caller, self._client.store
        provision = calls.Provision(options.runner, options.parallel_jobs if is_local else None)
        idle_seconds = math.ceil(settings.runner.pool.idle_timeout)
        self._site = None
        if options.runner not in (calls.LOCAL, calls.DAEMONS):
            self._site = site_for_calls(
                caller, settings, provision, options.queue, options.walltime, idle_seconds
            )
        own = WorkflowBuilder(name, setup=options.setup).settings
        own = replace(
            own,
            compute_node_wait_for_new_jobs_seconds=idle_seconds,
            random_seeds=SEEDS.drawn,
            driver="dfm run --runner torc",
        )
        output = os.path.join(caller.folder, settings.output_dir)
        workflow = calls.create_for_calls(store, caller, own, provision, RunFlags(output))
        self._dispatcher = start_up.dispatcher_of(self._client, workflow, provision, self._site)
        self._dispatcher.start()
        self._id = workflow.id
        self.folder = os.path.join(output, "dv_flow", f"wf{workflow.id}-{os.urandom(4).hex()}")
        """For the files that the jobs read. It is not made here, but `close` removes it."""
        self._notices = contextlib.ExitStack()
        self._notices.enter_context(sending_notices(store, settings, self._id))
        self._python = own_python(self._dispatcher.files.folder, self._dispatcher.files.values)
        self._profiles: dict[str, JobProfile] = {}
        self._names: Counter[str] = Counter()
        self._room: contextlib.AbstractAsyncContextManager[Any] = contextlib.nullcontext()
        if options.parallel_jobs and not is_local:
            self._room = asyncio.Semaphore(options.parallel_jobs)

    def profile(self, options: Mapping[str, Any]) -> JobProfile:
        """Check a task's options, resolve its resource tag, and return what its jobs share."""
        if (key := repr(options)) not in self._profiles:
            self._profiles[key] = self._new_profile({**self._options.of_jobs, **options})
        return self._profiles[key]

    def limit_failures(self, tasks: int) -> None:
        """Set `max_failures`. A share is one of all the tasks, not of the jobs added so far."""
        limit = self._options.max_failures
        if isinstance(limit, str):
            limit = max(math.ceil(Fraction(limit[:-1]) * tasks / 100), 1)
        if limit:
            self._client.update_workflow(self._id, max_failures=limit)

    def is_for_daemons(self, profile: JobProfile) -> bool:
        """Whether such a job goes to a runner that this process did not start."""
        return bool(profile.labels) or self._options.runner == calls.DAEMONS

    async def run_command(self, task: Task, command: str) -> Future[Any]:
        """Run a command as a job of a task. Returns the job's future, once that is done."""
        return await self._run(
            task, Entry(task.name, task.profile, 0, b"", (), (), command=command)
        )

    async def call(self, task: Task, function: Callable[..., Any], *args: Any) -> Future[Any]:
        """Do as `run_command` does, for a call of a function in a worker."""
        data, files, _ = pickling.pickle_call(self._dispatcher.files, args, {}, function)
        profile = replace(task.profile, function=Function(self._python, "python-call dv-flow-task"))
        return await self._run(task, Entry(task.name, profile, 0, data, files, ()))

    def value_of(self, job: Future[Any]) -> Any:
        """Return what a call returned or raised, even if a pattern failed it, or else None."""
        value = job.entry.value
        return self._dispatcher.load(value) if value and not job.cancelled() else None

    def close(self) -> None:
        """Cancel the jobs that have not ended, wait until they have, and let the runners go."""
        try:
            with self._notices:
                self._dispatcher.shutdown(wait=True, stop=True)
                if not self._names:
                    self._client.delete(self._id)
                elif text := summary(self._client, self._id):
                    atexit.register(print, text, file=sys.stderr)  # After DV Flow's own.
        except TorcError as error:
            print(f"torc: cannot end workflow {self._id}: {error}", file=sys.stderr)
        finally:
            shutil.rmtree(self.folder, ignore_errors=True)

    def _new_profile(self, options: dict[str, Any]) -> JobProfile:
        (builder := WorkflowBuilder("task")).add("task", "task", **options)
        sample, store = builder.graph(), self._client.store
        profile = calls.adopt_profile(store, self._id, sample)
        if not self._site or profile.labels:
            return profile
        if profile.tag is None:
            timeout = math.ceil(profile.timeout_seconds or 0)
            is_long = timeout > parse_tag_walltime(self._site.runner.defaults.walltime)
            profile = replace(
                profile, tag=ResourceTag(walltime_seconds=timeout if is_long else None)
            )
        sample.jobs.profiles = [profile]
        place_graph(sample, self._site)  # Refuses a size that no node has.
        return place_added_jobs(store, self._id, [profile])(profile)

    async def _run(self, task: Task, entry: Entry) -> Future[Any]:
        entry.profile = replace(entry.profile, parameter_names=tuple(task.parameters))
        entry.parameter_values = parameter_values(task.parameters)
        if not self._names:
            print(f"torc: tasks run as jobs of workflow {self._id}", file=sys.stderr, flush=True)
        self._names[entry.name] += 1
        count = self._names[entry.name]
        entry.job_name = entry.name if count == 1 else f"{entry.name}#{count}"
        future = entry.owner = Future[Any](self._dispatcher)
        future.entry, future.is_kept = entry, True
        loop, has_ended = asyncio.get_running_loop(), asyncio.Event()
        future.add_done_callback(lambda _: loop.call_soon_threadsafe(has_ended.set))
        async with self._room:
            self._dispatcher.submit(future)
            await has_ended.wait()
        return future
