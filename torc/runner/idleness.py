"""What a runner with nothing to run says, and when it leaves."""

import logging
import math

from torc.model.errors import NotFound
from torc.model.labels import covers
from torc.model.records import Queue
from torc.model.units import format_time_limit
from torc.model.workflow import WorkflowSettings
from torc.runner.host.survey import Host
from torc.runner.idle_messages import describe_misfits, describe_wait
from torc.runner.options import Reason, RunnerOptions
from torc.store import Store

log = logging.getLogger(__name__)

_FIRST_LOOK_SECONDS = 0.5
_LOOK_SECONDS = 10
_MOST_REMEMBERED = 1000


class Idleness:
    def __init__(
        self, store: Store, options: RunnerOptions, host: Host, settings: WorkflowSettings | None
    ) -> None:
        """`settings` are those of the runner's own workflow. A daemon has none."""
        self.since: float | None = None
        """The loop clears this whenever the runner has something to do."""
        self.workflow_over = False
        self.outage_timeout = (
            settings.compute_node_wait_for_healthy_database_minutes * 60 if settings else math.inf
        )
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
        return math.inf if self.since is None else min(self._look_at, self._leave_at)

    def expect_work(self, moment: float) -> None:
        """A retry's delay is not idleness."""
        self._work_expected_at = max(self._work_expected_at, moment)

    def reason_to_leave(self, now: float) -> Reason | None:
        if self.workflow_over and not self._lingers:
            return "workflow_over"
        if self.since is None:
            self.since = now
            self._look_at = max(self._look_at, now + _FIRST_LOOK_SECONDS)
            self._leave_at = max(now, self._work_expected_at) + self._timeout
        if now < self.next_check:
            return None
        self._look_at = now + _LOOK_SECONDS
        if (workflow_id := self._options.workflow_id) is None:
            self._look_around()
        elif self._look_at_own(workflow_id, now):
            return "workflow_over"
        if now < self._leave_at:
            return None
        log.info("Leaving after %s without work", format_time_limit(self._timeout))
        return "workflow_over" if self.workflow_over else "idle"

    def _look_at_own(self, workflow_id: int, now: float) -> bool:
        """Whether it is canceled or deleted."""
        try:
            workflow = self._store.workflows.get(workflow_id)
            queues = self._store.workflows.queues(workflow_id)
        except NotFound:
            return True
        self._name_misfits(queues)
        line = describe_wait(workflow, queues, self._host.offer, self._host.seconds_for_jobs())
        covered = (queue for queue in queues if covers(self._options.labels, queue.labels))
        if self._options.persistent and any(queue.unfinished for queue in covered):
            self._leave_at = now + self._timeout
        elif self._timeout < math.inf:
            line += f". This runner leaves after {format_time_limit(self._timeout)} without work"
        self._say(line)
        return workflow.is_canceled

    def _look_around(self) -> None:
        """A daemon looks at one workflow each time, so that many cost no more than one."""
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
