import asyncio
import inspect
import json
import re
import subprocess
import sys
import threading

import pytest

import torc
from tests.support import ROOT, wait_until
from torc import AsyncClient, Client, JobStatus, NewJob, NotFound, WorkflowBuilder


def flow(*names, command="true", **options):
    builder = WorkflowBuilder("test")
    for name in names:
        builder.add(name, command, **options)
    return builder


def test_importing_torc_imports_nothing_else():
    script = "import sys; old = set(sys.modules); import torc; print(*set(sys.modules) - old)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["torc"]


def test_every_public_name_resolves():
    assert [getattr(torc, name).__name__ for name in torc.__all__] == torc.__all__
    assert not hasattr(torc, "Cleint")


@pytest.mark.parametrize("guide", ["python.md", "executor.md"])
def test_the_guides_examples_run(client, capsys, guide):
    """They share their names, as in one session. Those marked `cluster` are only compiled."""
    page, names = (ROOT / "docs" / guide).read_text(encoding="utf-8"), {"__name__": "__main__"}
    blocks = re.findall(r"```python( cluster)?\n(.*?)```\n(?:\n```text\n(.*?)```)?", page, re.S)
    assert len(blocks) >= 4
    for needs_cluster, source, printed in blocks:
        code = compile(source, guide, "exec")
        if not needs_cluster:
            exec(code, names)
            assert capsys.readouterr().out == printed
    if guide == "executor.md":  # A detached runner would outlive the broker, and wait for it.
        detached = names["workflow_id"]
        wait_until(lambda: not any(runner.is_active for runner in client.runners(detached)))


def test_the_guide_names_every_call():
    page = (ROOT / "docs/python.md").read_text(encoding="utf-8")
    calls = {name for name in dir(Client) if not name.startswith("_")} - {"close"}
    assert calls <= set(re.findall(r"`(\w+)`", page.partition("## All calls")[2]))


def test_a_workflow_comes_from_a_path_or_from_data(client):
    from_path = client.create(ROOT / "examples/yaml/labeled_jobs.yaml")
    from_data = client.create({"name": "x", "jobs": [{"name": "a", "command": "ls"}]}, hold=True)
    assert client.job_named(from_path, "render").profile.labels == ("gpu", "windows")
    assert client.job_named(from_data, "a").status is JobStatus.UNINITIALIZED


def test_an_empty_list_clears_labels_and_none_keeps_them(client):
    client.create(flow("a", labels=["x"]))
    assert client.update_job(1, priority=2).profile.labels == ("x",)
    assert client.update_job(1, labels=[]).profile.labels == ()


def test_many_jobs_are_changed_by_ids_that_are_not_consecutive(client):
    first, second = client.create(flow(*"abc")), client.create(flow(*"xy"))
    (added,) = client.add_jobs(first, [NewJob("d", "true")])
    client.delete_jobs([2])
    with pytest.raises(NotFound, match="no job 2"):
        client.update_jobs([1, 2, 3], priority=5)
    client.update_jobs([added, 5, 3], priority=7, labels=["z"])
    priorities = [job.priority for each in (first, second) for job in client.jobs(each)]
    assert priorities == [0, 7, 7, 0, 7]


def test_wait_returns_at_the_end_or_raises_at_its_timeout(client):
    workflow = client.create(flow("a", "b"))
    with pytest.raises(TimeoutError):
        client.wait(workflow, timeout=0.05)
    runner = threading.Thread(target=client.run, args=[workflow])
    runner.start()
    assert client.wait(workflow, timeout=30).counts[JobStatus.COMPLETED] == 2
    runner.join()


def test_retries_leave_one_current_result_and_every_attempt(client):
    workflow = client.create(flow("a", command="test $TORC_ATTEMPT_ID = 3", retries=2))
    client.run(workflow)
    assert [result.attempt_id for result in client.results(workflow)] == [3]
    attempts = client.results(workflow, all_runs=True, reverse=True)
    assert [result.return_code for result in attempts] == [0, 1, 1]


def test_the_async_client_has_every_call_with_its_signature():
    for name, method in inspect.getmembers(Client, inspect.isfunction):
        if not name.startswith("_"):
            assert inspect.signature(getattr(AsyncClient, name)) == inspect.signature(method)


async def test_canceling_an_async_run_hands_its_job_back(client):
    async with AsyncClient() as concurrent:
        workflow = await concurrent.create(flow("a", command="sleep 60"))
        running = asyncio.create_task(concurrent.run(workflow))
        async for event in concurrent.events(workflow, follow=True):
            if event.status is JobStatus.RUNNING:
                break
        running.cancel()
        with pytest.raises(asyncio.CancelledError):
            await running
        assert not client.runners()
        assert [job.status async for job in concurrent.jobs(workflow)] == [JobStatus.READY]
        row = await concurrent.user_data.add(workflow, torc.UserData("d", 1))
        assert (await concurrent.user_data.update(row.id, data=2)).value.data == 2


@pytest.mark.parametrize(
    "call",
    [
        lambda client: client.update_workflow(1, project=2024),
        lambda client: client.update_workflow(1, metadata={"loss": float("nan")}),
        lambda client: client.create(torc.WorkflowBuilder("b", description=[5])),
        lambda client: client.update_jobs([1], priority=1.5),
        lambda client: client.update_job(1, priorty=1),
        lambda client: client.add_jobs(1, [torc.NewJob("b", "true", supports_termination="maybe")]),
        lambda client: client.add_event(1, ""),
        lambda client: client.user_data.add(1, torc.UserData("loss", float("nan"))),
        lambda client: client.set_limit("seats", 1.5),
        lambda client: client.set_limit("\udcff", 1),
        lambda client: client.jobs(1, offset=-1),
        lambda client: client.failure_handlers.delete([1]),
        lambda client: client.failure_handlers.update(1, name="other"),
    ],
)
def test_what_could_not_be_read_back_or_run_is_refused(client, call):
    flow = torc.WorkflowBuilder("a")
    flow.add("a", "true", retries=1)
    client.create(flow)

    def stored():
        export = json.loads(client.export_workflow(1, events=True))
        return export | {"exported_at": None}, len(client.workflows()), client.limits()

    before = stored()
    with pytest.raises((torc.InvalidInput, torc.Conflict)):
        call(client)
    assert stored() == before


def test_one_label_stands_for_itself(client):
    workflow = client.create(torc.WorkflowBuilder("a"))
    [job_id] = client.add_jobs(workflow, [torc.NewJob("a", "true", labels="gpu")])
    assert client.job(job_id).profile.labels == ("gpu",)


def test_an_id_is_an_int(client):
    flow = torc.WorkflowBuilder("a")
    record = client.workflow(client.create(flow))
    for call in (client.job, client.run, client.status, client.cancel, client.results, client.why):
        for wrong in ("report", flow, record):
            with pytest.raises(torc.InvalidInput, match=r"by its id, which is an int, .{,30}$"):
                call(wrong)


def test_a_failure_can_be_looked_into(client):
    flow = torc.WorkflowBuilder("a")
    flow.add("crash", "echo before; sh -c 'kill -SEGV $$'; exit $?")
    flow.add("slow", "sleep 30", timeout="0.1s")
    client.run(client.create(flow))
    assert b"".join(client.log(1)) == b"before\n"
    assert "139 (SIGSEGV)" in client.why(1).text
    assert "torc jobs update 2 --timeout" in client.why(2).advice
    assert client.update_job(2, timeout="1m").profile.timeout_seconds == 60


def test_an_edit_reads_values_as_a_spec_does(client):
    client.create({"name": "a", "jobs": [{"name": "a", "command": "true"}]})
    job = client.update_job(1, priority=3.0, timeout="2m", supports_termination=True)
    assert repr(job.priority) == "3"
    assert (job.profile.timeout_seconds, job.profile.supports_termination) == (120, True)


@pytest.mark.parametrize(
    "option",
    [{"max_parallel_jobs": 0}, {"num_cpus": -2}, {"num_cpus": 1.5}, {"memory_gb": float("nan")}],
)
def test_a_runner_that_could_run_nothing_is_refused(client, option):
    workflow = client.create({"name": "a", "jobs": [{"name": "a", "command": "true"}]}, hold=True)
    with pytest.raises(torc.InvalidInput, match=f"{next(iter(option))} must be"):
        client.run(workflow, **option)
    assert not client.workflow(workflow).is_started
