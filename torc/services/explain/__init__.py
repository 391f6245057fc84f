"""Says in a sentence why a job or a workflow waits, and what to do about it."""

from torc.services.explain.jobs import why_job
from torc.services.explain.reason import Reason
from torc.services.explain.workflows import Situation

__all__ = ["Reason", "Situation", "why_job"]
