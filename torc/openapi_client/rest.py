"""Where many scripts import `ApiException` from."""

from torc.openapi_client.exceptions import ApiException

__all__ = ["ApiException"]
