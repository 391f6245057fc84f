"""Removes the log files that torc wrote for one workflow, and no other file.

A file is the workflow's if it has a name that torc gives, in the folder where torc puts it, and
that name stands for this very workflow: other brokers and namespaces use the same ids.
"""

import os
import re
import socket
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from torc.autoscale.allocations.ledger import read_ledger
from torc.files.hiding import are_files_hidden
from torc.model.context import OWNERS_FOLDER
from torc.model.errors import Conflict, TorcError
from torc.model.records import Runner, Workflow
from torc.model.states import JobStatus
from torc.runner.logs import names
from torc.services.workflows.lifecycle import get_workflow
from torc.store import Store
from torc.util.file_sizes import size_or_zero

_ATTEMPT = r"job_{name}_j\d+_r\d+_a\d+(\.earlier\d+)?"
_STDIO = rf"{_ATTEMPT}\.(o|e|log)"
_SAMPLES = rf"({_ATTEMPT}|node_{{name}}_r\d+_n\d+(\.earlier\d+)?)\.csv"
_ACTIONS = r"action_{name}_r\d+_\d+\.log"


class Logs(NamedTuple):
    """A workflow's log files on this machine."""

    paths: list[str]
    size: int
    """In bytes."""
    elsewhere: list[str]
    """The output folders of its runners that this machine does not see, each as HOST:FOLDER."""


def find_logs(store: Store, workflow_id: int) -> Logs:
    """Find the files that hold a workflow's logs and samples of usage."""
    workflow, runners = get_workflow(store, workflow_id), store.runners.of(workflow_id)
    settings = workflow.settings
    roots = {settings.run_flags.output_dir, *(runner.offer.output_dir for runner in runners)}
    if settings.folder_path:
        roots.add(names.home_output_dir(settings))
    seen = {
        root: os.path.realpath(root)
        for root in roots
        if root and os.path.isabs(root) and not are_files_hidden()
        if os.path.isfile(os.path.join(root, OWNERS_FOLDER, f"wf{workflow.id}"))
    }
    paths: set[str] = set()
    for root in set(seen.values()):
        own = [runner for runner in runners if seen.get(runner.offer.output_dir) == root]
        paths.update(_in_folder(store, workflow, root, own))
    sizes = {}
    for path in sorted(paths):
        with suppress(OSError):
            if os.path.isfile(path) and not os.path.islink(path):
                sizes[path] = os.path.getsize(path)
    offers = (runner.offer for runner in runners if runner.claimed)
    elsewhere = {
        f"{offer.hostname}:{offer.output_dir}"
        for offer in offers
        if offer.output_dir not in seen and offer.hostname != socket.gethostname()
    }
    return Logs(list(sizes), sum(sizes.values()), sorted(elsewhere))


def remove_logs(store: Store, workflow_id: int) -> Logs:
    """Remove what `find_logs` finds, and return that. A workflow that is running is refused."""
    workflow = get_workflow(store, workflow_id)
    if workflow.counts[JobStatus.RUNNING] and not workflow.is_canceled:
        raise Conflict(
            f"workflow {workflow_id} has running jobs, which still write logs; cancel it first"
        )
    logs = find_logs(store, workflow_id)
    for path in logs.paths:
        try:
            os.unlink(path)
        except FileNotFoundError:
            continue
        except OSError as error:
            raise TorcError(f"cannot remove {path}: {error.strerror}") from None
    for folder in set(map(os.path.dirname, logs.paths)):
        if os.path.basename(parent := os.path.dirname(folder)) == f"wf{workflow_id}":
            with suppress(OSError):  # One that is not empty stays.
                os.rmdir(folder)
                os.rmdir(parent)
    return logs


def _in_folder(store: Store, workflow: Workflow, root: str, runners: list[Runner]) -> Iterator[str]:
    name = names.log_name(root, workflow.id, workflow.created_at)
    if name == f"wf{workflow.id}" and not names.has_logs_of(root, workflow.id, workflow.created_at):
        return
    stdio, samples = os.path.join(root, names.STDIO_FOLDER), os.path.dirname(names.samples_path(""))
    places = [(stdio, _STDIO), (root, _ACTIONS), (os.path.join(root, samples), _SAMPLES)]
    places += ((each, _STDIO) for each in _matching(f"{stdio}/wf{workflow.id}", r"\d+"))
    for folder, pattern in places:
        yield from _matching(folder, pattern.format(name=name))
    yield from _packs(store, workflow, root, runners)
    # These names have only the id, so they may be shared with another workflow that has it.
    twins = rf"wf{workflow.id}-\d+"
    if "-" in name or any(any(_matching(at, kind.format(name=twins))) for at, kind in places):
        return
    for host in {re.escape(runner.offer.hostname) for runner in runners}:
        yield from _matching(root, rf"job_runner_{host}_{name}_r\d+\.log")
    for allocation in read_ledger(store, workflow.id).allocations:
        if allocation.id:
            place = rf"sl{re.escape(allocation.id)}_n\d+_pid\d+"
            yield from _matching(root, rf"job_runner_\w+_{name}_{place}\.log")
            log = os.path.basename(allocation.log.replace("{id}", allocation.id))
            yield from _matching(root, re.escape(log))


def _packs(store: Store, workflow: Workflow, root: str, runners: list[Runner]) -> Iterator[str]:
    """Yield the packs that hold only this workflow's output. A daemon's may hold that of others."""
    if not os.path.isdir(os.path.dirname(os.path.join(root, names.pack_path("")))):
        return
    is_own = {runner.id: runner.offer.workflow_id == workflow.id for runner in runners}
    sizes: Counter[str] = Counter()
    of_own_runners = set()
    for result in store.results.read(workflow.id):
        if result.measures.log_place and result.runner_id in is_own:
            with suppress(ValueError):
                place = names.PackedPlace.parse(result.measures.log_place)
                sizes[place.pack] += place.stdout_size + place.stderr_size
                if is_own[result.runner_id]:
                    of_own_runners.add(place.pack)
    for pack, size in sizes.items():
        path = os.path.join(root, names.pack_path(pack))
        if pack in of_own_runners or size_or_zero(path) == size:
            yield path


def _matching(folder: str, pattern: str) -> list[str]:
    """List the paths in a folder whose whole names match."""
    try:
        found = filter(re.compile(pattern).fullmatch, os.listdir(folder))
    except (FileNotFoundError, NotADirectoryError):
        return []
    except OSError as error:
        raise TorcError(f"cannot read {folder}: {error.strerror}") from None
    return [os.path.join(folder, name) for name in found]
