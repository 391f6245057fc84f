"""Defines the command `torc recover`."""

from torc.cli import cluster_options as shared
from torc.cli import context
from torc.cli.options import DryRun, NoPrompts, WorkflowId, confirm
from torc.cli.render.output import note, show_list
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
    from torc.cli.cluster_run import site_of
    from torc.services.clusters.recovery import Policy, Remedy, recover

    def review(remedies: list[Remedy]) -> None:
        rows = (
            {"id": one.job.id, "name": one.job.name, "cause": one.cause, "change": one.change}
            for one in remedies
        )
        show_list(rows, ["id", "name", "cause", "change"], empty="No job has failed.")
        if not dry_run and (curable := sum(one.profile is not None for one in remedies)):
            confirm(f"Run {counted(curable, 'job')} again?", no_prompts)

    site = site_of(workflow_id, output_dir=output_dir, partition=partition, walltime=walltime)
    policy = Policy(memory_multiplier, runtime_multiplier, retry_unknown, recovery_hook)
    store, caller, settings = context.store(), context.caller(), context.settings()
    done = recover(
        store, caller, settings, workflow_id, site, policy, dry_run=dry_run, review=review
    )
    if done.allocations is not None:
        note(f"Submitted {counted(len(done.allocations), 'allocation')}.")
    elif done.rerun:
        note(f"`torc run {workflow_id}` runs them.")
