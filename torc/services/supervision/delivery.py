"""Posts a notice to a webhook, and decides which process gets to do so."""

from hashlib import sha256
from typing import Any, NamedTuple

from torc.model.value import Value
from torc.services.supervision.notices import REMEMBERED, Notice
from torc.settings.supervisor import Webhook
from torc.store import Store

TIMEOUT_SECONDS = 10

_LONGEST_DELAY_SECONDS = 900
_WORTH_RETRYING = (408, 425, 429)
_DOCUMENT = "deliveries"


class Turn(Value, frozen=True):
    """The stored mark that a process is making a delivery, or has made it."""

    sender: str
    until: float | None = None
    """When another may take over. None if it is made, or is in the supervisor's queue."""


_Turns = dict[str, Turn]


class Delivery(NamedTuple):
    """One notice for one webhook."""

    notice: Notice
    webhook: Webhook

    @property
    def id(self) -> str:
        """The same in every process."""
        return f"{self.notice.id}-{webhook_id(self.webhook)}"

    def take(self, store: Store, sender: str, seconds: float | None = None) -> Turn:
        """Take the turn for so long, or for good, unless another has it. Returns who has it now."""
        now = store.now()

        def taken(turns: _Turns | None) -> _Turns:
            turns = turns or {}
            held = turns.get(self.id)
            if held and (held.until is None or (held.sender != sender and held.until > now)):
                return turns
            mine = Turn(sender, None if seconds is None else now + seconds)
            return dict([*turns.items(), (self.id, mine)][-REMEMBERED:])

        turns = store.documents.update(self.notice.workflow_id, _DOCUMENT, _Turns, taken)
        return (turns or {})[self.id]


def deliveries(notice: Notice, webhooks: tuple[Webhook, ...]) -> list[Delivery]:
    """List a notice's deliveries to those of the webhooks that want it."""
    return [Delivery(notice, webhook) for webhook in webhooks if notice.event in webhook.events]


def webhook_id(webhook: Webhook) -> str:
    """Return the name of a webhook for the broker and the log, since its URL is often a secret."""
    return sha256(webhook.url.encode()).hexdigest()[:12]


def retry_delay(tries: int) -> int:
    """Return the seconds to wait after so many tries have failed."""
    return min(1 << 2 * (tries - 1), _LONGEST_DELAY_SECONDS)


def post(webhook: Webhook, body: dict[str, Any]) -> tuple[str, bool]:
    """Post a body. Return what went wrong, if anything, and whether a later try may go better."""
    import httpx  # Slow to import, and a runner needs it only at its end.

    headers = {"Idempotency-Key": body["id"]}
    try:
        with httpx.stream(
            "POST", webhook.url, json=body, headers=headers, timeout=TIMEOUT_SECONDS
        ) as reply:
            code = reply.status_code
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        return type(error).__name__, not isinstance(error, httpx.InvalidURL)
    return "" if 200 <= code < 300 else f"HTTP {code}", code >= 500 or code in _WORTH_RETRYING
