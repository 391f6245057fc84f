"""Job states as they are stored: one letter for each job."""

import re
from collections.abc import Iterable, Iterator
from enum import StrEnum

from torc.model.states import FINISHED, JobStatus


class Letter(StrEnum):
    UNINITIALIZED = "u"
    BLOCKED = "b"
    DELAYED = "w"
    READY = "r"
    RUNNING = "x"
    STOPPING = "s"
    COMPLETED = "c"
    FAILED = "f"
    CANCELED = "k"
    TERMINATED = "t"
    DISABLED = "o"
    PENDING_FAILED = "p"
    DELETED = "d"


_SHOWN_AS = {Letter.DELAYED: JobStatus.BLOCKED, Letter.STOPPING: JobStatus.RUNNING}
STATUS_OF: dict[str, JobStatus] = {
    letter.value: _SHOWN_AS.get(letter) or JobStatus[letter.name]
    for letter in Letter
    if letter is not Letter.DELETED
}


def lua_letters() -> str:
    """A local for each letter, and for each group both a set and a pattern's class."""
    unfinished = [letter for letter, status in STATUS_OF.items() if status not in FINISHED]
    # A disabled job is finished, yet its dependents wait for it.
    groups = {"UNFINISHED": unfinished, "AWAITED": [*unfinished, Letter.DISABLED]}
    lines = [f"local {letter.name} = '{letter}'" for letter in Letter]
    for name, letters in groups.items():
        lines.append(f"local IS_{name} = {{{', '.join(f'{each} = true' for each in letters)}}}")
        lines.append(f"local ANY_{name} = '[{''.join(letters)}]'")
    return "\n".join(lines)


class JobStates:
    """The state of every job of a workflow at one moment."""

    def __init__(self, letters: str) -> None:
        self.letters = letters

    def __len__(self) -> int:
        return len(self.letters)

    def __getitem__(self, index: int) -> JobStatus | None:
        """None for a deleted job."""
        return STATUS_OF.get(self.letters[index])

    def indexes(self, statuses: Iterable[JobStatus] = JobStatus) -> Iterator[int]:
        """The jobs in these states, in order, found as they are asked for."""
        wanted = set(statuses)
        return self.with_letters("".join(key for key, of in STATUS_OF.items() if of in wanted))

    def with_letters(self, letters: str) -> Iterator[int]:
        for run in re.finditer(f"[{letters}]{{1,4096}}", self.letters) if letters else ():
            yield from range(*run.span())

    def counts(self, first: int = 0, stop: int | None = None) -> dict[JobStatus, int]:
        """How many of a range of jobs, such as a sweep, are in each state."""
        return tally({letter: self.letters.count(letter, first, stop) for letter in STATUS_OF})


def tally(by_letter: dict[str, int]) -> dict[JobStatus, int]:
    counts = dict.fromkeys(JobStatus, 0)
    for letter, status in STATUS_OF.items():
        counts[status] += by_letter.get(letter, 0)
    return counts
