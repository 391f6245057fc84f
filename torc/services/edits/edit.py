"""Previews or applies one edit of a workflow, with the rerun that follows it."""

import os
from collections.abc import Collection
from functools import cache, partial

from msgspec.structs import replace

from torc.autoscale.triggers import rearm_in
from torc.model.graph import Environment, JobGraph
from torc.services.caller import Caller
from torc.services.edits.comparison import Differences, revise
from torc.services.jobs.adding import indexes_by_id
from torc.services.reruns import resets
from torc.services.reruns.choice import Choice
from torc.services.reruns.links import Links
from torc.services.reruns.resets import Reset
from torc.services.reruns.run_folders import run_folder
from torc.services.workflows.workdirs import last_workdir
from torc.store import Store
from torc.store.layout.state_codes import JobStates, StateCode
from torc.util.garbage import no_collection

_GETS_VARIABLES = "it depends on a job that runs again, and gets the variables too"


class WorkflowEdit:
    """A spec and variables, compared with a workflow as it is now.

    Any step raises Raced if someone else has changed the workflow, and then changes nothing.
    """

    @no_collection()
    def __init__(
        self,
        store: Store,
        caller: Caller,
        workflow_id: int,
        spec: JobGraph | None,
        env: Environment,
        workdir: str | os.PathLike[str] | None,
        include_canceled: bool = False,
        job_ids: Collection[int] | None = None,
    ) -> None:
        """With `job_ids`, only those jobs and their dependents run again."""
        self._include_canceled, self._job_ids = include_canceled, job_ids
        self._store, self._caller, self._id = store, caller, workflow_id
        self._env, self._workdir = env, workdir or last_workdir(store, workflow_id, ())
        self._revision = revision = store.revise(workflow_id)
        self._folder = run_folder(revision.workflow.settings, caller, self._workdir)
        self._found = found = revise(store, revision, spec) if spec else Differences()
        self._links: Links | None = None
        """Of the edited workflow, if that differs."""
        if found.graph and revision.has_changes:
            self._links = Links.of_graph(found.graph, self._folder)

    @no_collection()
    def preview(self) -> Reset:
        """Say what `apply` would run.

        The stored graph serves for that, since a job whose dependencies change runs anyway.
        """
        choice = Choice(self._store, self._revision.workflow, self._states_after(), self._folder)
        if self._job_ids:
            indexes = indexes_by_id(self._store, self._id, set(self._job_ids))
            choice.add_named(map(indexes.__getitem__, self._job_ids))
        else:
            choice.add_by_status(resets.DID_NOT_SUCCEED, keep_cancels=not self._include_canceled)
            choice.add_changed()
        choice.add_waiting_and_downstream()
        needing = (choice.reasons.keys() - choice.spawns.outdated) | self._found.reasons.keys()
        missing = (self._links or choice.links).missing(needing - self._found.removed.keys())
        conditional = frozenset(choice.conditional & choice.reasons.keys())
        reset = Reset(self._id, choice.reasons, missing, left_canceled=choice.left_canceled)
        if self._env:
            reasons = choice.reasons | dict.fromkeys(conditional, _GETS_VARIABLES)
            return self._with_edit(reset._replace(reasons=reasons))
        return self._with_edit(reset._replace(conditional=conditional))

    def apply(self, *, force: bool) -> Reset:
        """Make the edit, whole or not at all, and then begin the new run."""
        store, revision, found, links = self._store, self._revision, self._found, self._links
        # A preview looks at all the files, so it is made only if it is needed.
        if self._env or (links and links.missing()):
            preview = self.preview()
            resets.refuse_missing(preview.missing_inputs, force)
            self._set_variables(preview.reasons if self._env else ())
        self._place_tagged()
        if found.reasons:
            self._clear_ephemeral()
            rearm_in(revision, found.actions, found.reasons.keys())
        revision.commit(found.reasons, despite_running=force)
        if found.spawns:
            found.spawns.remove()
        # A daemon may since have started a job that depends on a changed one.
        force = force or bool(found.reasons)
        if self._job_ids:
            begin = partial(resets.reset, job_ids=self._job_ids, start=True)
        else:
            begin = partial(resets.rerun, include_canceled=self._include_canceled)
        done = begin(store, self._caller, self._id, force=force, workdir=self._workdir)
        return self._with_edit(done)

    def _states_after(self) -> JobStates:
        """Return the states that the edit leaves to the stored jobs."""
        found, codes = self._found, list(self._revision.states.codes)
        for index in found.reasons.keys() - found.added.keys():
            codes[index] = StateCode.UNINITIALIZED
        for index in found.removed:
            codes[index] = StateCode.DELETED
        return JobStates("".join(codes))

    def _with_edit(self, reset: Reset) -> Reset:
        found = self._found
        merged = reset.reasons | found.reasons
        reasons = {index: merged[index] for index in sorted(merged.keys() - found.removed.keys())}
        return reset._replace(reasons=reasons, added=found.added, removed=found.removed)

    def _set_variables(self, indexes: Collection[int]) -> None:
        jobs = self._revision.jobs
        for index in indexes:
            job = jobs.written.get(index) or jobs.stored(index)
            own = tuple(sorted(dict(job.details.env + self._env).items()))
            jobs.written[index] = job._replace(details=replace(job.details, env=own))

    def _place_tagged(self) -> None:
        """On a cluster, a job with a new resource tag needs its placement now."""
        written = self._revision.jobs.written
        tagged = {
            at: job for at, job in written.items() if job.profile.tag and not job.profile.placement
        }
        if tagged:
            from torc.autoscale.scheduling import place_added_jobs

            profiles = {job.profile for job in tagged.values()}
            place = cache(place_added_jobs(self._store, self._id, profiles))
            written |= {at: job._replace(profile=place(job.profile)) for at, job in tagged.items()}

    def _clear_ephemeral(self) -> None:
        revision, links, table = self._revision, self._links, self._store.user_data
        if links and revision.workflow.first_claim_at is not None:
            ids = {row.position: row.id for row in revision.table(table)[0]}
            cleared = resets.ephemeral_to_clear(links, revision.states, self._found.reasons)
            values = {at: links.user_data.rows[at].value for at in cleared if at in ids}
            rows = {at: (ids[at], replace(value, data=None)) for at, value in values.items()}
            revision.set_rows(table, rows)
