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
        modules = (import_module(f"{__name__}.{each}") for each in cheapest_first)
        if name == "__all__":
            return [each for module in modules for each in vars(module) if each[0].isupper()]
        for module in modules if name[:1].isupper() else ():
            if value := getattr(module, name, None):
                globals()[name] = value
                return value
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
