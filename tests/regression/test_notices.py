"""Notices from processes that run or follow workflows, with and without a supervisor."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from torc_workers.webhooks import enqueue

from tests.support import wait_until
from tests.workers.test_supervisor import create, receiver  # noqa: F401
from torc import Client, WorkflowBuilder
from torc.model.states import JobStatus
from torc.services.calls import workflow as calls
from torc.services.supervision.delivery import deliveries
from torc.services.supervision.notices import Notices
from torc.services.workflows.notifying import sending_notices
from torc.settings import load_settings
from torc.spec.job_spec import NewJob


@pytest.fixture
def hook(cli, receiver, monkeypatch):  # noqa: F811
    """A webhook that the settings of the test's folder name."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr("torc.services.supervision.delivery.retry_delay", lambda tries: 0)
    section = {"webhooks": [{"url": receiver.url}], "interval": 1}
    (cli.cwd / "torc.yaml").write_text(json.dumps({"supervisor": section}))
    return receiver


def test_a_run_names_its_top_failure_groups_once(cli, hook):
    failing = {"command": "echo 'ERROR at {i} ns'", "fail_if": "ERROR", "parameters": {"i": "1:3"}}
    jobs = [{"name": "rare", "command": "echo boom; exit 3"}, {"name": "t{i}", **failing}]
    hook.codes = [503]
    ran = cli("run", cli.spec(jobs, max_failures=4), code=1)
    assert "secret-token" not in ran.stderr
    cli("wait", 1, code=1)
    cli("run", 1)
    assert hook.calls == [("failed", 1, 503), ("failed", 1, 200)]
    body = hook.bodies[-1]
    assert body["text"].splitlines() == [
        "torc workflow 1 has failed: 4 of 4 jobs failed, which reached max_failures (4)",
        "3 like t1: ERROR at 1 ns",
        "1 like rare: boom",
    ]
    assert [group["count"] for group in body["failures"]] == [3, 1] and body["is_halted"]
    cli("rerun", 1, "--spec", cli.spec([{"name": "rare", "command": "true"}]))
    assert hook.calls[2:] == [("completed", 1, 200)]


@pytest.mark.parametrize(("codes", "tries"), [([500] * 9, 3), ([404], 1)])
def test_a_webhook_that_fails_does_not_fail_the_run(cli, hook, codes, tries):
    hook.codes = codes
    assert "did not take the notice" in cli("exec", "-c", "true").stderr
    assert len(hook.calls) == tries


def test_of_many_processes_only_one_sends(store, hook):
    workflow, settings = create(store), load_settings()
    blocks = [ExitStack() for _ in range(6)]
    for block, followed in zip(blocks, [workflow, None] * 3, strict=True):
        block.enter_context(sending_notices(store, settings, followed))
    store.jobs.end(workflow, [0], JobStatus.FAILED)
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(ExitStack.close, blocks))
    assert hook.calls == [("failed", workflow, 200)]


@pytest.mark.parametrize("first", ["supervisor", "runner", "runner that fails"])
def test_the_supervisor_and_a_runner_take_turns(store, hook, first):
    settings, queued = load_settings(), []
    notices = Notices(store, settings.supervisor)
    notices.unsent()

    class Queue:
        async def enqueue_job(self, *args, _job_id):
            queued.append(_job_id)

    def supervise():
        [delivery] = deliveries(*notices.unsent(), settings.supervisor.webhooks)
        assert asyncio.run(enqueue(store, Queue(), delivery))

    hook.codes = [404] if "fails" in first else []
    workflow = create(store)
    with sending_notices(store, settings, workflow) as sender:
        sender.stop()  # So that it looks only at its end.
        store.jobs.end(workflow, [0], JobStatus.COMPLETED)
        if first == "supervisor":
            supervise()
    if first != "supervisor":
        supervise()
    assert len(hook.calls) == (first != "supervisor") and len(queued) == (first != "runner")


@pytest.mark.parametrize(
    ("needs", "kind", "words"),
    [
        ({"resource_requirements": "huge"}, "cpus", "9,999 CPUs"),
        ({"limits": {"simulator": 2}}, "limit_too_small", "'simulator' is only 1"),
        ({"labels": ["windows"]}, "missing_label", "'windows'"),
    ],
)
def test_a_runner_that_gives_up_says_what_is_stranded(cli, hook, needs, kind, words):
    huge = {"name": "huge", "num_cpus": 9999, "memory": "1g"}
    cli("limits", "set", "simulator", 2)
    cli(
        "create",
        cli.spec([{"name": "a", "command": "true", **needs}], resource_requirements=[huge]),
    )
    cli("limits", "set", "simulator", 1)
    for _ in range(2):
        cli("run", 1, "--idle-timeout", 0.01)
    [body] = hook.bodies
    assert (body["event"], body["reasons"]) == ("stranded", [kind]) and words in body["text"]


def test_a_workflow_that_nobody_runs_is_not_stranded(store, hook):
    create(store)
    workflows = store.workflows.all()
    assert not Notices(store, load_settings().supervisor).due(workflows, 0, at_once=True)


def test_a_workflow_of_calls_ends_only_when_no_more_may_come(store, hook):
    notices = Notices(store, load_settings().supervisor)
    with Client() as client:
        settings = WorkflowBuilder("calls").settings
        workflow = calls.create_for_calls(store, client.caller, settings, calls.Provision()).id
        client.add_jobs(workflow, [NewJob("a", "true")])
    store.jobs.end(workflow, [0], JobStatus.COMPLETED)
    assert not notices.due(store.workflows.all(), 0)
    calls.expect_calls(store, workflow, False)
    assert [each.event for each in notices.due(store.workflows.all(), 0)] == ["completed"]


def test_a_daemon_reports_the_workflows_that_it_runs(cli, hook):
    cli.start("run", "--persistent", "-j", 1)
    cli("create", cli.spec([{"name": "a", "command": "true"}]))
    assert wait_until(lambda: hook.calls) == [("completed", 1, 200)]
