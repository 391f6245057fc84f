"""One object with every method of the original's API."""

from collections.abc import Callable
from typing import TYPE_CHECKING, NoReturn

from torc.compat.claims import ClaimMethods
from torc.compat.definitions import DefinitionMethods
from torc.compat.files_and_data import FileAndDataMethods
from torc.compat.models.exceptions import refusal
from torc.compat.reports import ReportMethods
from torc.compat.spawns import SpawnMethods
from torc.compat.workflows import WorkflowMethods

_LEFT_OUT = {
    "result": "each attempt's result is kept as it was reported, until its job is deleted",
    "scheduled_compute_node": "see `torc scheduled-compute-nodes`",
    "compute_node": "runners register themselves",
    "local_scheduler": "pass the capacity to `torc run`",
    "_event": "events are a log that trims itself",
    "access": "fence a team in with a namespace and a Redis ACL",
    "ro_crate": "torc keeps no RO-Crate records",
}
_VERBS = ("create_", "get_", "list_", "update_", "delete_")


class DefaultApi(
    WorkflowMethods,
    ClaimMethods,
    SpawnMethods,
    FileAndDataMethods,
    DefinitionMethods,
    ReportMethods,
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
