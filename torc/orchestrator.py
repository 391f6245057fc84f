"""Where the original Torc's client keeps `Orchestrator`."""

from torc.compat.orchestrator import Orchestrator

__all__ = ["Orchestrator"]
