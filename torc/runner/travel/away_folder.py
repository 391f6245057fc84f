"""Keeps the folder in which a runner stands in for a workflow's own."""

import os
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress

import msgspec

from torc.files.transfer.cache import Cache
from torc.files.transfer.contents import Check, Content, Source
from torc.files.transfer.local_folder import IS_WINDOWS, Entry, LocalFolder
from torc.files.transfer.names import WHOLE_FOLDER, is_within, lineage

_WAIT_SECONDS = 0.25


class AwayFolder:
    """Makes a job's inputs here what they are at home. Any thread may call it.

    A file that has travelled is replaced or removed freely, since home has had it. Any other may
    be somebody's only copy, and is set aside if it is in the way.
    """

    def __init__(self, root: str, output_dir: str) -> None:
        self.files = LocalFolder(root, [output_dir])
        self._ledger = os.path.join(self.files.own, "travelled")
        self._ledger_size = 0
        self._travelled: set[tuple[str, str]] = set()
        """Pairs of a name and a digest."""
        self._changed = threading.Condition()
        self._holds: dict[str, tuple[dict[str, object], list[str]]] = {}
        """By token, the uses and the outputs of the attempts that need their files here."""
        self._uses: dict[str, Counter[object]] = {}
        self._outputs: Counter[str] = Counter()
        self._arriving: set[Content] = set()

    def hold(
        self, token: str, workflow: object, inputs: list[str], outputs: list[str], check: Check
    ) -> None:
        """Wait until no other workflow uses these names here, and keep them until `release`."""
        uses = _uses_of(workflow, inputs + outputs)
        with self._changed:
            while self._is_taken(uses, workflow):
                self._changed.wait(_WAIT_SECONDS)
                check()
            check()
            self._take(token, uses, outputs)

    def keep(self, token: str, workflow: object, outputs: list[str]) -> None:
        """Hold the outputs that an earlier runner left, at once."""
        self._take(token, _uses_of(workflow, outputs), outputs)

    def _take(self, token: str, uses: dict[str, object], outputs: list[str]) -> None:
        with self._changed:
            self._holds[token] = uses, outputs
            for place, user in uses.items():
                self._uses.setdefault(place, Counter())[user] += 1
            self._outputs.update(outputs)

    def release(self, token: str) -> None:
        """Let others replace the files of an attempt."""
        with self._changed:
            uses, outputs = self._holds.pop(token, ({}, []))
            for place, user in uses.items():
                self._uses[place] -= Counter([user])
                if not self._uses[place]:
                    del self._uses[place]
            for name in outputs:
                self._outputs[name] -= 1
                if not self._outputs[name]:
                    del self._outputs[name]
            self._changed.notify_all()

    def bring(
        self,
        token: str,
        names: list[str],
        entries: list[Entry],
        source: Source,
        cache: Cache,
        check: Check,
    ) -> None:
        """Fetch the entries that differ here, and remove from `names` what home no longer has."""
        files, declared = self.files, set(names)

        def is_input(name: str) -> bool:
            """An input folder may hold the output of a job that runs, or has yet to send it."""
            within = (each for each in lineage(name) if each in declared or each in self._outputs)
            return next(within, name) in declared

        entries = [entry for entry in entries if is_input(entry.name)]
        staging = files.staging(token)
        with self._turn_for(entries, check) as lacking:
            cache.fetch(source, lacking, staging, check)
            with files.lock:
                check()
                self._read_ledger()
                files.place(entries, staging, may_drop=self._has_travelled)
        with files.lock:
            self._add_to_ledger(entries)
            listed = {entry.name for entry in entries}
            plain = {entry.name for entry in entries if entry.content}
            self._remove_travelled(declared - plain, lambda n: n not in listed and is_input(n))

    def clear(self, outputs: list[str], keep: list[str]) -> None:
        """Remove the outputs of an earlier run, which could pass for those of a new one."""
        own, kept = set(outputs), set(keep)

        def is_old(name: str) -> bool:
            is_others = any(each in self._outputs and each not in own for each in lineage(name))
            return not (is_others or is_within(name, kept))

        if own and os.path.exists(self._ledger):
            with self.files.lock:
                self._read_ledger()
                self._remove_travelled(own, is_old)

    def note_sent(self, entries: list[Entry]) -> None:
        """Remember that home has these files."""
        with self.files.lock, suppress(OSError):
            self._read_ledger()
            self._add_to_ledger(entries)

    @contextmanager
    def _turn_for(self, entries: list[Entry], check: Check) -> Iterator[list[Content]]:
        """Yield the contents that are lacking, once no other attempt is bringing any of them.

        Otherwise each of many jobs that start together would make its own copy of a shared input.
        """
        while True:
            lacking = self.files.lacking(entries)
            with self._changed:
                if self._arriving.isdisjoint(lacking):
                    self._arriving.update(lacking)
                    break
                while not self._arriving.isdisjoint(lacking):
                    self._changed.wait(_WAIT_SECONDS)
                    check()
        try:
            yield lacking
        finally:
            with self._changed:
                self._arriving.difference_update(lacking)
                self._changed.notify_all()

    def _is_taken(self, uses: dict[str, object], workflow: object) -> bool:
        if any(self._uses.get(place, {}).keys() - {user} for place, user in uses.items()):
            return True
        tops = self._uses if WHOLE_FOLDER in uses else [WHOLE_FOLDER]
        users = (user for top in tops if "/" not in top for user in self._uses.get(top, ()))
        return any(user != workflow for user in users)

    def _remove_travelled(self, tops: set[str], is_unwanted: Callable[[str], bool]) -> None:
        files = self.files
        for name, path, status in [found for top in tops for found in files.walk(top)]:
            is_candidate = is_unwanted(name) and os.path.isfile(path)
            if is_candidate and self._has_travelled(Entry(name, files.content_at(path, status))):
                os.unlink(os.path.join(files.root, name))

    def _has_travelled(self, entry: Entry) -> bool:
        return _line_of(entry) in self._travelled

    def _read_ledger(self) -> None:
        """Read what has been added, also by other runners that work here."""
        with suppress(FileNotFoundError), open(self._ledger, "rb") as file:
            file.seek(self._ledger_size)
            for line in file:
                self._ledger_size += len(line) * line.endswith(b"\n")
                with suppress(msgspec.DecodeError):
                    self._travelled.add(msgspec.json.decode(line, type=tuple[str, str]))

    def _add_to_ledger(self, entries: Iterable[Entry]) -> None:
        if new := {_line_of(entry) for entry in entries if entry.content} - self._travelled:
            os.makedirs(self.files.own, exist_ok=True)
            with open(self._ledger, "ab", buffering=0) as file:
                file.write(msgspec.json.Encoder().encode_lines(new))
            self._travelled |= new


def _line_of(entry: Entry) -> tuple[str, str]:
    return entry.name, entry.content.digest.hex() if entry.content else ""


def _uses_of(workflow: object, names: list[str]) -> dict[str, object]:
    """Map each place that names take up to its user. Two users cannot have one at once.

    Two workflows share nothing at the top of the folder, and on Windows two spellings no file.
    """
    uses: dict[str, object] = {name.partition("/")[0].lower(): workflow for name in names}
    if IS_WINDOWS:
        uses |= {f"/{name.lower()}": name for name in names}
    return uses
