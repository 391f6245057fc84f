"""Each action fires once, at its moment, however many runners there are."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.runner.jobs import are_gone, wait_for
from tests.support import wait_until
from torc.autoscale.triggers import Triggers, rearm
from torc.services.jobs.adding import add_jobs
from torc.spec.job_spec import NewJob

STORY = "torc_output/story"


def action(trigger, *commands, **more):
    told = list(commands) or [f"sleep 0.1; echo {trigger} >> story"]
    return {"trigger_type": trigger, "action_type": "run_commands", "commands": told} | more


def telling(site, *more):
    jobs = [f"echo first >> {STORY}", {"command": f"echo second >> {STORY}", "depends_on": ["j0"]}]
    actions = [
        action("on_workflow_complete"),
        action("on_jobs_ready", jobs=["j1"]),
        action("on_jobs_complete", jobs=["j0"]),
        action("on_workflow_start"),
    ]
    return site.create(jobs, actions=[*actions, *more])


IN_ORDER = [
    "on_workflow_start",
    "first",
    "on_jobs_complete",
    "on_jobs_ready",
    "second",
    "on_workflow_complete",
]


def test_every_trigger_fires_in_its_place(site):
    site.run(telling(site, action("on_worker_complete"), action("on_worker_start")))
    assert site.lines(STORY) == [
        IN_ORDER[0],
        "on_worker_start",
        *IN_ORDER[1:],
        "on_worker_complete",
    ]


def test_many_runners_fire_each_once_but_a_persistent_one_each(site):
    workflow = telling(site, action("on_worker_start", "echo >> workers", persistent=True))
    for runner in [site.start(workflow) for _ in range(4)]:
        runner.result(60)
    story = site.lines(STORY)
    assert sorted(story) == sorted(IN_ORDER)
    assert (story[0], story[-1]) == ("on_workflow_start", "on_workflow_complete")
    assert len(site.lines("torc_output/workers")) == 4


def test_a_runner_that_is_leaving_does_not_hold_back_the_workflows_last_action(site):
    def until(name):
        return f"until test -e {name}; do sleep 0.02; done"

    actions = [
        action("on_jobs_complete", "echo jobs >> story", until("leaving"), jobs=["j0"]),
        action("on_workflow_complete", "echo workflow >> story"),
        action("on_worker_complete", "touch leaving", until("may_leave")),
    ]
    workflow = site.create(["true"], actions=actions)
    staying = site.start(workflow)
    site.await_lines(STORY)
    leaving = site.start(workflow)
    staying.result(60)
    site.touch("torc_output/may_leave")
    leaving.result(60)
    assert site.lines(STORY) == ["jobs", "workflow"]


def test_a_daemon_fires_worker_actions_once_for_each_run(site):
    actions = [action(f"on_worker_{when}", persistent=True) for when in ("start", "complete")]
    workflow = site.create(["true", "true", "true"], actions=actions)
    site.start(None, persistent=True)
    site.await_lines(STORY, 2)
    site.store.workflows.reset(workflow, start=True)
    assert site.await_lines(STORY, 4) == ["on_worker_start", "on_worker_complete"] * 2


def test_a_failed_command_ends_its_list_and_blocks_no_job(site, caplog):
    failing = action("on_workflow_start", "echo oops; TOKEN=s3cret exit 3", "touch later")
    workflow = site.create(["true"], actions=[failing])
    site.run(workflow)
    assert site.statuses(workflow) == ["completed"]
    assert not (site.folder / "torc_output/later").exists()
    assert "Command 1 of action 1 exited with 3\noops" in caplog.text
    assert "s3cret" not in caplog.text


def test_an_interrupted_action_is_killed_and_stays_due(site):
    slow = action("on_workflow_start", f"echo $$ >> pids; {wait_for('go')}")
    workflow = site.create(["true"], actions=[slow])
    runner = site.start(workflow)
    pids = site.await_pids("torc_output/pids")
    site.stop.set()
    runner.result(30)
    assert are_gone(pids)
    assert site.statuses(workflow) == ["ready"]
    assert len(Triggers(site.store, workflow).due("run_commands")) == 1


def test_the_action_of_a_killed_runner_is_taken_over(site, torc):
    slow = action("on_workflow_start", f"echo $$ >> pids; {wait_for('go')}")
    workflow = site.create(["true"], actions=[slow])
    first = torc.start("run", workflow)
    pids = site.await_pids("torc_output/pids")
    second = site.start(workflow)
    wait_until(lambda: len(site.store.runners.active()) == 2)
    first.kill()
    site.await_lines("torc_output/pids", 2)
    assert are_gone(pids)
    site.touch("torc_output/go")
    assert second.result(30).attempts == 1


def test_a_runner_without_a_scheduler_leaves_scheduling_due(site):
    nodes = {"trigger_type": "on_workflow_start", "action_type": "schedule_nodes"}
    workflow = site.create(
        ["true"],
        slurm_schedulers=[{"name": "s", "account": "a"}],
        actions=[nodes | {"scheduler": "s", "scheduler_type": "slurm"}],
    )
    site.run(workflow)
    assert len(Triggers(site.store, workflow).due("schedule_nodes")) == 1


def test_one_of_many_claimants_wins_and_a_failure_gives_the_action_back(site):
    board = Triggers(site.store, site.create(["true"], actions=[action("on_workflow_start")]))
    with pytest.raises(RuntimeError), board.firing(0):
        raise RuntimeError

    def claim(_):
        with board.firing(0) as won:
            return won

    with ThreadPoolExecutor(8) as threads:
        assert sum(threads.map(claim, range(8))) == 1
    assert board.pending() == []


@pytest.mark.parametrize(
    ("everything", "expected"),
    [
        (False, ["on_jobs_ready", "on_workflow_complete"]),
        (True, ["on_workflow_start", "on_jobs_complete", "on_jobs_ready", "on_workflow_complete"]),
    ],
)
def test_a_reset_rearms_what_it_touches(site, everything, expected):
    workflow = telling(site)
    board = Triggers(site.store, workflow)
    for index in board.actions:
        board.spend(index)
    site.run(workflow)
    site.store.workflows.reset(workflow, [1])
    rearm(site.store, workflow, everything=everything)
    assert [each.trigger_type for _, each in board.pending()] == expected


def test_a_daemon_sets_up_again_for_a_job_that_is_added_later(site):
    actions = [action(f"on_worker_{when}", persistent=True) for when in ("start", "complete")]
    workflow = site.create(["true"], actions=actions)
    site.start(None, persistent=True)
    site.await_lines(STORY, 2)
    add_jobs(site.store, workflow, [NewJob("late", f"echo late >> {STORY}")])
    assert site.await_lines(STORY, 5)[2:] == ["on_worker_start", "late", "on_worker_complete"]


@pytest.mark.parametrize("ending", ["cancel", "delete"])
def test_an_action_ends_with_its_workflow(site, ending):
    slow = action("on_workflow_start", "echo $$ > pid; exec sleep 600", "echo second >> story")
    workflow = site.create(["true"], actions=[slow])
    runner = site.start(workflow)
    pids = site.await_pids("torc_output/pid")
    getattr(site.store.workflows, ending)(workflow)
    runner.result(60)
    assert are_gone(pids) and site.lines(STORY) == []
