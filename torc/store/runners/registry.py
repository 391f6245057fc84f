"""Reads runners' records, and acts on runners from outside."""

import math
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from typing import Any, Literal, NamedTuple

import msgspec

from torc.model.attempts import Offer, Report
from torc.model.errors import NotFound
from torc.model.records import Exclusion, InUse, Queue, Runner, RunnerStatus
from torc.store.connection.broker import Broker, Command, nonce
from torc.store.connection.subscriptions import Subscription
from torc.store.layout.clock import read_clock, seconds
from torc.store.layout.keys import Key
from torc.store.maintenance import finish_runner_maintenance
from torc.store.runners.messages import REPORTS_PER_CALL, report_fields
from torc.store.runners.sessions import Session
from torc.store.runners.stranded import stranded_queues
from torc.util.batches import batches

_SILENT_SECONDS = 45
"""More than two of a runner's heartbeats. With a short lease they come four times in it."""
_LOSS_LISTED_SECONDS = 3600
"""As in lua/lib/runners.lua."""


class RunnerJobs(NamedTuple):
    """The jobs that a runner holds or has lost, each as its workflow's id and its index."""

    held: list[tuple[int, int]]
    lost: list[tuple[int, int]]
    """The first few of those that were taken back when it ended."""
    lost_count: int


class _State(msgspec.Struct):
    """A runner's state as lua/lib/runners.lua stores it. Times are in milliseconds."""

    status: RunnerStatus
    used: tuple[int, int, int, int]
    started_at: int
    seen_at: int
    claimed: int
    draining: bool = False
    ended_at: int | None = None
    claims_until: int | None = None
    stopped_by: str | None = None
    lost_jobs: list[tuple[int, int]] = []
    lost_count: int = 0


class Runners:
    """The runners of a namespace."""

    def __init__(self, broker: Broker) -> None:
        self._broker = broker

    def join(
        self, offer: Offer, seconds_left: float | None = None, origin: str | None = None
    ) -> Session:
        """Register a runner. It gets only jobs whose declared runtime ends in `seconds_left`.

        With the `origin` of its workflow, it never serves another that has the same id.
        """
        return Session(self._broker, offer, seconds_left, origin)

    def get(self, runner_id: int) -> Runner:
        """Read one runner, or raise NotFound."""
        for runner in self.read([runner_id]):
            return runner
        raise NotFound(f"there is no compute node {runner_id}")

    def active(self, workflow_id: int | None = None) -> list[Runner]:
        """The active runners that can serve a workflow, with the daemons that may, or all."""
        runners = [each for each in self.read(self._members(Key.ACTIVE)) if each.is_active]
        return self.serving(workflow_id, runners) if workflow_id else runners

    def out_of_touch(self) -> list[Runner]:
        """Read those that are silent, and those lost in the last hour or still holding jobs."""
        since = read_clock(self._broker.call("TIME")) - _LOSS_LISTED_SECONDS
        key = self._broker.key(Key.LOST)
        lost = set(map(int, self._broker.call("ZRANGEBYSCORE", key, int(since * 1000), "+inf")))
        runners = self.read(sorted(lost.union(self._members(Key.ACTIVE))))
        return [each for each in runners if each.is_silent or each.id in lost]

    def jobs_of(self, runner_ids: Sequence[int]) -> list[RunnerJobs]:
        """Read which jobs each of these runners holds, or lost when it ended."""
        key = self._broker.key
        commands: list[Command] = []
        for runner_id in runner_ids:
            commands.append(("HVALS", key(Key.ATTEMPTS, runner_id)))
            commands.append(("HGET", key(Key.RUNNER, runner_id), "state"))
        replies = self._broker.calls(commands) if commands else []
        return list(map(_runner_jobs, replies[::2], replies[1::2]))

    def serving(self, workflow_id: int, runners: Sequence[Runner]) -> list[Runner]:
        """Those of `runners` that can serve a workflow, now or once its setup and inputs allow."""
        excluded = self.exclusions(workflow_id, runners)
        return [
            runner
            for runner in runners
            if runner.offer.workflow_id in (None, workflow_id)
            and excluded.get(runner.id) in (None, "setup", "files")
        ]

    def exclusions(self, workflow_id: int, runners: Sequence[Runner]) -> dict[int, Exclusion]:
        """Why the claim keeps daemons among `runners` from a workflow, by their ids."""
        daemons = [runner.id for runner in runners if runner.offer.workflow_id is None]
        args = {"workflow": workflow_id, "runners": daemons}
        found = self._broker.run("exclusions", args) if daemons else []
        return {runner_id: reason.decode() for runner_id, reason in found}

    def of(self, workflow_id: int) -> list[Runner]:
        """Read all that ever joined a workflow, and the daemons that ran one of its jobs."""
        return self.read(self._members(Key.RUNNERS, workflow_id))

    def read(self, runner_ids: Sequence[int]) -> list[Runner]:
        """Read these runners, leaving out any that are unknown."""
        key = self._broker.key
        commands: list[Command] = [("TIME",), ("HGET", key(Key.META), "restarted_at")]
        commands += [
            ("HMGET", key(Key.RUNNER, runner_id), "offer", "state", "note", "summary")
            for runner_id in runner_ids
        ]
        clock, restarted, *records = self._broker.calls(commands)
        times = read_clock(clock), int(restarted or 0)
        return [
            _runner(runner_id, record, *times)
            for runner_id, record in zip(runner_ids, records, strict=True)
            if record[0]
        ]

    def stranded_queues(self, queues: Sequence[Queue], runners: Sequence[Runner]) -> list[Queue]:
        """The queues that, by the claim's rules, none of these runners could take even if idle."""
        return stranded_queues(self._broker, queues, runners)

    def drain(self, runner_id: int) -> None:
        """Have a runner claim nothing more, and leave when its jobs have ended."""
        self.get(runner_id)
        self._broker.run("describe", {"runner": runner_id, "draining": True})

    def deliver(self, runner_id: int, reports: Sequence[Report]) -> None:
        """Pass on results that a runner could not deliver itself. Stale ones are ignored."""
        unique = {report.claim.token: report for report in reports}.values()
        for batch in batches(unique, REPORTS_PER_CALL):
            self._broker.run("retire", {"runner": runner_id, "reports": report_fields(batch)})

    def lose(
        self,
        runner_id: int,
        status: Literal["dead", "evicted"] = "dead",
        reports: Sequence[Report] = (),
        started: Sequence[str] | None = None,
    ) -> None:
        """Vouch that none of a runner's jobs is executing, so that they may run elsewhere.

        `reports` are delivered first. A runner that is unknown or has left is ignored.
        `started`, if it is known, has the tokens of all the jobs claimed ahead that have started.
        """
        self.deliver(runner_id, reports)
        starts = None if started is None else [(token,) for token in started]
        self._broker.run("retire", {"runner": runner_id, "status": status, "starts": starts})
        finish_runner_maintenance(self._broker, runner_id)

    def ask(self, runner_id: int, request: bytes, timeout: float = 5) -> bytes | None:
        """Send a request to a runner's `answer`. None if it is not listening, or is too slow."""
        asker, key = nonce(), self._broker.key
        deadline = time.monotonic() + timeout
        with closing(Subscription(self._broker, [key(Key.REPLY_CHANNEL, asker)])) as replies:
            replies.next(timeout)
            message = asker.encode() + b" " + request
            if self._broker.call("PUBLISH", key(Key.RUNNER_CHANNEL, runner_id), message):
                while (reply := replies.next(deadline - time.monotonic())) is not None:
                    if reply:
                        return reply[1:]
        return None

    def answer(self, message: bytes, respond: Callable[[bytes], bytes]) -> None:
        """Reply to a message from `Session.listen` that is not a wake-up."""
        asker, _, request = message.partition(b" ")
        channel = self._broker.key(Key.REPLY_CHANNEL, asker.decode())
        with self._broker.without_retries():
            self._broker.call("PUBLISH", channel, b">" + respond(request))

    def _members(self, key: Key, *parts: int) -> list[int]:
        return sorted(map(int, self._broker.call("SMEMBERS", self._broker.key(key, *parts))))


def _runner_jobs(attempts: list[bytes], state_text: bytes | None) -> RunnerJobs:
    held = sorted((int(fields[0]), int(fields[1])) for fields in map(bytes.split, attempts))
    if not state_text:
        return RunnerJobs(held, [], 0)
    state = msgspec.json.decode(state_text, type=_State, strict=False)
    return RunnerJobs(held, sorted(state.lost_jobs), state.lost_count)


def _runner(runner_id: int, record: list[Any], now: float, restarted_at: int) -> Runner:
    offer = msgspec.json.decode(record[0], type=Offer)
    state = msgspec.json.decode(record[1], type=_State, strict=False)
    silent_for = now - max(state.seen_at, restarted_at) / 1000
    timeout = min(_SILENT_SECONDS, offer.lease_seconds / 2 if offer.lease_seconds else math.inf)
    return Runner(
        id=runner_id,
        offer=offer,
        status=state.status,
        is_draining=state.draining,
        is_overdue=state.status == "active" and silent_for > (offer.lease_seconds or silent_for),
        claimed=state.claimed,
        in_use=InUse(*state.used),
        started_at=state.started_at / 1000,
        seen_at=state.seen_at / 1000,
        ended_at=seconds(state.ended_at),
        claims_until=seconds(state.claims_until),
        note=(record[2] or b"").decode(),
        summary=msgspec.json.decode(record[3] or b"{}"),
        stopped_by=state.stopped_by,
        is_silent=state.status == "active" and silent_for > timeout,
    )
