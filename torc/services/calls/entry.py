"""Defines what is known of one call, from its submission until its result is dropped."""

from dataclasses import dataclass
from typing import Any

from torc.model.attempts import Measures
from torc.model.calls import Pickled
from torc.model.graph import JobProfile
from torc.model.states import JobStatus


@dataclass(slots=True, eq=False)
class Entry:
    """One call of a function, or one command, that a client has submitted as a job."""

    name: str
    """That of its function. The job's name adds its id."""
    profile: JobProfile
    priority: int
    data: bytes
    """As in `Call`, like `files`."""
    files: tuple[str, ...]
    inputs: "tuple[Entry | Pickled, ...]"
    owner: Any = None
    """Whatever the caller wants to be told about when the call ends."""
    job_name: str = ""
    """Replaces the job's usual name. No other job of the workflow may have it."""
    command: str = ""
    """What the job runs if its profile has no function. It then gives no value."""
    parameter_values: tuple[str, ...] = ()
    """As in `JobDetails`."""
    index: int | None = None
    """Set once it is stored, like `job_id`."""
    job_id: int | None = None
    added_after: int = 0
    """The broker's last restart before it was stored."""
    restarted_at: int = 0
    """The broker's last restart before `index` was last known to be right."""
    status: JobStatus | None = None
    """Set once it has ended."""
    value: Pickled | None = None
    """What it returned or raised."""
    measures: Measures | None = None
    """Of its last attempt, if that did not succeed."""
    origin: "Entry | None" = None
    """The call whose failure it was canceled for."""
