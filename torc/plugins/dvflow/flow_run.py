"""Runs the body of each task as a job, while DV Flow does all else as in a local run."""

import asyncio
import itertools
import os
import shlex
import signal
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import cloudpickle
from dv_flow.mgr.shell_callable import ShellCallable
from dv_flow.mgr.task_data import TaskDataResult
from dv_flow.mgr.task_run_ctxt import ExecInfo
from dv_flow.mgr.task_runner import TaskState

from torc.client.executor.future import Future
from torc.model.errors import InvalidInput
from torc.model.failures import failure_message
from torc.model.graph import JobProfile
from torc.model.states import JobStatus
from torc.plugins.dvflow import environment, python_tasks, scripts
from torc.plugins.dvflow.jobs import Jobs, Task
from torc.plugins.dvflow.options import Options
from torc.plugins.dvflow.tags import IN_PROCESS, Tags, job_options, loaded_packages


class FlowRun:
    """One `dfm run`. A shell task's job is its command, and a Python task's is a call."""

    def __init__(self, runner: Any, roots: Sequence[Any], options: Options) -> None:
        """Create the workflow, unless some task's tags cannot be met."""
        self._runner, self._tags = runner, Tags(runner.builder)
        self._environment = dict(os.environ)
        self._numbers = itertools.count(1)
        self._plans: dict[Any, tuple[Task, bool]] = {}
        self._jobs = Jobs(options.name or roots[0].name, options)
        self._inherited_file = os.path.join(self._jobs.folder, "environment")
        try:
            nodes = runner.buildDepMap(list(roots))
            self._tags.learn(nodes)
            for node in nodes:
                if getattr(getattr(node, "task", None), "body", None) and node.iff:
                    self._plan(node)
            self._jobs.limit_failures(len(self._plans))
        except BaseException:
            self.close()
            raise
        # Jobs are not in the terminal's process group, so its closing would leave them running.
        if signal.getsignal(signal.SIGHUP) is signal.SIG_DFL:
            signal.signal(signal.SIGHUP, signal.getsignal(signal.SIGTERM))

    async def run_task(self, node: Any, rundir: str, memento: Any) -> Any:
        """Have DV Flow run a task, which calls the body only if the task is out of date."""
        # Not a partial: DV Flow formats this for its log, and would spell out the whole graph.
        body, node.task = node.task, lambda *given: self._run_body(node, body, *given)
        try:
            result = await node.do_run(self._runner, rundir, memento)
        finally:
            node.task = body
        # DV Flow starts no task after a failure, so a quick one would cut a matrix short at random.
        while result.status and TaskState.READY in self._runner._task_state.values():
            await asyncio.sleep(0)
        return result

    def close(self) -> None:
        """Cancel the jobs that are left, and let the runners go."""
        self._jobs.close()

    def _plan(self, node: Any) -> tuple[Task, bool]:
        """Return what a task's jobs share, and whether its body is to stay in this process."""
        if node not in self._plans:
            try:
                tags = self._tags.of(node)
                profile = self._jobs.profile(job_options(tags))
            except InvalidInput as error:
                cause = str(error).removeprefix("job 'task': ")
                raise InvalidInput(f"task {node.name}: {cause}") from None
            self._plans[node] = (
                Task(node.name, profile, self._tags.matrix_of(node)),
                IN_PROCESS in tags,
            )
        return self._plans[node]

    async def _run_body(self, node: Any, body: Any, context: Any, given: Any) -> Any:
        if node not in self._plans:  # Another task has built it.
            self._tags.learn(self._runner._dep_map)
        task, is_in_process = self._plan(node)
        if not (
            is_in_process
            or isinstance(body, ShellCallable)
            or python_tasks.uses_the_graph(getattr(body, "body", None) or "", given.srcdir)
        ):
            return await self._call(task, body, context, given)
        context.exec = partial(self._exec, task, body, context, given)
        return await body(context, given)

    async def _exec(
        self,
        task: Task,
        body: Any,
        context: Any,
        given: Any,
        cmd: Sequence[str],
        logfile: str | None = None,
        logfilter: Callable[[str], object] | None = None,
        cwd: str | None = None,
        env: dict[str, str] | None = None,
    ) -> int:
        """Stand in for `TaskRunCtxt.exec`, and run the command as a job."""
        env = {"DFM_CORES": str(_cores(task.profile, context))} | (
            context.env if env is None else env
        )
        log = os.path.join(context.rundir, logfile or f"cmd_{len(context._exec_info) + 1}.log")
        results = scripts.APPENDED_FILES if isinstance(body, ShellCallable) else ()
        settings = (item for item in given.inputs if getattr(item, "type", None) == "std.Env")
        fixed = {name for item in settings for name in item.vals if env[name] == item.vals[name]}
        inherited_file = self._prepare(task.profile)
        text = scripts.script(
            list(map(os.fspath, cmd)),
            os.path.abspath(cwd or context.rundir),
            log,
            environment.changes(self._environment, env, fixed),
            inherited_file,
            [env[name] for name in results if name in env],
        )
        path = os.path.join(self._jobs.folder, f"{next(self._numbers)}.sh")
        with open(path, "wb") as file:
            file.write(os.fsencode(text))

        job = await self._jobs.run_command(task, f"bash {shlex.quote(path)}")
        status = 0 if job.entry.status is JobStatus.COMPLETED else _failure(job, context)
        context._exec_info.append(ExecInfo(cmd=cmd, status=status))
        if status:
            context.error(python_tasks.COMMAND_FAILED + " ".join(cmd))
        if logfilter and os.path.isfile(log):
            with open(log) as lines:
                for line in filter(logfilter, lines):
                    context.info(line.strip())
            logfilter("")
        return status

    async def _call(self, task: Task, body: Any, context: Any, given: Any) -> Any:
        """Run a Python task as a job, and do here what it did to its context there."""
        request = python_tasks.Request(
            body,
            given,
            replace(context.ctxt, env={}),
            environment.changes(self._environment, context.env, ()),
            _cores(task.profile, context),
            self._jobs.folder,
            self._prepare(task.profile),
        )
        job = await self._jobs.call(task, python_tasks.run, request, self._types)
        outcome = self._jobs.value_of(job)
        if isinstance(outcome, python_tasks.TaskFailed):
            outcome = outcome.outcome
        if not isinstance(outcome, python_tasks.Outcome):
            return TaskDataResult(status=_failure(job, context), changed=False)
        for name, value in outcome.parameters.items():
            setattr(given.params, name, value)
        print(outcome.printed, end="", flush=True)
        context._markers += outcome.markers
        context._exec_info += outcome.commands
        changed = environment.applied(outcome.changes, context.env)
        context.env.clear()
        context.env.update(changed)
        if outcome.result is None:
            raise RuntimeError(outcome.error)
        if job.entry.measures and job.entry.measures.cause:
            outcome.result.status = _failure(job, context)
        return outcome.result

    def _prepare(self, profile: JobProfile) -> str | None:
        """Make the run's folder. Returns the file of variables for such a job, if it needs one."""
        os.makedirs(self._jobs.folder, exist_ok=True)
        if not self._jobs.is_for_daemons(profile):
            return None
        with suppress(FileExistsError):
            environment.save_inherited(self._inherited_file, self._environment)
        return self._inherited_file

    @cached_property
    def _types(self) -> dict[str, bytes]:
        """The classes of data items, pickled one by one so that a task loads only those it uses."""
        builder = self._runner.builder
        kinds = {
            name: kind for each in loaded_packages(builder) for name, kind in each.type_m.items()
        }
        kinds |= builder._type_m
        return {name: cloudpickle.dumps(kind.paramT) for name, kind in kinds.items()}


def _cores(profile: JobProfile, context: Any) -> int:
    return profile.requirement.num_cpus if profile.placement else int(context.cores)


def _failure(job: Future[Any], context: Any) -> int:
    """Return the status of a task whose job did not complete, and say why unless its log does."""
    entry, measures = job.entry, job.entry.measures
    if job.cancelled() or not measures:
        reason = "its job was canceled" if job.cancelled() else str(job.exception())
    elif measures.cause or entry.profile.function or measures.return_code == 127:
        reason = f"job {entry.job_id}: {failure_message(measures)}"
    else:
        return measures.return_code or 1
    context.error(f"torc: {reason}")
    return (measures and measures.return_code) or 1
