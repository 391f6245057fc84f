"""Moves the files of the attempts that a runner runs outside their workflow's folder."""

import errno
import os
import socket
import threading
from functools import lru_cache, partial

import msgspec
import psutil

from torc.files.folders import sees_folder
from torc.files.transfer.cache import Cache
from torc.files.transfer.contents import Check
from torc.files.transfer.errors import CannotTravel, transfer_errors
from torc.files.transfer.exchange import Exchange
from torc.files.transfer.local_folder import IS_WINDOWS, Entry
from torc.files.transfer.names import (
    WHOLE_FOLDER,
    check_for_windows,
    is_absolute,
    name_of,
    names_of,
)
from torc.model.attempts import Outcome, Report
from torc.model.file_paths import file_identity
from torc.runner.broker.journal import Author
from torc.runner.jobs.attempt import Attempt
from torc.runner.logs.names import SUFFIXES, PackedPlace, pack_path
from torc.runner.options import RunnerOptions
from torc.runner.travel.away_folder import AwayFolder
from torc.runner.travel.declared import workdir_of
from torc.runner.travel.notes import Declines, Notes
from torc.runner.travel.outbox import PendingResult
from torc.runner.travel.route import Route
from torc.runner.travel.sender import Sender
from torc.runner.wakeup import Wakeup
from torc.settings import Settings
from torc.store import Session, Store
from torc.util.used_files import UsedFiles


class Away:
    """Moves the files of attempts that run outside their workflow's folder. Made on first use."""

    def __init__(
        self, store: Store, session: Session, options: RunnerOptions, wakeup: Wakeup, notes: Notes
    ) -> None:
        self._store, self._options = store, options
        self._output_dir = session.offer.output_dir
        self._cache = _cache_of(options.settings or Settings(home=options.output_dir))
        self._exchange = Exchange(store)
        self._route = lru_cache(256)(partial(Route, store, self._exchange))
        self._folders: dict[str, AwayFolder] = {}
        self._lock = threading.Lock()
        self._left: dict[str, list[Entry]] = {}
        """By token, the outputs of the attempts that have completed but have no report yet."""
        self._values = UsedFiles()
        """The copies of calls' large values, which home keeps for as long as they are needed."""
        self._values_held: dict[str, list[str]] = {}
        self.declines = Declines(store, session, wakeup)
        self.declines.task.start()
        self.sender = Sender(store, notes, wakeup, self._route_of_result, self._folder_at)

    def close(self) -> None:
        """End all transfers."""
        self.sender.close()
        self.declines.task.end()
        self._exchange.close()
        for folder in list(self._folders.values()):
            folder.files.unstage()
        self._values.tidy(at_once=True)

    def hold(self, attempt: Attempt, check: Check) -> None:
        """Check an attempt's paths, and wait until no other workflow uses them here."""
        claim, workdir = attempt.claim, workdir_of(attempt.claim)
        for path in attempt.inputs + attempt.outputs:
            if name_of(path, workdir) is None:
                self._check_staying(attempt, path)
        inputs, outputs = names_of(attempt.inputs, workdir), names_of(attempt.outputs, workdir)
        if WHOLE_FOLDER in outputs:
            raise CannotTravel("an output cannot be the whole of the workflow's folder")
        if IS_WINDOWS:
            check_for_windows(inputs + outputs)
        workflow = claim.workflow_id, claim.origin
        self._folder_of(attempt).hold(claim.token, workflow, inputs, outputs, check)
        if claim.details.call:
            paths = [os.path.join(attempt.workflow.workdir, name) for name in inputs]
            self._values.use(self._values_held.setdefault(claim.token, paths))

    def bring_inputs(self, attempt: Attempt, check: Check) -> None:
        """Make an attempt's inputs what they are at home, and prepare for its outputs."""
        claim, workdir = attempt.claim, workdir_of(attempt.claim)
        folder, names = self._folder_of(attempt), _needed_by(attempt)
        if names:
            entries, source = self._route_of(attempt).inputs(claim, names, check)
            if IS_WINDOWS:
                check_for_windows(entry.name for entry in entries)
            try:
                folder.bring(claim.token, names, entries, source, self._cache, check)
            except OSError as error:
                folder.files.unstage(claim.token)
                if error.errno in (errno.ENOSPC, errno.EDQUOT):
                    self._cache.make_room_beside(folder.files.root)
                raise
            folder.files.unstage(claim.token)
        outputs = names_of(attempt.outputs, workdir)
        if claim.attempt_id == 1:  # A retry may carry on with what it has written.
            folder.clear(outputs, keep=names)
        parents = {name.rpartition("/")[0] for name in outputs}
        for name in filter(None, parents | {name_of(".", workdir)}):
            os.makedirs(folder.files.resolve(name), exist_ok=True)

    def decline(self, attempt: Attempt) -> None:
        """Have this daemon take no job of an attempt's workflow until it can get these inputs."""
        route, names = self._route_of(attempt), _needed_by(attempt)
        self.declines.decline(attempt.workflow.id, partial(route.can_give, attempt.claim, names))

    def list_outputs(self, attempt: Attempt) -> None:
        """Note what an attempt that has completed leaves, which is what must reach home."""
        names = names_of(attempt.outputs, workdir_of(attempt.claim))
        with transfer_errors(socket.gethostname()):
            self._left[attempt.claim.token], _ = self._folder_of(attempt).files.entries(names)

    def keeps(self, attempt: Attempt, report: Report, author: Author) -> bool:
        """Begin to send what an attempt has for home, and return whether its report has to wait."""
        token, workflow = report.claim.token, attempt.workflow
        entries = self._left.pop(token, [])
        if paths := self._values_held.pop(token, None):
            self._values.release(paths)
            self._values.tidy()
        if report.outcome is not Outcome.COMPLETED and not attempt.value:
            entries = []
        logs = {} if workflow.sees_home else self._logs_of(attempt, report)
        if report.outcome is Outcome.UNSTARTED:
            self._folder_of(attempt).files.unstage(token)
        if not entries:
            self._folder_of(attempt).release(token)
        if not (entries or logs):
            return False
        outputs = names_of(attempt.outputs, workdir_of(attempt.claim)) if entries else []
        pending = PendingResult(
            author,
            report,
            workflow.settings.file_store,
            workflow.workdir,
            outputs,
            msgspec.msgpack.encode(entries),
            logs,
            workflow.is_large(report.claim),
        )
        is_late = not (entries or pending.file_store) and self._route_of(attempt).is_closed
        (self.sender.add_late_logs if is_late else self.sender.add)(pending)
        return not is_late

    def forget_value(self, pending: PendingResult) -> None:
        """Have the large result of a call removed from here, once its files have been sent."""
        if (value := pending.report.measures.value) and value.file:
            self._values.use(paths := [os.path.join(pending.folder, value.file)])
            self._values.release(paths)
            self._values.tidy()

    def adopt(self, pending: PendingResult) -> None:
        """Send what a runner of this broker has left in the output folder, if it has ended."""
        author, claim = pending.author, pending.report.claim
        for runner in self._store.runners.read([author.runner_id]):
            is_same = (runner.offer.hostname, runner.offer.pid) == (author.hostname, author.pid)
            is_gone = author.hostname == socket.gethostname() and not psutil.pid_exists(author.pid)
            if is_same and (is_gone or not runner.is_active or author.pid == os.getpid()):
                self._folder_at(pending.folder).keep(
                    claim.token, (claim.workflow_id, claim.origin), pending.outputs
                )
                self.sender.add(pending, is_adopted=True)

    def _check_staying(self, attempt: Attempt, path: str) -> None:
        """Refuse a path that does not travel, if it cannot mean here what it means at home."""
        workdir, settings = workdir_of(attempt.claim), attempt.workflow.settings
        if self._options.workdir:
            return  # Whoever chose the folder has laid out what is around it.
        if not is_absolute(path) and not (workdir and name_of(".", workdir) is None):
            raise CannotTravel(f"{path!r} leads outside the workflow's folder")
        identity = file_identity(path, workdir, settings.folder_path)
        if not is_absolute(identity) and not sees_folder(settings):
            raise CannotTravel(f"{path!r} is not on this machine; declare it as {identity!r}")

    def _logs_of(self, attempt: Attempt, report: Report) -> dict[str, tuple[str, int, int]]:
        sizes, suffixes = report.measures.log_sizes or (0, 0), SUFFIXES[attempt.stdio.mode]
        paths, starts = attempt.logs, (0, 0)
        if report.measures.log_place:
            place = PackedPlace.parse(report.measures.log_place)
            paths = (f"{self._output_dir}/{pack_path(place.pack)}",) * 2
            sizes = place.stdout_size, place.stderr_size
            starts = place.offset, place.offset + place.stdout_size
        return {
            suffix: (path, size, start)
            for suffix, path, size, start in zip(suffixes, paths, sizes, starts, strict=True)
            if suffix and path and size and os.path.exists(path)
        }

    def _route_of(self, attempt: Attempt) -> Route:
        workflow = attempt.workflow
        with self._lock:
            return self._route(workflow.id, workflow.origin, workflow.settings.file_store)

    def _route_of_result(self, pending: PendingResult) -> Route:
        claim = pending.report.claim
        with self._lock:
            return self._route(claim.workflow_id, claim.origin, pending.file_store)

    def _folder_of(self, attempt: Attempt) -> AwayFolder:
        return self._folder_at(attempt.workflow.workdir)

    def _folder_at(self, path: str) -> AwayFolder:
        if path not in self._folders:
            self._folders.setdefault(path, AwayFolder(path, self._output_dir))
        return self._folders[path]


def _needed_by(attempt: Attempt) -> list[str]:
    """The names of its inputs, and of the outputs that its command may leave as they are."""
    outputs = attempt.declared.outputs if attempt.declared else []
    kept = [file.path for file in outputs if file.allow_unchanged]
    return names_of(attempt.inputs + kept, workdir_of(attempt.claim))


def _cache_of(settings: Settings) -> Cache:
    folder = settings.file_cache_dir or settings.home / "file_cache"
    return Cache(os.path.abspath(folder), int(settings.file_cache_gb * 2**30))
