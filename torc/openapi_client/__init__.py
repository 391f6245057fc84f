"""The models and exceptions of the original Torc's Python client, imported when first used."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from torc.openapi_client.api import *  # noqa: F403
    from torc.openapi_client.exceptions import *  # noqa: F403
    from torc.openapi_client.models import *  # noqa: F403
else:

    def __getattr__(name: str) -> Any:
        cheapest_first = ("exceptions", "spawn_models", "models", "api")
        for module in cheapest_first if name[0].isupper() else ():
            if value := getattr(import_module(f"{__name__}.{module}"), name, None):
                globals()[name] = value
                return value
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
