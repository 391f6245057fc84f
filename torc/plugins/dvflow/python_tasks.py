"""Runs a Python task in a worker, with a stand-in for DV Flow's runner."""

import asyncio
import contextlib
import importlib.util
import os
import pickle
import re
import shutil
import sys
import tempfile
import traceback
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import cloudpickle
from dv_flow.mgr.task_data import SeverityE, TaskDataResult
from dv_flow.mgr.task_run_ctxt import TaskRunCtxt

from torc.plugins.dvflow import environment
from torc.plugins.dvflow.environment import Changes
from torc.runner.workers.values import ReportedFailure

COMMAND_FAILED = "Command failed: "
"""How DV Flow's marker for a command that failed begins."""

_USE_OF_THE_GRAPH = re.compile(rb"\brun_subgraph\(|\brunner\.builder\b")
_PATH_AT_START = tuple(sys.path)


class Request(NamedTuple):
    """A task, and all of `dfm` that it may use."""

    body: Any
    input: Any
    shared: Any
    """DV Flow's `TaskNodeCtxt`, without its environment."""
    changes: Changes
    cores: int
    folder: str
    """One that only this run has, so that a machine which sees it shares the disk of `dfm`."""
    inherited_file: str | None


class Outcome(NamedTuple):
    """What a task returned or raised, and what else it did that `dfm` must know of."""

    result: Any
    error: str | None
    markers: list[Any]
    commands: list[Any]
    changes: Changes
    printed: str
    parameters: dict[str, Any]
    """As the task left them, since DV Flow records them afterwards."""


class TaskFailed(ReportedFailure):
    """Fails a task's job, and takes the outcome back all the same."""

    def __init__(self, outcome: Outcome, code: int) -> None:
        super().__init__(outcome, code)
        self.outcome, self.code = outcome, code

    def __str__(self) -> str:
        return f"status {self.code}"


@cache
def uses_the_graph(body: str, srcdir: str) -> bool:
    """Whether the code of a task builds further tasks, which only `dfm` itself can do."""
    code = body.encode()
    with contextlib.suppress(OSError, ImportError, ValueError):  # The task's job will report it.
        if "\n" not in body and (file := _file_of(body, srcdir)):
            code = Path(file).read_bytes()
    return bool(_USE_OF_THE_GRAPH.search(code))


def run(request: Request, types: dict[str, bytes]) -> Outcome:
    """Run a task. `types` has the pickled class of each kind of data item."""
    if not os.path.isdir(request.folder):
        raise OSError(f"this runner does not see {request.folder}, as DV Flow's tasks must")
    if request.inherited_file:
        environment.inherit(request.inherited_file)
    before = environment.applied(request.changes, os.environ)
    context = _Context(
        runner=_Runner(types, request.cores, asyncio.Semaphore(request.cores)),
        ctxt=replace(request.shared, env=before.copy()),
        rundir=request.input.rundir,
    )
    result = error = None
    with tempfile.TemporaryFile("w+", buffering=1, errors="replace") as output:
        try:
            with contextlib.redirect_stdout(output):
                result = asyncio.run(request.body(context, request.input)) or TaskDataResult()
        except Exception as raised:
            traceback.print_exc()
            error = str(raised)
        output.seek(0)
        print(printed := output.read(), end="", flush=True)
    _send_own_modules(request.input.name)
    changes = environment.changes(before, context.env, ())
    markers, parameters = context._markers, dict(request.input.params or {})
    outcome = Outcome(result, error, markers, context._exec_info, changes, printed, parameters)
    if result is None:
        raise TaskFailed(outcome, 1)
    if result.status:
        _print_first_error(result.markers + markers)
        raise TaskFailed(outcome, result.status if 0 < result.status < 256 else 1)
    return outcome


def _print_first_error(markers: list[Any]) -> None:
    """End the job's log with what the task reported, unless a command's own output says more."""
    for marker in markers:
        if marker.severity == SeverityE.Error and not marker.msg.startswith(COMMAND_FAILED):
            print(f"Error: {marker.msg}", file=sys.stderr, flush=True)
            return


class _Context(TaskRunCtxt):  # type: ignore[misc]
    async def exec(self, cmd: Sequence[str], logfile: Any = None, *more: Any, **named: Any) -> Any:
        """Run a command, and copy what it printed to the job's log."""
        logfile = logfile or f"cmd_{len(self._exec_info) + 1}.log"
        status = await super().exec(cmd, logfile, *more, **named)
        path = os.path.join(self.rundir, logfile)
        if os.path.isfile(path):
            with open(path, "rb") as log, open(1, "wb", closefd=False) as job_log:
                shutil.copyfileobj(log, job_log)
        return status


@dataclass
class _Runner:
    """What a task's context asks of DV Flow's runner."""

    types: dict[str, bytes]
    nproc: int
    _jobserver: asyncio.Semaphore

    def mkDataItem(self, type: str, name: str | None = None, **fields: Any) -> Any:
        item = _item_class(type, self.types.get(type))()
        for key, value in fields.items():
            if not hasattr(item, key):
                raise ValueError(f"Data item {name} parameters do not include {key}")
            setattr(item, key, value)
        return item

    @property
    def builder(self) -> Any:
        raise LookupError("a job cannot reach the graph; give this task the tag torc.InProcess")

    schedule_subgraph = builder


@cache
def _item_class(name: str, pickled: bytes | None) -> Any:
    if pickled:
        return pickle.loads(pickled)
    from dv_flow.mgr import PackageLoader

    if kind := PackageLoader().findType(name):  # Of an installed package that the flow never names.
        return kind.paramT
    raise ValueError(f"Type {name} does not exist")


def _file_of(body: str, srcdir: str) -> str | None:
    """Find the source of `file::function` or `module.function`."""
    file, has_file, _ = body.partition("::")
    if has_file:
        return os.path.join(srcdir, file)
    module = body.rpartition(".")[0]
    beside = os.path.join(srcdir, *module.split("."))
    for file in (f"{beside}.py", os.path.join(beside, "__init__.py")):
        if os.path.isfile(file):
            return file
    return getattr(importlib.util.find_spec(module), "origin", None)


def _send_own_modules(task_name: str) -> None:
    """Have the classes of the flow's own modules pickled whole, since `dfm` cannot import them."""
    folders = [folder for folder in sys.path if folder not in _PATH_AT_START]
    for name, module in list(sys.modules.items()):
        places = tuple(os.path.join(folder, name.partition(".")[0]) for folder in folders)
        if name == task_name or str(getattr(module, "__file__", "")).startswith(places):
            cloudpickle.register_pickle_by_value(module)
