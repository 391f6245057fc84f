"""`torc recover`."""

from torc.cli import cluster_options as shared
from torc.cli import context
from torc.cli.options import DryRun, NoPrompts, WorkflowId, confirm
from torc.cli.render.output import note, show_list
from torc.model.errors import Conflict, TorcError
from torc.util.text import counted


def command(
    workflow_id: WorkflowId,
    memory_multiplier: shared.MemoryMultiplier = 1.5,
    runtime_multiplier: shared.RuntimeMultiplier = 1.5,
    retry_unknown: shared.RetryUnknown = False,
    recovery_hook: shared.RecoveryHook = None,
    partition: shared.Partition = None,
    walltime: shared.Walltime = None,
    output_dir: shared.OutputDir = None,
    dry_run: DryRun = False,
    no_prompts: NoPrompts = False,
) -> None:
    """Rerun the jobs that ran out of memory or time, with more of it.

    A workflow that was on a cluster is submitted again.

    Example:
        torc recover 7 --memory-multiplier 2 --dry-run
    """
    from torc.autoscale import scheduling
    from torc.autoscale.allocations.tracker import Allocations
    from torc.cli import cluster_run
    from torc.services.clusters import recovery, submission

    store = context.store()
    site = cluster_run.site_of(
        workflow_id, output_dir=output_dir, partition=partition, walltime=walltime
    )
    if store.workflows.get(workflow_id).is_canceled:
        raise Conflict(f"workflow {workflow_id} is canceled; `torc rerun {workflow_id}` resumes it")
    allocations = Allocations(store, workflow_id)
    is_on_cluster = allocations.ledger.site is not None
    if is_on_cluster and not dry_run:
        scheduling.require_scheduler(site)
        scheduling.attach(store, context.settings(), workflow_id, site)
        allocations.refresh(must_ask=True)
    policy = recovery.Policy(
        cluster_run.rerun, memory_multiplier, runtime_multiplier, retry_unknown, recovery_hook
    )
    remedies = recovery.remedies_for(store, workflow_id, policy)
    rows = (
        {"id": one.job.id, "name": one.job.name, "cause": one.cause, "change": one.change}
        for one in remedies
    )
    show_list(rows, ["id", "name", "cause", "change"], empty="No job has failed.")
    curable = sum(remedy.profile is not None for remedy in remedies)
    if dry_run:
        return
    if remedies and not curable:
        raise TorcError("none of the failed jobs can be recovered")
    if curable:
        confirm(f"Run {counted(curable, 'job')} again?", no_prompts)
        recovery.recover(store, workflow_id, remedies, policy)
    # With no failed job, there may still be some that a vanished allocation left behind.
    is_stalled = not (allocations.ledger.live or store.workflows.get(workflow_id).is_complete)
    if is_on_cluster and (curable or is_stalled):
        scheduling.spend_actions(store, workflow_id)
        submitted = submission.launch(store, workflow_id, "all")
        note(f"Submitted {counted(len(submitted), 'allocation')}.")
    elif curable:
        note(f"`torc run {workflow_id}` runs them.")
