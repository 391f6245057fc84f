"""The states of a job."""

from enum import StrEnum


class JobStatus(StrEnum):
    """`pending` is never entered; it exists because Torc's reports list it."""

    UNINITIALIZED = "uninitialized"
    BLOCKED = "blocked"
    READY = "ready"
    PENDING = "pending"
    RUNNING = "running"
    COMPLETED = "completed"
    FAILED = "failed"
    CANCELED = "canceled"
    TERMINATED = "terminated"
    DISABLED = "disabled"
    PENDING_FAILED = "pending_failed"


UNSUCCESSFUL = frozenset({JobStatus.FAILED, JobStatus.CANCELED, JobStatus.TERMINATED})
FINISHED = UNSUCCESSFUL | {JobStatus.COMPLETED, JobStatus.DISABLED}
FAILURES = (JobStatus.FAILED, JobStatus.TERMINATED, JobStatus.PENDING_FAILED)
"""The job ran, and went wrong."""
