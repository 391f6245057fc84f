"""Keeps the results that the broker may not have yet in files that outlive the runner."""

import logging
import os
from collections.abc import Iterable
from contextlib import suppress

import msgspec

from torc.model.attempts import Report
from torc.model.graph import DEFAULT_PROFILE, NO_DETAILS
from torc.model.value import Value
from torc.util.replacing import write_private

log = logging.getLogger(__name__)

FILE = "journal"
OFFLINE_FOLDER = "offline_journal"

_LONGEST_BYTES = 1 << 16
_encoder = msgspec.json.Encoder()


class Author(Value, frozen=True):
    """The runner that wrote a journal. An id alone could name some other broker's runner."""

    runner_id: int
    hostname: str
    pid: int
    output_dir: str
    ended: bool = False
    """Whether its jobs are known to be dead."""
    started: tuple[str, ...] = ()
    """Once it has ended, the tokens of the jobs claimed ahead that began and have no result."""

    @property
    def offline_path(self) -> str:
        """Where its journal is kept during an outage."""
        name = f"runner_{self.runner_id}_{self.hostname}_{self.pid}.jsonl"
        return os.path.join(self.output_dir, OFFLINE_FOLDER, name)


class Journal:
    """Writes every result to the scratch folder before it is sent, for the watchdog to find.

    That copy is not flushed to disk, since it only has to survive the runner's process. During an
    outage there is also one in the output folder, which survives the machine.
    """

    def __init__(self, scratch: str, author: Author) -> None:
        self.author = author
        self._file = open(os.path.join(scratch, FILE), "wb", buffering=0)  # noqa: SIM115
        self._size = 0
        self._offline_count = 0
        self._file.write(_encoder.encode_lines([author]))

    def add(self, reports: list[Report]) -> None:
        """Write down results that are about to be sent."""
        reports = [_without_call(each) if each.claim.profile.function else each for each in reports]
        with suppress(OSError):  # A full disk must not keep results from the broker.
            self._size += self._file.write(_encoder.encode_lines(reports))

    def add_starts(self, tokens: list[str]) -> None:
        """Write down that jobs which were claimed ahead are about to start."""
        with suppress(OSError):
            self._size += self._file.write(_encoder.encode_lines((tokens,)))

    def keep_offline(self, reports: list[Report]) -> None:
        """Save all the unacknowledged results in the output folder, during an outage."""
        if len(reports) > self._offline_count:
            self._offline_count = len(reports)
            save_offline(self.author, reports)

    def acknowledge(self, runner_id: int, reports: list[Report], starts: Iterable[str]) -> None:
        """Forget what the broker now has, which is all but these reports and starts.

        A runner that the broker gave up has a new id.
        """
        if self._offline_count:
            self._offline_count = 0
            discard(self.author.offline_path)
        if runner_id != self.author.runner_id or self._size > _LONGEST_BYTES:
            self.author = msgspec.structs.replace(self.author, runner_id=runner_id)
            self._size = 0
            with suppress(OSError):
                # Overwritten before it is cut, so that a death in between loses nothing.
                self._file.seek(0)
                self._file.write(_encoder.encode_lines([self.author, list(starts), *reports]))
                self._file.truncate()

    def close(self) -> None:
        """Close the journal's file, which stays on the disk."""
        self._file.close()


def _without_call(report: Report) -> Report:
    """Leave out the pickled function and arguments, which delivering a result does not need."""
    claim = msgspec.structs.replace(report.claim, profile=DEFAULT_PROFILE, details=NO_DETAILS)
    return msgspec.structs.replace(report, claim=claim)


def read(path: str) -> tuple[Author, list[Report]]:
    """Read a journal, less a line that was cut short. Raises OSError or msgspec.DecodeError."""
    reports: list[Report] = []
    started: set[str] = set()
    with open(path, "rb") as file:
        author = msgspec.json.decode(file.readline(), type=Author)
        for line in file:
            with suppress(msgspec.DecodeError):
                entry = msgspec.json.decode(line, type=Report | list[str])
                if isinstance(entry, Report):
                    reports.append(entry)
                else:
                    started.update(entry)
    if started := started - {report.claim.token for report in reports}:
        author = msgspec.structs.replace(author, started=tuple(started))
    return author, reports


def save_offline(author: Author, reports: list[Report]) -> bool:
    """Write a journal into its author's output folder, and say whether that worked."""
    path = author.offline_path
    try:
        os.makedirs(os.path.dirname(path), exist_ok=True)
        # Results carry their jobs' commands and variables.
        write_private(path, _encoder.encode_lines([author, *reports]))
    except OSError as error:
        log.warning("Cannot save results in %s: %s", path, error.strerror)
        return False
    return True


def discard(path: str) -> None:
    """Remove an offline journal, and its folder if that is then empty."""
    with suppress(OSError):
        os.unlink(path)
        os.rmdir(os.path.dirname(path))
