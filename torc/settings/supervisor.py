"""Defines the `supervisor` section of the settings, with its webhooks."""

from typing import Annotated, Literal

from msgspec import Meta

from torc.settings.sections import Count, Seconds, Section

WebhookEvent = Literal["completed", "failed", "stranded"]


class Webhook(Section, frozen=True):
    """An address that is told of events, by the supervisor or by a process that runs jobs."""

    url: Annotated[str, Meta(pattern=r"^https?://[^/\s]")]
    events: tuple[WebhookEvent, ...] = ("completed", "failed", "stranded")
    max_tries: Count = 8


class SupervisorSettings(Section, frozen=True):
    """The `supervisor` section."""

    interval: Annotated[int, Meta(ge=1, le=60)] = 5
    """Seconds between its rounds."""
    retention_days: Seconds | None = None
    """Workflows are deleted this long after they finish. None keeps them."""
    retention_logs: bool = False
    """Whether their log files go with them."""
    stranded_after: Annotated[float, Meta(ge=0)] = 300
    """Seconds that ready jobs must lack a runner that can take them before anyone is told."""
    webhooks: tuple[Webhook, ...] = ()
