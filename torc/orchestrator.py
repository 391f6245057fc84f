"""Offers `Orchestrator` where the original Torc's client keeps it."""

from torc.compat.orchestrator import Orchestrator

__all__ = ["Orchestrator"]
