"""Offers `ApiException` where many scripts import it from."""

from torc.compat.models.exceptions import ApiException

__all__ = ["ApiException"]
