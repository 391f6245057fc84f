"""Defines the back end that `dfm run --runner torc` creates.

DV Flow's way of sending a task to a back end differs from its local run: it drops the cache,
mementos, `std.Env` items and tags, and passes on inputs that the task does not consume. So the
back end has DV Flow's runner take its local way for every task, and replaces only the task's body.
"""

import inspect
import sys
from typing import TYPE_CHECKING, Any, NoReturn

from dv_flow.mgr.runner_backend import RunnerBackend

if TYPE_CHECKING:
    from torc.plugins.dvflow.flow_run import FlowRun


class TorcBackend(RunnerBackend):  # type: ignore[misc]
    """Runs the tasks of one `dfm run` as the jobs of one workflow."""

    is_remote = True

    def __init__(self, config: object, project_root: str) -> None:
        """`config` is not used, since it no longer tells what was written from what was not."""
        self._project_root = project_root
        self._run: FlowRun | None = None

    async def start(self) -> None:
        """Check the flow's tags and the settings, and take over the running of tasks."""
        from torc.model.errors import TorcError
        from torc.plugins.dvflow.flow_run import FlowRun
        from torc.plugins.dvflow.options import read_options

        # A back end is handed neither the runner, the graph nor its `--runner-opt`s.
        caller = inspect.stack(0)[1].frame.f_locals
        runner, roots = caller.get("self"), caller.get("tasks")
        if runner is None or roots is None or not hasattr(runner, "_execute_via_backend"):
            sys.exit("Error: torc cannot work with this DV Flow; install torc-dispatch[dvflow]")
        if not roots:
            return
        try:
            self._run = FlowRun(runner, roots, read_options(sys.argv[1:], self._project_root))
        except TorcError as error:
            if runner._command_server:
                await runner._command_server.stop()
            sys.exit(f"Error: {error}")
        runner._execute_via_backend = self._run.run_task

    async def stop(self) -> None:
        """Cancel the jobs that are left, as after Ctrl-C, and let the runners go."""
        if self._run:
            self._run.close()

    async def execute_task(self, request: Any) -> NoReturn:
        """Refuse a request. After `start`, DV Flow makes none."""
        raise NotImplementedError("torc runs tasks only for `dfm run --runner torc`")

    async def acquire_slot(self) -> None:
        """Return at once, since jobs wait in the broker."""

    async def release_slot(self) -> None:
        """Do nothing, as `acquire_slot` takes nothing."""
