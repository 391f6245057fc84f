"""Decides when a runner with nothing to run leaves, and says what it waits for."""

import logging
import math
from collections.abc import Callable

from torc.model.errors import NotFound
from torc.model.labels import covers
from torc.model.records import Queue
from torc.model.units import format_time_limit
from torc.runner.broker.workflow_run import WorkflowRun
from torc.runner.host.survey import Host
from torc.runner.idle_messages import describe_misfits, describe_wait
from torc.runner.options import Reason, RunnerOptions
from torc.store import Store

log = logging.getLogger(__name__)

_FIRST_LOOK_SECONDS = 0.5
_LOOK_SECONDS = 10
_MOST_REMEMBERED = 1000


class Idleness:
    """Counts the time for which a runner has had no work, and looks now and then at why."""

    def __init__(
        self,
        store: Store,
        options: RunnerOptions,
        host: Host,
        own: WorkflowRun | None,
        can_go_on: Callable[[], bool] | None,
    ) -> None:
        """`own` is the runner's workflow. The idle timeout does not count while `can_go_on`."""
        settings = own.settings if own else None
        self._own = own
        self._can_go_on = can_go_on
        self._since: float | None = None
        self.workflow_over = False
        timeout = options.idle_timeout_seconds
        if timeout is None and settings:
            timeout = settings.compute_node_wait_for_new_jobs_seconds
        self._timeout = timeout or math.inf
        self._lingers = bool(settings and settings.compute_node_ignore_workflow_completion)
        self._store = store
        self._options = options
        self._host = host
        self._look_at = 0.0
        self._leave_at = math.inf
        self._work_expected_at = 0.0
        self._said: set[str] = set()
        self._last_looked_at = 0

    @property
    def next_check(self) -> float:
        """When `reason_to_leave` next has something to do."""
        return math.inf if self._since is None else min(self._look_at, self._leave_at)

    def reset(self) -> None:
        """Note that the runner is not idle."""
        self._since = None

    def expect_work(self, moment: float) -> None:
        """Count no idle time before `moment`, when the delay of a retry ends."""
        self._work_expected_at = max(self._work_expected_at, moment)

    def reason_to_leave(self, now: float) -> Reason | None:
        """Say why a runner that has no jobs should leave now, if it should."""
        if self.workflow_over and not self._lingers:
            return "workflow_over"
        if self._since is None:
            self._since = now
            self._look_at = max(self._look_at, now + _FIRST_LOOK_SECONDS)
            self._leave_at = max(now, self._work_expected_at) + self._timeout
        if now < self.next_check:
            return None
        self._look_at = now + _LOOK_SECONDS
        if self._own is None:
            self._look_at_next_workflow()
        elif self._look_at_own(self._own, now):
            return "workflow_over"
        if now < self._leave_at:
            return None
        log.info("Leaving after %s without work", format_time_limit(self._timeout))
        return "workflow_over" if self.workflow_over else "idle"

    def _look_at_own(self, own: WorkflowRun, now: float) -> bool:
        """Say what the runner's workflow waits for. Returns whether it is canceled or gone."""
        try:
            workflow = self._store.workflows.get(own.id)
            queues = self._store.workflows.queues(own.id)
        except NotFound:
            return True
        if workflow.origin != own.origin:
            return True
        self._name_misfits(queues)
        line = describe_wait(workflow, queues, self._host.offer, self._host.seconds_for_jobs())
        covered = (queue for queue in queues if covers(self._options.labels, queue.labels))
        awaits_jobs = self._options.persistent and any(queue.unfinished for queue in covered)
        if awaits_jobs or (self._can_go_on and self._can_go_on()):
            self._leave_at = now + self._timeout
        elif self._timeout < math.inf:
            line += f". This runner leaves after {format_time_limit(self._timeout)} without work"
        self._say(line)
        return workflow.is_canceled

    def _look_at_next_workflow(self) -> None:
        """Name the jobs of one workflow that are too large. One at a time keeps this cheap."""
        labels = ",".join(self._options.labels)
        self._say(
            f"Waiting for jobs with labels among {labels!r}" if labels else "Waiting for jobs"
        )
        if ids := self._store.workflows.ids():
            older = [each for each in ids if each < self._last_looked_at]
            self._last_looked_at = max(older or ids)
            try:
                self._name_misfits(self._store.workflows.queues(self._last_looked_at))
            except NotFound:
                return

    def _name_misfits(self, queues: list[Queue]) -> None:
        offer, seconds = self._host.offer, self._host.seconds_for_jobs()
        for key, line in describe_misfits(self._store, queues, offer, seconds, self._said):
            self._say(line, key, logging.WARNING)

    def _say(self, line: str, key: str | None = None, level: int = logging.INFO) -> None:
        if len(self._said) > _MOST_REMEMBERED:
            self._said.clear()
        if (key or line) not in self._said:
            self._said.add(key or line)
            log.log(level, "%s", line)
