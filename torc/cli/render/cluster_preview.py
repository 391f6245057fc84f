"""`torc submit --dry-run`: the plan, and the exact commands and scripts."""

from collections import Counter
from collections.abc import Iterable

from torc.autoscale.allocations.tracker import job_name, submission_for
from torc.autoscale.planning.demand import Demand
from torc.autoscale.planning.planner import Planner
from torc.autoscale.planning.pools import Pools, describe_request
from torc.autoscale.planning.stages import startable
from torc.autoscale.planning.tags import Placer
from torc.autoscale.scaler import Scaler, free_units
from torc.autoscale.triggers import Triggers
from torc.cli import context
from torc.cli.creating import is_workflow_id, load
from torc.cli.render.output import say, show_json, show_list
from torc.model.graph import JobProfile
from torc.model.states import FINISHED, JobStatus
from torc.model.workflow import Action
from torc.schedulers.request import Site
from torc.server import find_endpoint
from torc.services.clusters import preview
from torc.services.clusters.preview import Intent
from torc.services.clusters.submission import check, place_graph
from torc.util.text import counted, printable


def show_plan(target: str, site: Site, skip_checks: bool) -> None:
    if is_workflow_id(target):
        show_intents(target, *_of_workflow(int(target), site))
    else:
        show_intents("ID", *_of_spec(target, site, skip_checks))


def show_action(workflow_id: int, site: Site, action: Action) -> None:
    store = context.store()
    schedulers = [row.value for row in store.schedulers.all(workflow_id)]
    planner = Planner(Pools(site, store.workflows.get(workflow_id).settings, schedulers))
    demand = Scaler(store, workflow_id).demand()
    show_intents(
        str(workflow_id), planner, list(preview.intents(planner, demand, "none", [(action, True)]))
    )


def show_intents(workflow_id: str, planner: Planner, intents: list[Intent]) -> None:
    site, workflow = planner.pools.site, planner.pools.workflow
    endpoint = find_endpoint(context.settings())
    rows = []
    for request, copies, when in intents:
        name = job_name(workflow_id, request, "")
        submission = submission_for(site, endpoint, workflow_id, workflow, request, name)
        rows.append(
            {
                "pool": request.pool,
                "count": copies,
                "when": when,
                "size": describe_request(request),
                "command": submission.command,
                "script": submission.script,
                "shell": submission.as_shell(),
            }
        )
    total = sum(intent.copies for intent in intents if intent.when == "now")
    match context.output_format():
        case "json":
            show_json({"scheduler": site.kind, "allocation_count": total, "allocations": rows})
        case "csv":
            show_list(rows, ["pool", "count", "when", "size"])
        case _:
            say(f"# Would submit {counted(total, 'allocation')} to {site.kind} now")
            for row in rows:
                heading = f"{row['count']} x {row['pool']}, {row['when']}: {row['size']}"
                say(f"\n# {printable(heading)}\n{row['shell']}")


def _of_spec(source: str, site: Site, skip_checks: bool) -> tuple[Planner, list[Intent]]:
    graph = load(source, skip_checks=skip_checks).graph
    planner, _ = place_graph(graph, site)
    roots = [not needs for needs in graph.jobs.dependencies]
    demand = _demand(zip(graph.jobs.profiles, roots, strict=True))
    actions = [
        (one, _is_due_at_start(one, roots)) for one in preview.node_actions(graph.actions, planner)
    ]
    scope = preview.scope_for(graph.actions, planner)
    return planner, list(preview.intents(planner, demand, scope, actions))


def _of_workflow(workflow_id: int, site: Site) -> tuple[Planner, list[Intent]]:
    store = context.store()
    workflow, scaler = store.workflows.get(workflow_id), Scaler(store, workflow_id)
    ledger = scaler.allocations.ledger
    schedulers = [row.value for row in store.schedulers.all(workflow_id)]
    states, graph = store.jobs.states(workflow_id), store.jobs.dependencies(workflow_id)
    ready = startable(states, graph)
    placer = Placer(site, has_schedulers=bool(schedulers), ledger=ledger)
    changes = placer.has_work and placer.learn(store.jobs.profiles(workflow_id).values())
    jobs = store.jobs.read(workflow_id, states.indexes(set(JobStatus) - FINISHED))
    demand = _demand(
        (placer.place(job.profile) if changes else job.profile, ready[job.index]) for job in jobs
    )
    demand.free_units = free_units(store)
    planner = Planner(
        Pools(site, workflow.settings, schedulers, placer.placements | ledger.placements)
    )
    triggers = Triggers(store, workflow_id)
    due = [action for _, action in triggers.due("schedule_nodes")]
    pending = preview.node_actions([action for _, action in triggers.pending()], planner)
    actions = [
        (one, one in due if workflow.is_started else _is_due_at_start(one, ready))
        for one in pending
    ]
    scope = preview.scope_for(pending, planner)
    check(planner, placer, list(demand.unfinished), scope)
    supply = scaler.supply(workflow, store.jobs.running(workflow_id)) if ledger.site else []
    return planner, list(preview.intents(planner, demand, scope, actions, supply))


def _demand(jobs: Iterable[tuple[JobProfile, bool]]) -> Demand:
    """Each job comes with whether it is ready."""
    demand = Demand()
    for (profile, is_ready), count in Counter(jobs).items():
        if not profile.labels:
            (demand.ready if is_ready else demand.later)[profile.shape] += count
    return demand


def _is_due_at_start(action: Action, ready: list[bool]) -> bool:
    if action.trigger_type == "on_jobs_ready":
        return all(ready[index] for index in action.jobs)
    return action.trigger_type == "on_workflow_start"
