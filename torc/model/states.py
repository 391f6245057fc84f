"""Defines the states of a job."""

from enum import StrEnum


class JobStatus(StrEnum):
    """The state of a job. No job enters `pending`, which only the original Torc's reports list."""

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
