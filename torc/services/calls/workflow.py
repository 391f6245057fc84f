"""Creates the workflow of an executor, and adds to it what its calls' options need."""

from collections.abc import Mapping

from msgspec.structs import replace

from torc.model.context import RunFlags
from torc.model.errors import InvalidInput
from torc.model.graph import JobGraph, JobProfile
from torc.model.records import Workflow
from torc.model.resources import DEFAULT_REQUIREMENT
from torc.model.value import Value
from torc.model.workflow import WorkflowSettings
from torc.services.caller import Caller
from torc.services.workflows.creation import create_workflow
from torc.services.workflows.lifecycle import get_workflow
from torc.store import Store
from torc.store.connection.endpoints import child_environment
from torc.store.layout.rows import digest, encode
from torc.store.workflows.changes import check_limits

LOCAL, DAEMONS = "local", "daemons"

_DOCUMENT = "executor"


class Provision(Value, frozen=True):
    """Where an executor gets runners for its calls that have no labels."""

    runner: str = LOCAL
    """LOCAL, DAEMONS or the name of a scheduler."""
    max_workers: int | None = None


def create_for_calls(
    store: Store,
    caller: Caller,
    settings: WorkflowSettings,
    provision: Provision,
    run_flags: RunFlags | None = None,
) -> Workflow:
    """Create a workflow without jobs, whose runners stay when it has none left."""
    graph = JobGraph(replace(settings, compute_node_ignore_workflow_completion=True))
    is_shared = provision.runner == DAEMONS
    workflow_id = create_workflow(store, caller, graph, share=is_shared, run_flags=run_flags)
    store.documents.swap(workflow_id, _DOCUMENT, None, provision)
    return store.workflows.get(workflow_id)


def open_for_calls(store: Store, workflow_id: int) -> tuple[Workflow, Provision]:
    """Read the workflow of an earlier executor."""
    workflow = get_workflow(store, workflow_id)
    provision = store.documents.get(workflow.id, _DOCUMENT, Provision)
    profiles = () if provision else store.jobs.profiles(workflow.id).values()
    is_imported = any(each.function and each.function.python.values for each in profiles)
    if not (provision or is_imported):
        raise InvalidInput(f"workflow {workflow.id} was not made by an Executor")
    expect_calls(store, workflow.id, True)
    return workflow, provision or Provision()


def expect_calls(store: Store, workflow_id: int, may_come: bool) -> None:
    """Say whether runners that start from now on are to stay when the workflow has no job left."""
    store.workflows.update(
        workflow_id, lambda old: replace(old, compute_node_ignore_workflow_completion=may_come)
    )


def adopt_profile(store: Store, workflow_id: int, sample: JobGraph) -> JobProfile:
    """Return the profile of a graph's one job, after giving a workflow all that it refers to."""
    [profile] = sample.jobs.profiles
    check_limits(store.broker, [profile])
    if (needs := profile.requirement) != DEFAULT_REQUIREMENT:
        needs = replace(needs, name=f"needs_{digest(encode(needs))[:6]}")
        if all(row.value.name != needs.name for row in store.requirements.all(workflow_id)):
            store.requirements.add(workflow_id, [needs])
    for handler in sample.failure_handlers:
        if all(row.value.name != handler.name for row in store.failure_handlers.all(workflow_id)):
            store.failure_handlers.add(workflow_id, [handler])
    return replace(profile, requirement=needs)


def has_unlabeled_work(store: Store, workflow_id: int) -> bool:
    """Whether a workflow has unfinished jobs without labels."""
    return any(each.unfinished and not each.labels for each in store.workflows.queues(workflow_id))


def has_own_runner(store: Store, workflow_id: int) -> bool:
    """Whether a runner that was started for a workflow is serving it."""
    return any(
        runner.offer.workflow_id and not runner.is_draining
        for runner in store.runners.active(workflow_id)
    )


def runner_environment(store: Store, inherited: Mapping[str, str]) -> dict[str, str]:
    """Return an environment in which a new process finds the same broker and namespace."""
    return child_environment(store.endpoint, inherited) | {"TORC_NAMESPACE": store.namespace}


def obstacle(store: Store, workflow_id: int) -> str | None:
    """Say why a workflow cannot go on without somebody's help, if that is so."""
    from torc.services.explain import Situation

    workflow = store.workflows.get(workflow_id)
    reason = None if workflow.is_complete else Situation(store, workflow).leading_reason()
    return reason.text if reason and reason.is_stuck else None
