"""Delivers notices, as arq jobs with retries."""

import logging
from hashlib import sha256
from typing import Any

import httpx
from arq import ArqRedis, Retry

from torc.services.supervision.notices import Notice
from torc.settings.cluster import Webhook

TIMEOUT_SECONDS = 10
LONGEST_DELAY_SECONDS = 900
_WORTH_RETRYING = (408, 425, 429)

log = logging.getLogger("torc.supervisor")


def webhook_id(webhook: Webhook) -> str:
    """Return the name of a webhook for the broker and the log, since its URL is often a secret."""
    return sha256(webhook.url.encode()).hexdigest()[:12]


async def enqueue(queue: ArqRedis, webhooks: tuple[Webhook, ...], notice: Notice) -> None:
    """Queue a notice for each webhook that wants it. arq drops what a second replica adds."""
    for webhook in webhooks:
        if notice.event in webhook.events:
            job_id = f"{notice.id}-{webhook_id(webhook)}"
            await queue.enqueue_job("deliver", webhook_id(webhook), notice.body, _job_id=job_id)


async def deliver(ctx: dict[str, Any], target: str, body: dict[str, Any]) -> None:
    """Post a notice to a webhook, and have arq try again if the failure may pass."""
    webhook = next((one for one in ctx["webhooks"] if webhook_id(one) == target), None)
    if webhook is None:
        log.warning("Dropped a notice for a webhook that is no longer configured: %s", body["text"])
        return
    problem, may_pass = await _post(webhook, body)
    if not problem:
        log.info("Told webhook %s: %s", target, body["text"])
    elif may_pass and ctx["job_try"] < webhook.max_tries:
        log.warning("Webhook %s: %s; trying again", target, problem)
        raise Retry(defer=min(4 ** (ctx["job_try"] - 1), LONGEST_DELAY_SECONDS))
    else:
        log.error("Webhook %s: %s; giving up on: %s", target, problem, body["text"])


async def _post(webhook: Webhook, body: dict[str, Any]) -> tuple[str, bool]:
    """Post a body. Return what went wrong, if anything, and whether a later try may go better."""
    headers = {"Idempotency-Key": body["id"]}
    try:
        async with (
            httpx.AsyncClient(timeout=TIMEOUT_SECONDS) as client,
            client.stream("POST", webhook.url, json=body, headers=headers) as reply,
        ):
            code = reply.status_code
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        return type(error).__name__, not isinstance(error, httpx.InvalidURL)
    return "" if 200 <= code < 300 else f"HTTP {code}", code >= 500 or code in _WORTH_RETRYING
