"""Runs the arq worker: the rounds as cron jobs, and webhook deliveries as ordinary ones."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any

import msgspec
from arq import ArqRedis, Worker, cron, func
from arq.cron import CronJob
from redis import RedisError

from torc.model.errors import BrokerError, BrokerUnavailable, NotFound
from torc.services.broker import raw_access, stop_retrying
from torc.services.supervision.delivery import TIMEOUT_SECONDS, deliveries
from torc.services.supervision.notices import Notices
from torc.services.supervision.rounds import DAY, Rounds
from torc.services.workflows.files import serving_files
from torc.settings.supervisor import SupervisorSettings
from torc_workers import webhooks
from torc_workers.connection import QUEUE, open_queue, serialize

if TYPE_CHECKING:
    from torc.store import Store

RECONNECT_SECONDS = 2
SETTLE_SECONDS = 5
DELIVERY_SECONDS = 3 * TIMEOUT_SECONDS
"""Also how long a delivery waits for another replica, if its own dies."""

log = logging.getLogger("torc.supervisor")


async def supervise(store: "Store", settings: SupervisorSettings) -> None:
    """Supervise a namespace until the task is canceled."""
    asyncio.get_running_loop().set_exception_handler(_report_stray)
    try:
        with serving_files(store, None):
            await _work_through_outages(store, settings)
    finally:
        # A round's thread cannot be canceled, and must not hold up the exit to wait for the broker.
        stop_retrying(store)


def _report_stray(loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
    """Report a task's stray error, unless it is one of those that arq leaves in an outage."""
    if isinstance(context.get("exception"), RedisError | BrokerError) or "client" in context:
        log.debug("%s: %s", context["message"], context.get("exception"))
    else:
        loop.default_exception_handler(context)


async def _work_through_outages(store: "Store", settings: SupervisorSettings) -> None:
    """Run arq's worker, and make it anew whenever it ends at a lost connection."""
    rounds, notices = Rounds(store, settings), Notices(store, settings)
    outer_tasks, own_task = asyncio.all_tasks(), asyncio.current_task()
    assert own_task
    # Asked, because a lost connection's error can take the place of the CancelledError.
    while not own_task.cancelling():
        queue = open_queue(raw_access(store))
        worker = _worker(store, queue, settings, rounds, notices)
        try:
            await worker.main()
        except (RedisError, BrokerUnavailable) as error:
            log.warning("Waiting for the broker: %s", error)
        finally:
            if own_task.cancelling():
                stop_retrying(store)  # Or a round that awaits the broker delays the stop.
            for task in worker.tasks.values():
                task.cancel()
            await _settle(outer_tasks)
            await queue.connection_pool.disconnect()
        await asyncio.sleep(RECONNECT_SECONDS)


async def _settle(outer_tasks: set[asyncio.Task[Any]]) -> None:
    """Wait for the tasks in which arq records a job's end. Cut short, a delivery repeats."""
    with suppress(TimeoutError):
        async with asyncio.timeout(SETTLE_SECONDS):
            while tasks := asyncio.all_tasks() - outer_tasks:
                await asyncio.gather(*tasks, return_exceptions=True)


def _worker(
    store: "Store", queue: ArqRedis, settings: SupervisorSettings, rounds: Rounds, notices: Notices
) -> Worker:
    async def notify() -> None:
        for notice in await asyncio.to_thread(notices.unsent):
            # In this order, a crash between the two neither loses a notice nor repeats it.
            with suppress(NotFound):
                wanted = deliveries(notice, settings.webhooks)
                if all([await webhooks.enqueue(store, queue, each) for each in wanted]):
                    await asyncio.to_thread(notices.mark_sent, notice)

    async def report_then_expire() -> None:
        await notify()
        await asyncio.to_thread(rounds.expire)

    periodic: dict[str, Callable[[], Awaitable[None]]] = {
        "reap": partial(asyncio.to_thread, rounds.reap),
        "schedule": partial(asyncio.to_thread, rounds.schedule),
        "report": report_then_expire,
    }
    # Webhooks count their own tries; arq's count also goes up when a replica is stopped.
    deliver = func(webhooks.deliver, timeout=DELIVERY_SECONDS, keep_result=DAY, max_tries=10**6)
    return Worker(
        [deliver],
        cron_jobs=[_every(settings.interval, name, work) for name, work in periodic.items()],
        redis_pool=queue,
        queue_name=QUEUE,
        ctx={"webhooks": settings.webhooks},
        job_timeout=DELIVERY_SECONDS,
        job_serializer=serialize,
        job_deserializer=msgspec.json.decode,
        handle_signals=False,
    )


def _every(seconds: int, name: str, work: Callable[[], Awaitable[None]]) -> CronJob:
    """Make a cron job of a round. It goes to one replica, and is skipped while the last runs."""
    under_way: list[asyncio.Task[None]] = []

    async def guarded() -> None:
        try:
            await work()
        except (BrokerError, RedisError) as error:
            log.warning("A round of %s is put off: %s", name, error)

    async def run(ctx: dict[Any, Any], *args: Any, **options: Any) -> None:
        if not under_way or under_way[0].done():
            under_way[:] = [asyncio.create_task(guarded())]
            # A slow scheduler may keep a round for longer than arq waits for a job.
            await asyncio.wait(under_way, timeout=min(seconds, DELIVERY_SECONDS / 2))

    # The kept result is what stops a second replica from queueing the same round.
    return cron(run, name=name, second=set(range(0, 60, seconds)), keep_result=60)
