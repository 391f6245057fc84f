"""Joins every method of the original's API in one object."""

from collections.abc import Callable
from typing import TYPE_CHECKING, NoReturn

from torc.compat.actions import ActionMethods
from torc.compat.claims import ClaimMethods
from torc.compat.definitions import DefinitionMethods
from torc.compat.events import EventMethods
from torc.compat.files_and_data import FileAndDataMethods
from torc.compat.models.exceptions import refusal
from torc.compat.nodes import NodeMethods
from torc.compat.notes import NoteMethods
from torc.compat.reports import ReportMethods
from torc.compat.spawns import SpawnMethods
from torc.compat.system import SystemMethods
from torc.compat.workflows import WorkflowMethods

_LEFT_OUT = {
    "result": "each attempt's result is kept as it was reported, until its job is deleted",
    "scheduled_compute_node": "torc records the allocations that it asks for itself",
    "_event": "an event cannot be edited; delete it and create another",
    "group": "use `torc users` and their roles, or a namespace for each team",
    "ro_crate": "torc keeps no RO-Crate records",
    "sql": "torc has no SQL database",
    "audit_log": "it logs SQL statements, which torc does not take; see each workflow's events",
}
_VERBS = ("create_", "get_", "list_", "update_", "delete_", "add_", "remove_", "admin_")


class DefaultApi(
    WorkflowMethods,
    ClaimMethods,
    SpawnMethods,
    FileAndDataMethods,
    DefinitionMethods,
    ActionMethods,
    EventMethods,
    NodeMethods,
    NoteMethods,
    ReportMethods,
    SystemMethods,
):
    """Takes a broker's URL. With none, or an HTTP one, it uses the broker of torc's settings."""

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Callable[..., NoReturn]:
            """A method that was left out says why."""
            for topic, instead in _LEFT_OUT.items():
                if name.startswith(_VERBS) and topic in name:
                    return _refusing(f"torc has no {name}: {instead}")
            return object.__getattribute__(self, name)


def _refusing(message: str) -> Callable[..., NoReturn]:
    def method(*args: object, **kwargs: object) -> NoReturn:
        raise refusal(501, message)

    return method
