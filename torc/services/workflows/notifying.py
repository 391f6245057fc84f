"""Has a process send notices while it runs or follows workflows, if its settings have webhooks."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from torc.settings import Settings
from torc.store import Store

if TYPE_CHECKING:
    from torc.services.supervision.sender import Sender


@contextmanager
def sending_notices(
    store: Store, settings: Settings | None, workflow_id: int | None
) -> Iterator["Sender | None"]:
    """Send a workflow's notices, or those of all, during this block and at its end."""
    if not (settings and settings.supervisor.webhooks):
        yield None
        return
    from torc.services.supervision.sender import Sender

    sender = Sender(store, settings.supervisor, workflow_id)
    try:
        yield sender
    finally:
        sender.stop()
    sender.finish()
