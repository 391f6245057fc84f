"""Waits for other jobs, and whole workflows."""

import pytest

from tests.store.helpers import Player, create, job
from torc.model.attempts import Outcome
from torc.model.records import Pace
from torc.model.states import JobStatus
from torc.services.explain import Situation, why_job


def situation(store, workflow):
    return Situation(store, store.workflows.get(workflow))


def chain(length, **root):
    return [job("c0", **root), *(job(f"c{i}", [f"c{i - 1}"]) for i in range(1, length))]


def test_a_chain_is_followed_to_its_root(store):
    create(store, *chain(4, labels=("gpu",)))
    reason = why_job(store, 4)
    assert reason.text == (
        "Job 4 'c3' waits for 1 job and, 3 steps upstream, for job 1 'c0', "
        "which is ready, but no active runner has the label 'gpu'."
    )
    assert (reason.job_id, reason.is_stuck) == (1, True)


@pytest.mark.parametrize(
    ("others", "distance"), [([], "far upstream"), ([job("x")], "2,999 steps upstream")]
)
def test_a_long_chain_takes_few_calls(store, monkeypatch, others, distance):
    create(store, *chain(3000), *others)
    calls, send = [], store.broker.calls
    monkeypatch.setattr(store.broker, "calls", lambda batch: calls.append(1) or send(batch))
    assert f"{distance}, for job 1 'c0'" in why_job(store, 3000).text
    assert len(calls) < 40


def test_of_many_dependencies_the_unfinished_are_counted(store):
    names = [f"m{i}" for i in range(10_000)]
    workflow = create(store, *map(job, names), job("sum", names[::2]))
    player = Player(store, workflow, cpus=2)
    player.claim()
    player.finish("m0")
    text = why_job(store, 10_001).text
    assert text.startswith("Job 10001 'sum' waits for 4,999 jobs, among them job 7 'm6', which")


def test_a_deleted_dependency_is_not_waited_for(store):
    workflow = create(store, job("a"), job("b"), job("c", ["a", "b"]))
    store.jobs.delete(workflow, [0])
    assert why_job(store, 3).text.startswith("Job 3 'c' waits for job 2 'b', which")


@pytest.mark.parametrize(
    ("outcome", "delay", "kind", "words"),
    [
        (Outcome.RETRY, 630, "retry_delay", "which failed, and gets attempt 2 in 10m"),
        (Outcome.PENDING_FAILED, 0, "pending_failed", "with exit code 1 and awaits your decision"),
        (Outcome.FAILED, 0, "failed", "canceled because it depends on job 1 'c0', which failed"),
        (Outcome.TERMINATED, 0, "terminated", "which was terminated with exit code 1."),
    ],
)
def test_what_became_of_the_root(store, outcome, delay, kind, words):
    workflow = create(store, *chain(3))
    player = Player(store, workflow, hostname="box")
    player.claim()
    assert "which has been running on runner 1 on box for " in why_job(store, 3).text
    player.finish("c0", outcome=outcome, delay=delay)
    reason = why_job(store, 3)
    assert reason.kind == kind
    assert words in reason.text
    assert situation(store, workflow).leading_reason().kind in (kind, "failed")


def test_a_disabled_root_stalls_the_workflow(store):
    workflow = create(store, *chain(3))
    store.jobs.end(workflow, [0], JobStatus.DISABLED)
    reason = situation(store, workflow).leading_reason()
    assert (reason.kind, reason.job_id, reason.is_stuck) == ("disabled", 1, True)


def test_the_life_of_a_workflow(store):
    workflow = create(store, *chain(2), hold=True)
    assert why_job(store, 2).text == "Job 2 'c1' is not started, because its workflow is held."

    def kind():
        return situation(store, workflow).leading_reason().kind

    assert kind() == "held"
    store.workflows.start(workflow)
    assert kind() == "no_runner"
    player = Player(store, workflow)
    assert kind() == "starting"
    player.claim()
    assert kind() == "running"
    player.run_all()
    assert kind() == "completed"


def test_a_canceled_workflow(store):
    workflow = create(store, *chain(2))
    Player(store, workflow).claim()
    store.workflows.cancel(workflow)
    assert why_job(store, 1).text == "Job 1 'c0' is being stopped by runner 1."
    assert why_job(store, 2).text == "Job 2 'c1' was canceled with its workflow."
    assert situation(store, workflow).leading_reason().text == "Workflow 1 was canceled."


def test_a_job_held_on_a_silent_runner(store, monkeypatch):
    workflow = create(store, job("a", on_runner_lost="hold"))
    Player(store, workflow).claim()
    monkeypatch.setattr("torc.store.runners.registry._SILENT_SECONDS", -1)
    reason = situation(store, workflow).leading_reason()
    assert (reason.kind, reason.is_stuck) == ("runner_lost", True)


def test_what_needs_a_person_leads_and_label_sets_are_not_repeated(store):
    stranded = [job(f"s{cpus}", labels=("x",), cpus=cpus) for cpus in (1, 2, 3)]
    workflow = create(store, job("a", priority=9), job("b", priority=9), *stranded)
    Player(store, workflow).claim()
    reasons = list(situation(store, workflow).reasons())
    assert [reason.kind for reason in reasons] == ["missing_label", "busy", "running"]
    assert reasons[0].text.startswith("3 jobs are ready, but ")
    assert situation(store, workflow).seconds_left() is None


def test_the_finish_goes_by_declared_runtimes_and_then_by_pace(store, monkeypatch):
    workflow = create(store, *(job(f"j{i}", cpus=1, runtime=600) for i in range(10)))
    assert situation(store, workflow).seconds_left() is None
    player = Player(store, workflow, cpus=2)
    player.claim()
    assert situation(store, workflow).seconds_left() == pytest.approx(3000, abs=30)

    player.finish(*player.held)
    now = store.now()
    pace = Pace(ended=2, since=now - 130, until=now - 30)
    monkeypatch.setattr(store.events, "pace", lambda *_: pace)
    assert situation(store, workflow).seconds_left() == pytest.approx(8 * 50 - 30, abs=15)


def test_the_pace_counts_the_jobs_that_ended(store):
    workflow = create(store, *(job(f"j{i}") for i in range(10)))
    player = Player(store, workflow, cpus=3)
    player.claim()
    began = store.workflows.get(workflow).first_claim_at
    assert store.events.pace(workflow, began) is None
    player.finish("j0", "j1")
    player.finish("j2", outcome=Outcome.FAILED)
    assert store.events.pace(workflow, began).ended == 3
    assert store.events.pace(workflow, began, entries=2).ended == 1


def test_a_missing_input_is_named(torc):
    files = [{"name": "in", "path": "data.csv"}]
    workflow = torc.create([{"name": "a", "command": "cat ${files.input.in}"}], files=files)
    assert "is held, and lacks an input: data.csv." in torc("why", "--workflow", workflow).stdout


def test_the_command(store, torc):
    create(store, job("\x1b[2Ja", labels=("gpu",)), job("b"))
    first, advice = torc("why", 1).stdout.splitlines()
    assert first == r"Job 1 '\x1b[2Ja' is ready, but no active runner has the label 'gpu'."
    assert advice.startswith("  Start a runner with `torc run 1 --label gpu`")
    kinds = [each["kind"] for each in torc.json("why", "--workflow", 1)["items"]]
    assert sorted(kinds) == ["missing_label", "no_runner"]
    assert "there is no job 9" in torc("why", 9, code=1).stderr
    assert "give a job, or --workflow" in torc("why", code=2).stderr
