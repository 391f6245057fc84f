"""Says why a job is in its state. `Client.why` makes the same call."""

from torc.services.explain import Reason, why_job

__all__ = ["Reason", "why_job"]
