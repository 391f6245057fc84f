"""Explains what a workflow waits for and when it will end, at a cost that jobs do not raise."""

from collections.abc import Iterator
from functools import cached_property
from itertools import islice

from torc.model.labels import Labels, covers
from torc.model.records import Queue
from torc.model.states import UNSUCCESSFUL, JobStatus
from torc.services.explain.facts import Facts
from torc.services.explain.held import why_held
from torc.services.explain.jobs import explain_job
from torc.services.explain.labels import LABEL_KINDS
from torc.services.explain.ready import why_ready
from torc.services.explain.reason import Reason, jobs_are, name_labels
from torc.util.text import counted

_MOST_EXPLAINED = 10
_OF_LOST_RUNNERS = ("runner_lost", "files_left_behind")


class Situation(Facts):
    """Explains one workflow from its facts."""

    def leading_reason(self) -> Reason:
        """Return the most urgent of its reasons."""
        return next(self.reasons())

    def reasons(self) -> Iterator[Reason]:
        """Yield what it waits for, one reason at least, with what needs a person first."""
        workflow = self.workflow
        subject = f"Workflow {workflow.id} "
        if workflow.is_changing:
            yield Reason("changing", "is being started, reset or canceled").after(subject)
        elif workflow.is_complete:
            yield self._ended().after(subject)
        elif not workflow.is_started:
            yield why_held(self).after(subject)
        else:
            waits = self._waits()
            yield next(waits, None) or Reason("changing", "is moving on").after(subject)
            yield from waits

    def seconds_left(self) -> float | None:
        """Estimate its time left, by the recent pace of its jobs or else by their runtimes."""
        workflow = self.workflow
        running = workflow.counts[JobStatus.RUNNING]
        if not running or workflow.is_complete or workflow.first_claim_at is None:
            return None
        if self.without_runner or workflow.counts[JobStatus.PENDING_FAILED]:
            return None
        if pace := self.store.events.pace(workflow.id, workflow.first_claim_at):
            work = workflow.unfinished_jobs * (pace.until - pace.since) / pace.ended
            left = work - self.since(pace.until)
        elif all(queue.shape.runtime_seconds for queue in self.queues):
            work = sum(queue.unfinished * queue.shape.runtime_seconds for queue in self.queues)
            left = work / running - self.since(workflow.first_claim_at)
        else:
            return None
        return left if left > 0 else None

    def explain_queues(self, queues: list[Queue]) -> Reason | None:
        """Say why the ready jobs of similar queues wait. None if they have just been claimed."""
        index = self.store.jobs.first_ready(queues[0])
        for job in self.store.jobs.read(self.workflow.id, [] if index is None else [index]):
            count = sum(queue.ready for queue in queues)
            reason, labels = why_ready(self, job), job.profile.labels
            has = (
                f" with {name_labels(labels)}" if labels and reason.kind not in LABEL_KINDS else ""
            )
            return reason.after(f"{jobs_are(count, has)} ready, but ", job.id)
        return None

    def _ended(self) -> Reason:
        counts, rerun = self.workflow.counts, f"`{self.workflow.rerun_command}`"
        if self.workflow.is_canceled:
            return Reason("canceled", "was canceled", f"Run what is left with {rerun}.")
        if self.workflow.is_halted:
            text = f"{self.workflow.halt_cause}, with {counted(counts[JobStatus.CANCELED], 'job')}"
            advice = f"See `torc failures {self.workflow.id}`, then resume with {rerun}."
            return Reason("max_failures", f"{text} canceled", advice)
        if bad := [f"{n:,} {each}" for each, n in counts.items() if n and each in UNSUCCESSFUL]:
            advice = f"See `torc failures {self.workflow.id}`, then {rerun}."
            return Reason("failed", f"has ended, with {', '.join(bad)}", advice)
        return Reason("completed", "is complete")

    def _waits(self) -> Iterator[Reason]:
        counts = self.workflow.counts
        yield from self._explain_groups(self.alike(self.without_runner))
        yield from self._first_in(JobStatus.PENDING_FAILED)
        yield from self._on_lost_runners()
        held_up = self._with_files_held_up()
        yield from held_up
        without_runner = set(self.without_runner)
        others = [queue for queue in self.queues if queue.ready and queue not in without_runner]
        yield from self._explain_groups(self.alike(others, by_shape=False))
        if running := counts[JobStatus.RUNNING]:
            text = f"{jobs_are(running)} running"
            if blocked := counts[JobStatus.BLOCKED]:
                text += f", and {jobs_are(blocked)} blocked"
            if self.workflow.is_halted:
                text += f". The workflow has {self.workflow.halt_cause}, so only jobs that are "
                text += "meant to run after failures will start"
            yield Reason("running", f"{text}.", is_stuck=self._are_all_stuck(held_up, running))
        elif not counts[JobStatus.READY] + counts[JobStatus.PENDING_FAILED]:
            yield from self._first_in(JobStatus.BLOCKED)
        yield from self._first_in(JobStatus.UNINITIALIZED)

    def alike(self, queues: list[Queue], by_shape: bool = True) -> list[list[Queue]]:
        """Group the queues that wait for the same reason, the most urgent first."""
        offered = {runner.offer.labels for runner in self.runners}
        is_covered: dict[Labels, bool] = {}
        groups: dict[object, list[Queue]] = {}
        for queue in sorted(queues, key=lambda each: (-(each.top_priority or 0), -each.ready)):
            labels = queue.labels
            if labels not in is_covered:
                is_covered[labels] = any(covers(own, labels) for own in offered)
            detail = queue.shape if by_shape and is_covered[labels] else queue.shape.limits
            groups.setdefault((labels, detail), []).append(queue)
        return list(groups.values())

    def _explain_groups(self, groups: list[list[Queue]]) -> Iterator[Reason]:
        yield from filter(None, map(self.explain_queues, groups[:_MOST_EXPLAINED]))
        if rest := sum(queue.ready for group in groups[_MOST_EXPLAINED:] for queue in group):
            text = f"Of other kinds, {jobs_are(rest)} ready too."
            yield Reason("more", text, "`torc top` lists every label set.")

    def _first_in(self, status: JobStatus) -> Iterator[Reason]:
        if self.workflow.counts[status]:
            first = islice(self.states.indexes([status]), 1)
            for job in self.store.jobs.read(self.workflow.id, first):
                yield explain_job(self, job)

    def _on_lost_runners(self) -> Iterator[Reason]:
        heard = [runner for runner in self.runners if not runner.is_silent]
        if self.workflow.counts[JobStatus.RUNNING] > sum(runner.in_use.jobs for runner in heard):
            heard_ids = {runner.id for runner in heard}
            jobs = self.store.jobs.running(self.workflow.id)
            examples = {job.runner_id: job for job in jobs if job.runner_id not in heard_ids}
            reasons = (explain_job(self, job) for job in islice(examples.values(), _MOST_EXPLAINED))
            yield from (reason for reason in reasons if reason.kind in _OF_LOST_RUNNERS)

    def _with_files_held_up(self) -> list[Reason]:
        """One reason of each kind, among the running jobs whose files have met an obstacle."""
        jobs = self.store.jobs.read(self.workflow.id, self._held_up[:_MOST_EXPLAINED])
        reasons = {reason.kind: reason for reason in (explain_job(self, job) for job in jobs)}
        return [reason for kind, reason in reasons.items() if kind.startswith("files_")]

    @cached_property
    def _held_up(self) -> list[int]:
        if not self.workflow.counts[JobStatus.RUNNING]:
            return []
        return self.store.transfers.held_up(self.workflow.id, [each.id for each in self.runners])

    def _are_all_stuck(self, held_up: list[Reason], running: int) -> bool:
        is_stuck = bool(held_up) and all(reason.is_stuck for reason in held_up)
        return is_stuck and len(self._held_up) >= running
