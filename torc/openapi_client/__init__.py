"""Offers the names of `torc.compat` under the import paths of the original Torc's client."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from torc.compat.models import *  # noqa: F403
    from torc.openapi_client.api import *  # noqa: F403
else:

    def __getattr__(name: str) -> Any:
        models, api = "torc.compat.models", "torc.openapi_client.api"
        if name == "__all__":
            own = [each for each in vars(import_module(api)) if each[0].isupper()]
            return [*import_module(models).__all__, *own]
        if not name[:1].isupper():
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        is_api = name.endswith(("Api", "ApiClient", "Configuration"))
        return getattr(import_module(api if is_api else models), name)
