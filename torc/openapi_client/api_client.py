"""Offers `ApiClient` where the original's client keeps it."""

from torc.compat.connection import ApiClient

__all__ = ["ApiClient"]
