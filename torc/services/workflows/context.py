"""Stores who may take a workflow's jobs, where they run, and the flags that later runs reuse."""

import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from torc.files.folders import identify_folder
from torc.files.hiding import are_files_hidden
from torc.model.context import Folder, KeptSetup, RunFlags
from torc.model.errors import InvalidInput, TorcError
from torc.model.records import Workflow
from torc.model.workflow import WorkflowSettings
from torc.services.caller import Caller
from torc.services.edits.spec_files import moved_spec_file
from torc.store import Store

if TYPE_CHECKING:
    from torc.runner.options import RunnerOptions


def folder_at(caller: Caller, path: str | os.PathLike[str]) -> Folder:
    """Identify a workflow's folder. One that does not exist here is known by its path alone."""
    if are_files_hidden() and caller.path(path) != caller.folder:  # Identifying writes a mark.
        return Folder(caller.path(path))
    try:
        return identify_folder(caller.path(path))
    except OSError:
        return Folder(caller.path(path))


def flags_of(
    caller: Caller, options: "RunnerOptions", kept: RunFlags | None = None, now: float = 0
) -> RunFlags:
    """Return what a workflow is to remember of a runner's options.

    Flags that were `kept` from an earlier run stand, unless the user has given others. Another
    setup counts as changed `now`.
    """
    flags = kept or RunFlags()
    if kept is None or "output_dir" in options.given:
        flags = replace(flags, output_dir=os.path.abspath(caller.path(options.output_dir)))
    if "setup" in options.given:
        is_same = flags.setup_for(options.labels, socket.gethostname()).commands == options.setup
        changed_at = flags.setup_for(options.labels).changed_at if is_same else now
        new = KeptSetup(options.setup, caller.folder, options.labels, changed_at)
        others = (each for each in flags.setups if each.labels != options.labels)
        flags = replace(flags, setups=(*others, new))
    return flags


def flags_after(
    store: Store, caller: Caller, settings: WorkflowSettings, options: "RunnerOptions"
) -> RunFlags:
    """Return the flags that a stored workflow has once it is run again with these options."""
    # Release 0.1.0 recorded neither a folder nor a setup, so none can be told to have changed.
    is_known = settings.folder or settings.run_flags.setups
    return flags_of(caller, options, settings.run_flags, store.now() if is_known else 0)


def remember_host_setup(store: Store, caller: Caller, options: "RunnerOptions") -> None:
    """Keep the `--setup` of `torc run ID` for the owner's later runs on this machine."""
    if options.workflow_id is None or options.remote_folder or "setup" not in options.given:
        return
    new = KeptSetup(options.setup, caller.folder, options.labels, host=socket.gethostname())

    def changed(settings: WorkflowSettings) -> WorkflowSettings:
        if settings.user != caller.user:
            return settings
        flags = settings.run_flags
        others = (
            each for each in flags.setups if (each.labels, each.host) != (new.labels, new.host)
        )
        return replace(settings, run_flags=replace(flags, setups=(*others, new)))

    store.workflows.update(options.workflow_id, changed)


@contextmanager
def restarting(
    store: Store,
    caller: Caller,
    workflow_id: int,
    *,
    share: bool,
    options: "RunnerOptions | None" = None,
) -> Iterator[None]:
    """Give a workflow the context of the run that the block begins, or leave it if that fails.

    It remembers the flags among `options`. An unlabeled runner's `workdir` becomes its folder.
    """
    before = store.workflows.get(workflow_id)
    folder, flags = before.settings.folder, before.settings.run_flags
    if options:
        if options.workdir and not os.path.isdir(caller.path(options.workdir)):
            raise InvalidInput(f"the working directory {options.workdir} does not exist")
        if options.workdir and not options.labels:
            folder = folder_at(caller, options.workdir)
            _follow_spec_file(store, workflow_id, before.settings, folder)
            flags = _moved(flags, before.settings.folder_path, folder.path)
        flags = flags_after(store, caller, replace(before.settings, run_flags=flags), options)

    def store_context(folder: Folder | None, flags: RunFlags, is_shared: bool) -> None:
        def changed(settings: WorkflowSettings) -> WorkflowSettings:
            return replace(settings, folder=folder, run_flags=flags)

        store.workflows.update(workflow_id, changed)
        if is_shared != store.workflows.get(workflow_id).is_shared:
            store.workflows.set_shared(workflow_id, is_shared)

    # Daemons are kept out before a job is ready, and let in only once the run has begun.
    store_context(folder, flags, share and before.is_shared)
    try:
        yield
    except TorcError:
        with suppress(TorcError), store.without_retries():
            store_context(before.settings.folder, before.settings.run_flags, before.is_shared)
        raise
    if (folder, flags.setups) != (before.settings.folder, before.settings.run_flags.setups):
        _tell_runners(store, before)
    if share and not before.is_shared:
        store.workflows.set_shared(workflow_id, True)


def _tell_runners(store: Store, before: Workflow) -> None:
    """Runners read a workflow's context once in each run, so begin one if none has begun since."""
    now = store.workflows.get(before.id)
    is_same_run = now.is_started and now.run_id == before.run_id
    if is_same_run and not now.is_complete and store.runners.active(now.id):
        store.workflows.reset(now.id, (), start=True)


def _moved(flags: RunFlags, old: str | None, new: str) -> RunFlags:
    """Let the remembered paths that lie in a workflow's old folder follow it to its new one."""

    def moved(path: str | None) -> str | None:
        if not (path and old and Path(path).is_relative_to(old)):
            return path
        return str(new / Path(path).relative_to(old))

    setups = tuple(replace(each, folder=moved(each.folder)) for each in flags.setups)
    return RunFlags(moved(flags.output_dir), setups)


def _follow_spec_file(
    store: Store, workflow_id: int, settings: WorkflowSettings, folder: Folder
) -> None:
    """A spec that has moved with its folder is still the workflow's own."""
    old, moved = settings.spec_file, moved_spec_file(settings, folder.path)
    if old and moved and not os.path.exists(old.path) and os.path.exists(moved.path):
        store.workflows.update(workflow_id, lambda now: replace(now, spec_file=moved))
