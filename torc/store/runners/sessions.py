"""Makes one runner's calls to the broker, across lost replies, restarts and failovers."""

import threading
import time
from collections import deque
from collections.abc import Mapping, Sequence
from typing import Any, Literal

from torc.model.attempts import AheadRequest, Claim, ExchangeReply, Offer, Outcome, Report
from torc.model.errors import NotFound
from torc.model.transfers import Transfer
from torc.store.connection.broker import Broker, Refused, nonce
from torc.store.connection.subscriptions import Subscription
from torc.store.layout.columns import Column
from torc.store.layout.keys import Key
from torc.store.layout.offers import class_of, script_offer
from torc.store.layout.rows import encode
from torc.store.maintenance import finish_runner_maintenance
from torc.store.runners.messages import (
    REPORTS_PER_CALL,
    Reply,
    read_reply,
    reassertion,
    report_fields,
)
from torc.store.workflows.documents import NAMESPACE
from torc.util.batches import batches

_REMEMBERED_REPORTS = 20_000
"""More than a failover forgets: some ten seconds of a runner that starts processes."""


class Session:
    """A runner's registration, through which any of its threads reports and claims.

    Its calls do not wait out an outage, but raise BrokerUnavailable.
    """

    def __init__(
        self, broker: Broker, offer: Offer, seconds_left: float | None, origin: str | None
    ) -> None:
        self._broker = broker
        self.offer = offer
        self._origin = origin
        self._ends = None if seconds_left is None else time.monotonic() + seconds_left
        self._secret = nonce()
        self._lock = threading.Lock()
        self._sequence = 0
        self._unanswered: tuple[dict[str, Any], Sequence[Report]] | None = None
        self._claims: dict[str, Claim] = {}
        self._unstarted: set[str] = set()
        """The claims made ahead whose start has not been sent."""
        self._reported: deque[Report] = deque(maxlen=_REMEMBERED_REPORTS)
        self._undelivered: list[Claim] = []
        self._refused: list[str] = []
        self._disowned: set[str] = set()
        self.is_orphaned = False
        """Whether the broker has come back without this runner and without its workflow."""
        self._must_rejoin = False
        self.id = self._new_id()
        """Changes only if a failover makes the broker forget this runner."""
        self._subscription = Subscription(broker, self._channels())
        try:
            self._join()
        except Refused:  # The broker restarted meanwhile.
            self._must_rejoin = True

    def exchange(
        self,
        reports: Sequence[Report] = (),
        *,
        claim: bool = True,
        starts: Mapping[str, float] | None = None,
        ahead: AheadRequest | None = None,
    ) -> ExchangeReply:
        """Report ended attempts, and claim all that fits. Every claim must be reported in the end.

        `starts` has the jobs claimed ahead that have started, each with the monotonic time.
        After BrokerUnavailable, call again with the same reports and starts, and any new. It can
        then return claims even with `claim=False`. A token stays in `stop` until it is reported.
        """
        with self._lock, self._broker.without_retries():
            if self._unanswered:
                self._send(*self._unanswered)
            unsent = [report for report in reports if report.claim.token in self._claims]
            running = self._note_starts(starts, unsent) if starts else None
            while True:
                batch, unsent = unsent[:REPORTS_PER_CALL], unsent[REPORTS_PER_CALL:]
                self._sequence += 1
                args: dict[str, Any] = {"sequence": self._sequence, "starts": running}
                args["reports"] = report_fields(batch)
                if claim:
                    args["nonce"], args["ahead"] = nonce(), None if unsent else ahead
                reply = self._send(args, batch)
                if not unsent and not reply.has_more:
                    break
            claims, self._undelivered = self._undelivered, []
            refused, self._refused = self._refused, []
            maintenance_in = None if reply.maintenance_in is None else reply.maintenance_in / 1000
            stop = self._to_stop(reply.stop)
            return ExchangeReply(
                claims,
                stop,
                refused,
                reply.draining,
                reply.workflow_over,
                maintenance_in,
                reply.hand_back,
            )

    def renew(self) -> list[str]:
        """Extend the lease from now. Returns the tokens to kill; the others are still ours."""
        with self._lock, self._broker.without_retries():
            stop = self._run("renew", {})
            return self._to_stop([token.decode() for token in stop or ()])

    def note_transfers(self, notes: Mapping[str, Transfer | None]) -> None:
        """Say, by token, how far the files of attempts have come."""
        pairs = [(token, encode(note).decode() if note else "") for token, note in notes.items()]
        for batch in batches(pairs, REPORTS_PER_CALL):
            with self._lock, self._broker.without_retries():
                self._run("transfer", {"notes": batch})

    def decline(self, workflow_id: int, reason: Literal["folder", "setup", "files"] | None) -> None:
        """Stop this daemon's claims of a workflow's jobs or, without a reason, resume them."""
        with self._lock, self._broker.without_retries():
            self._run("decline", {"workflow": workflow_id, "reason": reason})

    def has_lost(self, token: str) -> bool:
        """Whether an attempt that is to be stopped may already be running elsewhere."""
        return token in self._disowned

    def describe(
        self, *, note: str | None = None, summary: Mapping[str, Any] | None = None
    ) -> None:
        """Set the runner's `note` or `summary`."""
        fields = {"note": note, "summary": None if summary is None else encode(summary).decode()}
        with self._broker.without_retries():
            self._broker.run("describe", {"runner": self.id, "secret": self._secret} | fields)

    def set_seconds_left(self, seconds: float) -> None:
        """Tell the broker how long this runner has, so that it gets no longer job."""
        self._ends = time.monotonic() + seconds
        with self._broker.without_retries():
            args = {"runner": self.id, "secret": self._secret, "left": self._left()}
            self._broker.run("describe", args)

    def leave(self) -> None:
        """Say that nothing runs here any more. What was not reported is ready again."""
        with self._lock, self._broker.without_retries():
            self._run("retire", {"status": "left"})
            finish_runner_maintenance(self._broker, self.id)

    def listen(self) -> Subscription:
        """Return the subscription to this runner's channels.

        An empty message is a wake-up: exchange now. Pass any other to `Runners.answer`.
        """
        return self._subscription

    def _note_starts(
        self, starts: Mapping[str, float], reports: list[Report]
    ) -> list[tuple[str, int]]:
        """Return the starts to send. That of a job which has also ended is in its report."""
        self._unstarted.difference_update(starts)
        running = starts.keys() - {report.claim.token for report in reports}
        return [(token, int(starts[token] * 1000)) for token in running]

    def _send(self, args: dict[str, Any], reports: Sequence[Report]) -> Reply:
        self._unanswered = (args, reports)
        answer = self._run("exchange", args)
        if answer is None:
            tokens = [report.claim.token for report in reports]
            reply = Reply([], [], tokens, True, self.offer.workflow_id is not None)
        else:
            reply, claims = read_reply(self._broker, answer)
            self._undelivered += claims
            for claim in claims:
                self._claims[claim.token] = claim
                if claim.is_ahead:
                    self._unstarted.add(claim.token)
        self._unanswered = None
        for report in reports:
            del self._claims[report.claim.token]
            self._unstarted.discard(report.claim.token)
        if reply.refused:
            reports = [report for report in reports if report.claim.token not in reply.refused]
        self._reported += reports
        self._refused += reply.refused
        return reply

    def _to_stop(self, asked: list[str]) -> list[str]:
        if not self._disowned:
            return asked
        self._disowned.intersection_update(self._claims)
        return list(self._disowned.union(asked))

    def _run(self, script: str, args: dict[str, Any]) -> Any:
        """Run a script, rejoining first if need be. None if the broker has lost the workflow."""
        while not self.is_orphaned:
            try:
                if not self._must_rejoin:
                    return self._broker.run(script, args | self._identity())
                self._rejoin()
                # Only now: the broker trusts us again even if we missed its list of lost jobs.
                self._must_rejoin = False
            except Refused:
                self._must_rejoin = True
        return None

    def _rejoin(self) -> None:
        """Tell the broker what it may have forgotten, and learn what is no longer ours."""
        try:
            self._join()
        except Refused as refusal:
            if refusal.code == "id_taken":
                self.id = self._new_id()
                self._subscription.channels = self._channels()
            raise
        except NotFound:
            self.is_orphaned = True
            self._disowned.update(self._claims)

    def _join(self) -> None:
        fields = script_offer(self.offer)
        args = {"script_offer": encode(fields).decode(), "offer": encode(self.offer).decode()}
        joining = {
            "class": class_of(fields["node"]),
            "left": self._left(),
            "origin": self._origin,
            "server": self._broker.server_id,
        }
        if not self._broker.run("join", self._identity() | args | joining):
            self._index_queues(fields)
        self._reassert()

    def _identity(self) -> dict[str, Any]:
        """Who is calling, and when by its own clock."""
        return {"runner": self.id, "secret": self._secret, "sent_at": int(time.monotonic() * 1000)}

    def _reassert(self) -> None:
        reported = zip(self._reported, report_fields(self._reported), strict=True)
        entries = [reassertion(report.claim) | {"report": fields} for report, fields in reported]
        # These may have gone to another runner, with the same attempt id.
        unanswered = self._unanswered[1] if self._unanswered else ()
        declined = {each.claim.token for each in unanswered if each.outcome is Outcome.UNSTARTED}
        entries += (
            reassertion(claim) | {"is_ahead": token in self._unstarted}
            for token, claim in self._claims.items()
            if token not in declined
        )
        for at in range(0, len(entries) or 1, REPORTS_PER_CALL):
            part = entries[at : at + REPORTS_PER_CALL]
            is_last = at + REPORTS_PER_CALL >= len(entries)
            args = self._identity() | {"claims": part, "is_last": is_last}
            void = self._broker.run("reassert", args)
            self._disowned.update(token.decode() for token in void)
        # A later replay would give a void result to whatever next has its run id.
        kept = (report for report in self._reported if report.claim.token not in self._disowned)
        self._reported = deque(kept, _REMEMBERED_REPORTS)

    def _index_queues(self, fields: dict[str, Any]) -> None:
        """Index the queues that were there before the first runner of a class."""
        position: Any = [0, b"0"]
        while position:
            workflow_id, cursor = position
            args = {"scope": fields["scope"], "class": fields["class"], "from": workflow_id}
            position = self._broker.run("index_queues", args | {"cursor": cursor.decode()})

    def _left(self) -> int | None:
        return None if self._ends is None else round((self._ends - time.monotonic()) * 1000)

    def _new_id(self) -> int:
        return Column(self._broker, "runners", "runner").reserve_ids(1)

    def _channels(self) -> list[str]:
        key, workflow_id = self._broker.key, self.offer.workflow_id or NAMESPACE
        return [key(Key.RUNNER_CHANNEL, self.id), key(Key.WORKFLOW_CHANNEL, workflow_id)]
