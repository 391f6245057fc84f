"""Delivers notices, as arq jobs with retries."""

import asyncio
import logging
from typing import TYPE_CHECKING, Any

from arq import ArqRedis, Retry

from torc.services.supervision.delivery import Delivery, post, retry_delay, webhook_id

if TYPE_CHECKING:
    from torc.store import Store

_SENDER = "supervisor"

log = logging.getLogger("torc.supervisor")


async def enqueue(store: "Store", queue: ArqRedis, delivery: Delivery) -> bool:
    """Queue a delivery unless another process makes it. Returns whether that is settled.

    arq drops what a second replica adds.
    """
    turn = await asyncio.to_thread(delivery.take, store, _SENDER)
    if turn.sender == _SENDER:
        target = webhook_id(delivery.webhook)
        await queue.enqueue_job("deliver", target, delivery.notice.body, _job_id=delivery.id)
    return turn.until is None


async def deliver(ctx: dict[str, Any], target: str, body: dict[str, Any]) -> None:
    """Post a notice to a webhook, and have arq try again if the failure may pass."""
    webhook = next((one for one in ctx["webhooks"] if webhook_id(one) == target), None)
    text = body["text"].partition("\n")[0]
    if webhook is None:
        log.warning("Dropped a notice for a webhook that is no longer configured: %s", text)
        return
    problem, may_pass = await asyncio.to_thread(post, webhook, body)
    if not problem:
        log.info("Told webhook %s: %s", target, text)
    elif may_pass and ctx["job_try"] < webhook.max_tries:
        log.warning("Webhook %s: %s; trying again", target, problem)
        raise Retry(defer=retry_delay(ctx["job_try"]))
    else:
        log.error("Webhook %s: %s; giving up on: %s", target, problem, text)
