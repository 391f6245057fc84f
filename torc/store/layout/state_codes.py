"""Defines how job states are stored: as a one-character code for each job."""

import re
from collections.abc import Iterable, Iterator
from enum import StrEnum

from torc.model.states import FINISHED, JobStatus


class StateCode(StrEnum):
    """A job's stored state. DELAYED is shown as blocked, AHEAD as ready, STOPPING as running."""

    UNINITIALIZED = "u"
    BLOCKED = "b"
    DELAYED = "w"
    READY = "r"
    AHEAD = "a"
    RUNNING = "x"
    STOPPING = "s"
    COMPLETED = "c"
    FAILED = "f"
    CANCELED = "k"
    TERMINATED = "t"
    DISABLED = "o"
    PENDING_FAILED = "p"
    DELETED = "d"


_SHOWN_AS = {
    StateCode.DELAYED: JobStatus.BLOCKED,
    StateCode.AHEAD: JobStatus.READY,
    StateCode.STOPPING: JobStatus.RUNNING,
}
STATUS_OF: dict[str, JobStatus] = {
    code.value: _SHOWN_AS.get(code) or JobStatus[code.name]
    for code in StateCode
    if code is not StateCode.DELETED
}


def lua_state_codes() -> str:
    """Generate a Lua local for each code, and a set and a pattern for each group."""
    unfinished = [code for code, status in STATUS_OF.items() if status not in FINISHED]
    # A disabled job is finished, yet its dependents wait for it.
    groups = {"UNFINISHED": unfinished, "AWAITED": [*unfinished, StateCode.DISABLED]}
    groups["OWNED"] = [StateCode.AHEAD, StateCode.RUNNING, StateCode.STOPPING]
    lines = [f"local {code.name} = '{code}'" for code in StateCode]
    for name, codes in groups.items():
        lines.append(f"local IS_{name} = {{{', '.join(f'{each} = true' for each in codes)}}}")
        lines.append(f"local ANY_{name} = '[{''.join(codes)}]'")
    return "\n".join(lines)


class JobStates:
    """The state of every job of a workflow at one moment."""

    def __init__(self, codes: str) -> None:
        self.codes = codes

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, index: int) -> JobStatus | None:
        """The status of a job, or None if it was deleted."""
        return STATUS_OF.get(self.codes[index])

    def is_unfinished(self, index: int) -> bool:
        """Whether a job is yet to end. A deleted one is not."""
        return self[index] not in (None, *FINISHED)

    def indexes(self, statuses: Iterable[JobStatus] = JobStatus) -> Iterator[int]:
        """The jobs in these states, in order, found as they are asked for."""
        wanted = set(statuses)
        return self.with_codes("".join(key for key, of in STATUS_OF.items() if of in wanted))

    def with_codes(self, codes: str) -> Iterator[int]:
        """Yield, in order, the indexes of the jobs that have any of these codes."""
        for run in re.finditer(f"[{codes}]{{1,4096}}", self.codes) if codes else ():
            yield from range(*run.span())

    def counts(self, first: int = 0, stop: int | None = None) -> dict[JobStatus, int]:
        """How many of a range of jobs, such as a sweep, are in each state."""
        return count_by_status({code: self.codes.count(code, first, stop) for code in STATUS_OF})


def count_by_status(by_code: dict[str, int]) -> dict[JobStatus, int]:
    """Turn counts by state code into counts by the status that users see."""
    counts = dict.fromkeys(JobStatus, 0)
    for code, status in STATUS_OF.items():
        counts[status] += by_code.get(code, 0)
    return counts
