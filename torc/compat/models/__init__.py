"""Holds the models and exceptions of the original Torc's client, each imported when first used.

An orchestrator starts anew in every generation, and needs only the few models of a spawn.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from torc.compat.models.exceptions import *  # noqa: F403
    from torc.compat.models.messages import *  # noqa: F403
    from torc.compat.models.records import *  # noqa: F403
    from torc.compat.models.spawns import *  # noqa: F403
else:

    def __getattr__(name: str) -> Any:
        cheapest_first = ("exceptions", "spawns", "records", "messages")
        modules = (import_module(f"{__name__}.{each}") for each in cheapest_first)
        if name == "__all__":
            return [each for module in modules for each in vars(module) if each[0].isupper()]
        for module in modules if name[:1].isupper() else ():
            if value := getattr(module, name, None):
                globals()[name] = value
                return value
        raise AttributeError(f"torc has no model {name!r}")
