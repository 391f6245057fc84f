"""Puts together the workflow, runners and threads of a new or an attached executor."""

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from msgspec.structs import replace

from torc.client.client import Client
from torc.client.executor.dispatcher import Dispatcher, Runners
from torc.client.executor.local_runner import LocalRunner
from torc.client.executor.value_files import ValueFiles
from torc.model.errors import InvalidInput
from torc.model.records import Workflow
from torc.model.workflow import WorkflowSettings
from torc.services.calls import workflow as calls
from torc.services.calls.workflow import Provision
from torc.services.checks import whole

if TYPE_CHECKING:
    from torc.schedulers.request import Site

_USUAL_OUTPUT_FOLDER = "torc_output"


def create(
    client: Client,
    provision: Provision,
    *,
    name: str,
    setup: Sequence[str],
    env: Mapping[str, object] | None,
    partition: str | None,
    walltime: str | None,
    idle_timeout_seconds: int,
) -> Dispatcher:
    """Check an executor's arguments, and create its workflow."""
    from torc.client.builder import WorkflowBuilder

    if provision.max_workers is not None:
        provision = replace(provision, max_workers=whole("max_workers", provision.max_workers, 1))
    settings: WorkflowSettings = WorkflowBuilder(name, env=env, setup=setup).settings
    idle_seconds = whole("idle_timeout_seconds", idle_timeout_seconds, 1)
    settings = replace(settings, compute_node_wait_for_new_jobs_seconds=idle_seconds)
    site = None
    if provision.runner not in (calls.LOCAL, calls.DAEMONS):
        from torc.services.calls.allocations import site_for_calls

        site = site_for_calls(
            client.caller, client.settings, provision, partition, walltime, idle_seconds
        )
    elif partition or walltime:
        raise InvalidInput("partition and walltime need a runner such as 'slurm' or 'lsf'")
    workflow = calls.create_for_calls(client.store, client.caller, settings, provision)
    return dispatcher_of(client, workflow, provision, site)


def reopen(client: Client, workflow_id: int) -> Dispatcher:
    """Prepare to follow the workflow of an earlier executor, and to add to it."""
    workflow, provision = calls.open_for_calls(client.store, workflow_id)
    return dispatcher_of(client, workflow, provision, None)


def dispatcher_of(
    client: Client, workflow: Workflow, provision: Provision, site: "Site | None"
) -> Dispatcher:
    """Give a workflow its runners, and a dispatcher that has yet to be started."""
    folder = workflow.settings.folder_path or client.caller.folder
    runners: Runners | None = None
    if provision.runner == calls.LOCAL:
        runners = LocalRunner(client, workflow.id, folder, provision.max_workers)
    elif provision.runner != calls.DAEMONS:
        from torc.services.calls.allocations import CallAllocations

        runners = CallAllocations(client.store, client.settings, workflow.id, site)
    output = os.path.normpath(client.settings.output_dir)
    if os.path.isabs(output) or output.startswith(os.pardir):  # Only files inside it can travel.
        output = _USUAL_OUTPUT_FOLDER
    values = f"{output.replace(os.sep, '/')}/values/wf{workflow.id}-{os.urandom(4).hex()}"
    return Dispatcher(client, workflow, ValueFiles(folder, values), runners)
