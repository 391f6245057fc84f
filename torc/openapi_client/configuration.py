"""Offers `Configuration` where the original's client keeps it."""

from torc.compat.connection import Configuration

__all__ = ["Configuration"]
