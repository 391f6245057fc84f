"""Why a job or a workflow waits, in a sentence, and what to do about it."""

from torc.client.why.jobs import why_job
from torc.client.why.reason import Reason
from torc.client.why.workflows import Situation

__all__ = ["Reason", "Situation", "why_job"]
