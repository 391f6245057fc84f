"""Submits, tracks and cancels one workflow's allocations. Any number of processes may do so."""

import getpass
import logging
import os
import re
import secrets
import socket
import tempfile
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import partial
from hashlib import sha256

from msgspec.structs import replace

from torc.autoscale.allocations import updates
from torc.autoscale.allocations.ledger import Allocation, Ledger, read_ledger, update_ledger
from torc.autoscale.allocations.updates import Listing, RunnersByAllocation
from torc.model.records import Runner
from torc.model.workflow import WorkflowSettings
from torc.schedulers.backend import Submission
from torc.schedulers.errors import NoAnswer, SchedulerError, TooLarge, WalltimeRefused
from torc.schedulers.registry import backend_for
from torc.schedulers.request import Request, Site
from torc.schedulers.script import batch_script
from torc.store import Store
from torc.store.connection.endpoints import Endpoint, child_environment

Listings = dict[tuple[object, ...], Listing]
"""Lets a process that serves many workflows ask the scheduler once for all of them."""

_CLARIFYING_SECONDS = 4
"""How long a scheduler gets to name the limit that a queued allocation is over."""

log = logging.getLogger(__name__)


def job_name(workflow_id: int | str, request: Request, owner: str, prefix: str = "") -> str:
    """Make the name that the scheduler shows for an allocation.

    It is unique, except that serialized allocations wait for each other by sharing a name.
    """
    token = secrets.token_hex(4)
    if request.scheduler and request.scheduler.serialize_allocations:
        token = sha256(f"{owner} {request.scheduler.name}".encode()).hexdigest()[:8]
    return re.sub(r"[^A-Za-z0-9_.-]", "_", f"{prefix or 'torc'}-wf{workflow_id}-{token}")


def submission_for(
    site: Site,
    endpoint: Endpoint,
    workflow_id: int | str,
    workflow: WorkflowSettings,
    request: Request,
    name: str,
) -> Submission:
    """Return the command and the script that ask for an allocation."""
    variables = endpoint.environment()
    if endpoint.display.startswith("embedded:"):
        # The server's folder leads to its access file.
        variables.pop("TORC_ACCESS_FILE", None)
    backend = backend_for(site)
    command, log_file = backend.prepare(workflow_id, workflow, request, name)
    script = batch_script(backend, workflow_id, workflow, request, variables)
    return Submission(command, script, log_file)


def make_output_dir(site: Site) -> None:
    """Create the folder for logs. A scheduler that cannot write there fails a job in silence."""
    try:
        os.makedirs(site.output_dir, exist_ok=True)
        tempfile.TemporaryFile(dir=site.output_dir).close()
    except OSError as error:
        raise SchedulerError(f"cannot write to {site.output_dir}: {error.strerror}") from None


class Allocations:
    """One workflow's allocations, with the calls that submit, track and cancel them."""

    def __init__(self, store: Store, workflow_id: int, listings: Listings | None = None) -> None:
        self._store = store
        self._id = workflow_id
        self._listings = {} if listings is None else listings
        self._last_error = ""
        self._checked: set[Request] = set()
        self.ledger = read_ledger(store, workflow_id)
        self.runners: RunnersByAllocation = {}

    def update(self, change: Callable[[Ledger], Ledger]) -> Ledger:
        """Store a change of the ledger, and return the result."""
        self.ledger = update_ledger(self._store, self._id, change)
        return self.ledger

    def refresh(
        self, *, may_ask: bool = True, must_ask: bool = False, in_passing: bool = False
    ) -> Ledger:
        """Bring the ledger up to date. All callers share one question in each interval.

        A caller that asks `in_passing` may be on another cluster, so its answer counts for less.
        """
        self.ledger = read_ledger(self._store, self._id)
        site = self.ledger.site
        if site is None or not self.ledger.allocations:
            return self.ledger
        listing = self._listing(site, must_ask) if may_ask else None
        if listing and in_passing:
            listing = listing._replace(host=socket.gethostname())
        # After the listing, so that a runner that came and went is not taken for none at all.
        runners: dict[str | None, list[Runner]] = {}
        for runner in self._store.runners.of(self._id):
            if runner.offer.allocation:
                runners.setdefault(runner.offer.allocation, []).append(runner)
        self.runners = runners

        def learn(ledger: Ledger) -> Ledger:
            ledger = updates.with_runners(ledger, runners)
            if listing is None:
                return ledger
            return updates.with_listing(
                ledger, listing, runners, backend_for(site).misses_to_forget
            )

        if learn(self.ledger) != self.ledger:
            self.update(learn)
        self._release_jobs()
        return self.ledger

    def submit(
        self,
        request: Request,
        is_wanted: Callable[[Ledger], bool] = lambda ledger: True,
        *,
        origin: str = "",
        prefix: str = "",
    ) -> Allocation | None:
        """Submit, unless `is_wanted` turns out false of the ledger: another got there first."""
        site, workflow = self.ledger.site, self._store.workflows.get(self._id)
        assert site
        name = job_name(self._id, request, f"{self._store.namespace} {workflow.created_at}", prefix)
        endpoint, now = self._store.endpoint, workflow.read_at
        submission = submission_for(site, endpoint, self._id, workflow.settings, request, name)
        deadline = now + site.runner.command_timeout
        draft = Allocation(0, name, request, _user(), now, deadline, origin, submission.log)
        backend = backend_for(site)
        cluster = backend.user_options(workflow.settings, request.scheduler).cluster
        draft = replace(draft, cluster=cluster, host=socket.gethostname())
        if not origin and request not in self._checked:
            self._check(request, submission)
        record = self._reserve(draft, is_wanted)
        if record is None:
            return None
        try:
            make_output_dir(site)
            id, _, cluster = backend.submit(submission, child_environment(endpoint)).partition(";")
        except SchedulerError as error:
            return self._after_failure(record, error)
        self._amend([record.number], id=id, cluster=cluster, answered_by=self._store.now())
        self.update(lambda ledger: updates.with_acceptance(ledger, request.pool))
        return self._current(record.number)

    def cancel(self, numbers: Collection[int]) -> int:
        """Cancel those of these that are live, and return how many."""
        chosen = [one for one in self.ledger.live if one.number in numbers and one.id]
        for cluster in {one.cluster for one in chosen}:
            assert self.ledger.site
            done = {one.number: str(one.id) for one in chosen if one.cluster == cluster}
            backend_for(self.ledger.site, cluster).cancel(list(done.values()))
            self._amend(done, state="canceled", reason="")
        return len(chosen)

    def give_up_on_excess(self) -> None:
        """Cancel the queued allocations that can never start, and have their pools ask for less."""
        clear_by = self.ledger.queried_at - _CLARIFYING_SECONDS
        stuck = [
            one
            for one in self.ledger.live
            if one.can_never_start and (one.excess != "unclear" or one.answered_by < clear_by)
        ]
        if not stuck:
            return
        self.cancel([one.number for one in stuck])
        now = self._store.now()
        for one in {one.request.pool: one for one in reversed(stuck)}.values():
            log.info("Canceled allocation %s, which could never start (%s)", one.id, one.reason)
            self.update(partial(updates.with_excess, allocation=one, now=now))

    def _check(self, request: Request, submission: Submission) -> None:
        """Ask the scheduler whether a request could ever run, once for each size."""
        assert self.ledger.site
        try:
            backend_for(self.ledger.site).check(submission, child_environment(self._store.endpoint))
        except (TooLarge, WalltimeRefused) as error:
            now = self._store.now()
            self.update(partial(updates.with_refusal, request=request, error=error, now=now))
            raise
        except SchedulerError:
            return  # The submission itself will tell.
        self._checked.add(request)

    def _reserve(self, draft: Allocation, is_wanted: Callable[[Ledger], bool]) -> Allocation | None:
        record = None

        def reserve(ledger: Ledger) -> Ledger:
            nonlocal record
            record = replace(draft, number=ledger.submitted + 1) if is_wanted(ledger) else None
            return (
                replace(ledger, submitted=record.number).with_allocations(record)
                if record
                else ledger
            )

        self.update(reserve)
        return record

    def _after_failure(self, record: Allocation, error: SchedulerError) -> Allocation:
        """Look for a submission that was reported to have failed, since it may have been queued."""
        self._amend([record.number], answered_by=self._store.now(), reason=str(error))
        self.refresh(must_ask=True)
        if (found := self._current(record.number)).id:
            return found
        now = self._store.now()

        def refused(ledger: Ledger) -> Ledger:
            if not isinstance(error, NoAnswer):
                others = tuple(one for one in ledger.allocations if one.number != record.number)
                ledger = replace(ledger, allocations=others)
            return updates.with_refusal(ledger, record.request, error, now)

        self.update(refused)
        raise error

    def _amend(self, numbers: Collection[int], **fields: object) -> None:
        def amended(allocation: Allocation) -> Allocation:
            is_accepted = "id" in fields and allocation.state == "submitting"
            return replace(allocation, **({"state": "pending"} if is_accepted else {}) | fields)

        self.update(
            lambda ledger: ledger.with_allocations(
                *(amended(one) for one in ledger.allocations if one.number in numbers)
            )
        )

    def _current(self, number: int) -> Allocation:
        return next(one for one in self.ledger.allocations if one.number == number)

    def _listing(self, site: Site, must_ask: bool) -> Listing | None:
        unended = [one for one in self.ledger.allocations if one.ended_at is None]
        users = frozenset(one.user for one in unended)
        clusters = frozenset(name for one in unended for name in one.cluster.split(",")) - {"all"}
        now, interval = self._store.now(), site.runner.query_interval
        last = self.ledger.queried_at
        if not users or (now - last < interval and not must_ask):
            return None
        key = (site.kind, repr(backend_for(site).settings), users, clusters)
        shared = self._listings.get(key)
        if must_ask or (shared and now - shared.asked_at >= interval):
            shared = None
        turn = shared.asked_at if shared else now
        taken = self.update(
            lambda ledger: replace(ledger, queried_at=turn) if ledger.queried_at == last else ledger
        )
        if taken.queried_at != turn and not must_ask:
            return None
        try:
            self._listings[key] = shared or Listing(
                now, {name: backend_for(site, name).query(users) for name in clusters}, _user()
            )
        except SchedulerError as error:
            if str(error) != self._last_error:
                log.warning("Cannot ask about allocations, so they stay as they were: %s", error)
            self._last_error = str(error)
            return None
        self._last_error = ""
        return self._listings[key]

    def _release_jobs(self) -> None:
        """Make the jobs of ended allocations ready again, since they no longer execute."""
        # Two clusters may have given out the same id.
        unended = {one.id for one in self.ledger.allocations if one.ended_at is None}
        for allocation in self.ledger.allocations:
            own = () if allocation.id in unended else self.runners.get(allocation.id, ())
            for runner in own:
                if runner.status == "active":
                    log.info("Allocation %s has ended; its jobs will run again", allocation.id)
                    self._store.runners.lose(runner.id)
                    if allocation.is_unreachable and self.ledger.site:
                        # It would otherwise stay in the scheduler's list until its host is back.
                        with suppress(SchedulerError):
                            backend = backend_for(self.ledger.site, allocation.cluster)
                            backend.cancel([str(allocation.id)])


def _user() -> str:
    """Return the real user's name, by which the scheduler goes whatever $USER says."""
    try:
        import pwd

        return pwd.getpwuid(os.getuid()).pw_name
    except (ImportError, KeyError):
        return getpass.getuser()
