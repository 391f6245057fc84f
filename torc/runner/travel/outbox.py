"""Keeps on disk the results that wait for their files, so that they outlive their runner."""

import os
from collections.abc import Iterator
from contextlib import suppress
from glob import glob

import msgspec

from torc.model.attempts import Report
from torc.runner.broker.journal import Author
from torc.util.replacing import replacement

FOLDER = "outbox"


class PendingResult(msgspec.Struct, frozen=True):
    """A result, with the files that go home before it is reported."""

    author: Author
    report: Report
    file_store: str | None
    folder: str
    """Where the workflow's jobs run on this machine."""
    outputs: list[str]
    entries: bytes
    """The outputs as the job left them: a list of `Entry`, packed."""
    logs: dict[str, tuple[str, int, int]]
    """By suffix, the path, size and start of each."""
    is_large: bool

    def save(self) -> None:
        """Write it down. If that fails, it lasts as long as the runner."""
        with suppress(OSError):
            os.makedirs(os.path.dirname(self._path), exist_ok=True)
            with replacement(self._path, durable=False) as file:
                file.write(msgspec.json.encode(self))

    def discard(self) -> None:
        """Remove it from the disk."""
        with suppress(OSError):
            os.unlink(self._path)

    @property
    def _path(self) -> str:
        return os.path.join(self.author.output_dir, FOLDER, f"{self.report.claim.token}.json")


def saved_results(output_dir: str) -> Iterator[PendingResult]:
    """Read the pending results that any runner has left in an output folder."""
    folder = os.path.join(output_dir, FOLDER)
    for name in glob("*.json", root_dir=folder):
        with suppress(OSError, msgspec.DecodeError), open(os.path.join(folder, name), "rb") as file:
            yield msgspec.json.decode(file.read(), type=PendingResult)


def take_reports_without_outputs(author: Author) -> list[Report]:
    """Remove and return the results of a dead runner that were only waiting for their logs."""
    own = author.runner_id, author.hostname, author.pid
    results = [
        pending
        for pending in saved_results(author.output_dir)
        if not pending.outputs
        and (pending.author.runner_id, pending.author.hostname, pending.author.pid) == own
    ]
    for pending in results:
        pending.discard()
    return [pending.report for pending in results]
