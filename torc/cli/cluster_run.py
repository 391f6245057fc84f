"""Takes a workflow to a cluster and prints the outcome, for the commands that do so."""

from typing import Any

from torc.cli import context
from torc.cli.render.cluster_progress import finish, reporter
from torc.cli.render.output import show_record
from torc.cli.signals import interrupt_on_signals
from torc.client.environment import local_caller
from torc.model.graph import JobGraph
from torc.schedulers.request import Site
from torc.services.checks import is_id
from torc.services.clusters import sites, watching
from torc.services.clusters.submission import Submitted
from torc.util.text import counted


def site_of(target: int | str | None, scheduler: str | None = None, **choices: Any) -> Site:
    """Return the site for a workflow's id, a SPEC|ID argument or nothing, with these flags."""
    is_stored = target is not None and is_id(str(target))
    stored = sites.stored_site(context.store(), int(str(target))) if is_stored else None
    return sites.choose_site(
        local_caller(), context.settings(), stored, scheduler=scheduler, **choices
    )


def show_submitted(submitted: Submitted) -> None:
    """Print how many allocations were asked for, or why none was."""
    workflow_id, new = submitted.workflow_id, submitted.allocations
    text = f"Workflow {workflow_id}: submitted {counted(len(new), 'allocation')}"
    advice = f"`torc watch {workflow_id}` follows it."
    if submitted.live and not new:
        text += f", as it has {submitted.live} already"
    elif not new:
        is_limited = submitted.waits_for_limit
        text += ", as its jobs wait for a limit" if is_limited else ", as no unlabeled job is ready"
        advice = f"`torc watch {workflow_id} --auto-schedule` asks when that changes."
    record = {
        "workflow_id": workflow_id,
        "status": "success",
        "allocation_ids": [allocation.id for allocation in new],
    }
    show_record(record, f"{text}\n{advice}")


def run_on_cluster(source: int | JobGraph, scheduler: str, *, share: bool, **choices: Any) -> None:
    """Run a workflow to its end. Its allocations do not outlive this command."""
    site = site_of(source if isinstance(source, int) else None, scheduler, **choices)
    interrupt_on_signals()
    store, caller, settings = context.store(), context.caller(), context.settings()
    finish(watching.run_on_cluster(store, caller, settings, source, site, reporter(), share=share))
