"""Finds the reruns that would not do what the user expects of them."""

from torc.model.errors import Conflict
from torc.model.records import Workflow
from torc.model.states import UNSUCCESSFUL, JobStatus
from torc.services.reruns.resets import Reset
from torc.store import Store


def refuse_held(workflow: Workflow) -> None:
    """Raise Conflict for a workflow that is held and has never run, since a rerun would start it.

    One that was reset, or imported with its results, has run.
    """
    has_run = workflow.first_claim_at is not None or workflow.run_id > 1
    has_results = workflow.total_jobs > workflow.unfinished_jobs + sum(
        workflow.counts[status] for status in (JobStatus.CANCELED, JobStatus.DISABLED)
    )
    if not (workflow.is_started or workflow.is_canceled or has_run or has_results):
        raise Conflict(
            f"workflow {workflow.id} is held and has not run yet, so there is nothing to run "
            f"again; start it with `torc run {workflow.id}` or `{workflow.start_command}`"
        )


def canceled_again(store: Store, reset: Reset) -> set[int]:
    """Find the jobs of a reset that a dependency would cancel at once, since it stays unsuccessful.

    The answer is the same before the reset and after it.
    """
    jobs, workflow_id = store.jobs, reset.workflow_id
    staying = set(jobs.states(workflow_id).indexes(UNSUCCESSFUL)) - reset.reasons.keys()
    if not (staying and reset.reasons):
        return set()
    profiles = jobs.profiles(workflow_id)
    following = {
        index
        for index, heading in jobs.headings(workflow_id, list(reset.reasons))
        if profiles[heading.profile].cancel_on_blocking_job_failure
    }
    return set(jobs.dependencies(workflow_id).with_downstream(staying, among=following)) - staying
