"""Chooses the jobs that a reset takes, each with its reason."""

from collections.abc import Collection, Iterable
from functools import cached_property

from torc.model.attempts import Outcome
from torc.model.errors import Conflict
from torc.model.records import Workflow
from torc.model.states import JobStatus
from torc.services.reruns.cutoffs import plan_cutoffs
from torc.services.reruns.links import Links
from torc.services.reruns.present import Present
from torc.services.reruns.run_folders import RunFolder
from torc.services.reruns.spawns import Spawns
from torc.services.reruns.staleness import Staleness
from torc.store import Store
from torc.store.jobs.barriers import Dependencies
from torc.store.jobs.cutoffs import Cutoff
from torc.store.layout.state_codes import JobStates, StateCode

DOWNSTREAM = "it depends on a job that runs again"
_CONDITIONAL = "only if a job before it makes other outputs"
_SPAWNED_ANEW = "it is removed, since the job that spawned it runs again"
_UNINITIALIZED = "it is uninitialized"

_LEFT_ALONE = StateCode.UNINITIALIZED + StateCode.BLOCKED + StateCode.DISABLED + StateCode.DELETED
_HAS_RUN = StateCode.COMPLETED + StateCode.FAILED + StateCode.TERMINATED + StateCode.PENDING_FAILED
_DUE = (StateCode.READY, StateCode.DELAYED)
_CANCELED = (StateCode.CANCELED, StateCode.STOPPING)
_KEPT_WAITING = StateCode.BLOCKED + StateCode.CANCELED


class Choice:
    """The jobs that are to run again. It only reads the broker."""

    def __init__(
        self, store: Store, workflow: Workflow, states: JobStates, folder: RunFolder
    ) -> None:
        if driver := workflow.settings.driver:
            raise Conflict(
                f"the tasks of workflow {workflow.id} run only under `{driver}`; "
                "give that command again, and it runs those that are out of date"
            )
        self._store, self._workflow, self.states = store, workflow, states
        self.links = Links.of_workflow(store, workflow.id, folder)
        self.spawns = Spawns(store, workflow.id)
        self.reasons: dict[int, str] = {}
        self.staleness: Staleness | None = None
        """Set once results have been judged."""
        self.cutoffs: list[Cutoff] = []
        self._changed: set[int] = set()
        self._spared_so_far: set[int] = set()
        """Jobs that an unfinished rerun might have left completed, and that are still current."""
        self._named: set[int] = set()

    @property
    def conditional(self) -> set[int]:
        """The jobs that stay completed if the jobs before them make the same outputs."""
        return {job for cutoff in self.cutoffs for job in cutoff.jobs}

    @property
    def left_canceled(self) -> int:
        """How many jobs stay canceled because someone canceled them on purpose."""
        return len(self._on_purpose - self.reasons.keys())

    def add_by_status(self, statuses: Collection[JobStatus], *, keep_cancels: bool = False) -> None:
        """Choose the jobs that have these statuses, less those canceled on purpose if asked."""
        states = self.states
        for status in statuses:
            self.reasons |= dict.fromkeys(states.indexes([status]), f"it is {status}")
        if JobStatus.BLOCKED in statuses:
            self._named.update(self.reasons)
        if JobStatus.CANCELED in statuses:
            self.reasons |= dict.fromkeys(states.with_codes(StateCode.STOPPING), "it is canceled")
            if JobStatus.FAILED not in statuses and not self._workflow.is_canceled:
                self._drop_canceled_by_failure()
            for job in self._staying_canceled() if keep_cancels else ():
                self.reasons.pop(job, None)

    def add_named(self, jobs: Iterable[int]) -> None:
        """Choose jobs that the user has named."""
        named = dict.fromkeys(jobs, "it was chosen")
        self._named.update(named)
        self.reasons |= named

    def add_changed(self) -> None:
        """Choose the jobs whose results are out of date."""
        codes = self.states.codes
        waiting = self._store.cutoffs.jobs(self._workflow.id)
        waiting = {job for job in waiting if job < len(codes) and codes[job] in _KEPT_WAITING}
        self.staleness = Staleness(
            self._store,
            self._workflow,
            self.links,
            lambda job: job < len(codes) and (codes[job] == StateCode.COMPLETED or self._runs(job)),
        )
        # An orchestrator that was interrupted has spawned jobs already, which may be out of date.
        unfinished = waiting.union(job for job in self.spawns.asked if codes[job : job + 1] in _DUE)
        stale = self.staleness.reasons(
            lambda job: job < len(codes) and (codes[job] in _HAS_RUN or job in unfinished)
        )
        self._changed = set(stale)
        self._spared_so_far = waiting - self._changed - self._named
        self.reasons |= {job: why for job, why in stale.items() if job not in waiting}

    def add_waiting_and_downstream(self) -> None:
        """Choose the uninitialized jobs, and all that depends on a chosen one."""
        reasons, states = self.reasons, self.states
        reasons |= dict.fromkeys(states.indexes([JobStatus.UNINITIALIZED]), _UNINITIALIZED)
        while 0 < len(reasons) < self._workflow.total_jobs and self._add_downstream():
            pass
        if reasons and self.spawns.lineages_of:
            self._outdate_spawns()
        if self.staleness:
            self._plan_cutoffs(self.staleness.present)

    @cached_property
    def _graph(self) -> Dependencies:
        return self._store.jobs.dependencies(self._workflow.id)

    @cached_property
    def _on_purpose(self) -> set[int]:
        jobs, codes = self._store.jobs.canceled_on_purpose(self._workflow.id), self.states.codes
        return {job for job in jobs if job < len(codes) and codes[job] in _CANCELED}

    def _staying_canceled(self, unless_chosen: bool = False) -> set[int]:
        """The jobs that were canceled on purpose, and those that this has canceled in turn."""
        roots = self._on_purpose - self.reasons.keys() if unless_chosen else self._on_purpose
        if not roots:
            return set()
        jobs = self._store.jobs.canceled_with(self._workflow.id, self._graph, roots)
        return {job for job in jobs if self.states.codes[job : job + 1] in _CANCELED}

    def _runs(self, job: int) -> bool:
        return job in self.reasons or self.states.is_unfinished(job)

    def _drop_canceled_by_failure(self) -> None:
        """What a failure canceled would only be canceled again."""
        if failed := list(self.states.indexes([JobStatus.FAILED])):
            for job in self._graph.with_downstream(failed):
                if self.states[job] is JobStatus.CANCELED:
                    del self.reasons[job]

    def _add_downstream(self) -> bool:
        """Returns whether that has brought in jobs whose own dependents are yet to be added."""
        spared, codes = self._store.jobs.canceled_while_held(self._workflow.id), self.states.codes
        spared |= self._staying_canceled(unless_chosen=True)
        for job in self._graph.with_downstream(self.reasons):
            if codes[job] not in _LEFT_ALONE and job not in spared:
                self.reasons.setdefault(job, DOWNSTREAM)
        chosen = len(self.reasons)
        for path, writers in self.links.writers_at.items():
            if writers[1:] and any(job in self.reasons for job in self.links.editors_of(path)):
                for job in (job for job in writers if codes[job] not in _LEFT_ALONE):
                    if job not in spared and self.reasons.get(job, DOWNSTREAM) == DOWNSTREAM:
                        self.reasons[job] = "a job that changes its output in place runs again"
        return len(self.reasons) > chosen

    def _outdate_spawns(self) -> None:
        """An orchestrator that was only interrupted keeps its jobs, and goes on where it was."""
        chosen = sorted(job for job in self.spawns.lineages_of if job in self.reasons)
        self.spawns.outdate(
            job
            for job, last in self._store.results.last(self._workflow.id, chosen).items()
            if last.outcome == Outcome.COMPLETED
            or job in self._changed
            or any(map(self._runs, self._graph.upstream(job)))
            or self.reasons[job] == _UNINITIALIZED
        )
        self.reasons |= dict.fromkeys(self.spawns.outdated, _SPAWNED_ANEW)

    def _plan_cutoffs(self, present: Present) -> None:
        codes, data = self.states.codes, self.links.user_data
        candidates = self._spared_so_far.union(
            job
            for job, reason in self.reasons.items()
            if reason == DOWNSTREAM and codes[job] == StateCode.COMPLETED
        )
        # A reset removes what these jobs made.
        candidates.difference_update(
            self.spawns.lineages_of,
            self.spawns.outdated,
            *(jobs for at, jobs in data.writers.items() if data.rows[at].value.is_ephemeral),
        )
        if candidates := set(filter(self._runs, candidates)):
            self.cutoffs = plan_cutoffs(
                candidates,
                self._runs,
                self._graph,
                self.links,
                present,
                knows_explicit=self._workflow.settings.folder is not None,
            )
            self.reasons |= dict.fromkeys(self.conditional & self.reasons.keys(), _CONDITIONAL)
