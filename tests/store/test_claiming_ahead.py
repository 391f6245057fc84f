"""What the broker gives a runner beyond its room, and what becomes of those claims."""

import time

import pytest

from tests.store.helpers import Player, create, job, report, statuses
from torc.model.attempts import AheadRequest, Outcome
from torc.model.states import JobStatus
from torc.services.explain.jobs import why_job


def short_jobs(count, **needs):
    return [job(f"j{number}", **needs) for number in range(count)]


def claim_ahead(player, total, *ended, starts=()):
    """Ask for more of the queues of the jobs that it holds. Returns the names claimed ahead."""
    queues = list({(claim.workflow_id, claim.queue) for claim in player.held.values()})
    player.turn = player.session.exchange(
        [report(player.held.pop(name)) for name in ended],
        starts={player.held[name].token: time.monotonic() for name in starts},
        ahead=AheadRequest(total, queues),
    )
    player.held |= {claim.name: claim for claim in player.turn.claims}
    return [claim.name for claim in player.turn.claims if claim.is_ahead]


def holding(store, *jobs, ahead=3):
    """A workflow, and a runner of one slot that runs its first job and holds the next."""
    workflow = create(store, *jobs)
    player = Player(store, workflow)
    player.claim()
    claim_ahead(player, ahead)
    return workflow, player


def test_jobs_claimed_ahead_are_shown_as_ready_until_they_start(store):
    workflow, player = holding(store, *short_jobs(6))
    assert list(player.held) == ["j0", "j1", "j2", "j3"]
    counts = store.workflows.get(workflow).counts
    assert (counts[JobStatus.RUNNING], counts[JobStatus.READY]) == (1, 5)
    [held] = store.jobs.read(workflow, [1])
    assert (held.claimed_by, held.runner_id, held.started_at) == (player.id, None, None)
    assert "is claimed by" in why_job(store, held.id).text

    assert claim_ahead(player, 3, "j0", "j1", starts=["j2"]) == ["j4", "j5"]
    assert list(statuses(store, workflow).values())[:4] == [
        *("completed", "completed", "running", "ready")
    ]
    runner = store.runners.get(player.id)
    assert (runner.in_use.jobs, runner.claimed) == (1, 3)
    events = [event.status for event in store.events.read(workflow) if event.index == 1]
    assert events == ["ready", "running", "completed"]


@pytest.mark.parametrize(
    "needs", [{"limits": (("licence", 1),)}, {"cpus": 1, "gpus": 1}, {"on_runner_lost": "hold"}]
)
def test_some_jobs_are_never_claimed_ahead(store, needs):
    store.limits.set("licence", 10)
    player = Player(store, create(store, *short_jobs(4, **needs)), gpus=4)
    assert player.claim() == ["j0"]
    assert claim_ahead(player, 3) == []


def test_claiming_ahead_stops_at_a_job_of_another_queue_that_is_due_first(store):
    jobs = [job("a", priority=3), job("b", priority=2), job("c")]
    _, player = holding(store, *jobs, job("other", priority=1, cpus=1, memory=2))
    assert list(player.held) == ["a", "b"]


def test_it_does_not_pass_a_large_job_that_waits_for_room(store):
    first = [job(name, priority=2) for name in "ab"]
    workflow = create(store, *first, job("large", priority=1, cpus=2), *short_jobs(4))
    player = Player(store, workflow, cpus=2)
    assert player.claim() == ["a", "b"]
    assert claim_ahead(player, 3) == []


def test_they_go_back_for_a_higher_priority(store):
    _, player = holding(store, *short_jobs(6), job("urgent", ["j0"], priority=1, cpus=1, memory=2))
    assert not player.turn.hand_back
    assert claim_ahead(player, 3, "j0", starts=["j1"]) == []
    assert player.turn.hand_back


def test_they_go_back_when_another_runner_idles_which_then_gets_first_attempts(store):
    workflow, player = holding(store, *short_jobs(3))
    other = Player(store, workflow)
    assert other.claim() == []
    claim_ahead(player, 3)
    assert player.turn.hand_back
    player.finish("j1", "j2", outcome=Outcome.UNSTARTED)
    assert other.claim() == ["j1"]
    assert other.held["j1"].attempt_id == 1
    assert not list(store.results.read(workflow))


def test_a_runner_takes_only_its_share_of_the_last_jobs(store):
    workflow = create(store, *short_jobs(9))
    players = [Player(store, workflow) for _ in range(3)]
    for player in players:
        player.claim()
    assert [len(claim_ahead(player, 100)) for player in players] == [2, 1, 1]


def test_a_daemon_claims_ahead_from_its_workflows_in_turn(store):
    workflows = [create(store, *[job(f"{name}{n}") for n in range(20)]) for name in "ab"]
    player = Player(store, None, cpus=2)
    player.claim()
    taken = [player.held[name].workflow_id for name in claim_ahead(player, 8)]
    assert [taken.count(workflow) for workflow in workflows] == [4, 4]


def test_a_claim_says_whether_a_dependent_waits_for_it(store):
    _, player = holding(store, job("first", priority=1), *short_jobs(6), job("after", ["j2"]))
    assert [name for name, claim in player.held.items() if claim.is_awaited] == ["j2"]


def test_the_last_job_of_a_queue_is_awaited_too(store):
    _, player = holding(store, *short_jobs(3), ahead=5)
    assert [name for name, claim in player.held.items() if claim.is_awaited] == ["j2"]


def test_a_canceled_one_keeps_its_job_until_its_runner_answers(store):
    workflow, player = holding(store, *short_jobs(2))
    store.workflows.cancel(workflow)
    player.claim()
    assert player.held["j1"].token in player.turn.stop
    player.finish("j0", "j1", outcome=Outcome.UNSTARTED)
    assert set(statuses(store, workflow).values()) == {"canceled"}
    assert not list(store.results.read(workflow))


@pytest.mark.parametrize(
    ("started", "lost", "attempts"), [(["j1"], [0, 1], [2, 2, 1, 1]), (None, [0], [2, 2, 2, 2])]
)
def test_a_dead_runner_loses_only_the_attempts_that_it_started(store, started, lost, attempts):
    workflow, player = holding(store, *short_jobs(4))
    store.runners.lose(player.id, started=started and [player.held[n].token for n in started])
    assert [result.index for result in store.results.read(workflow)] == lost
    assert [each.attempt_id for each in store.jobs.read(workflow)] == attempts
    assert set(statuses(store, workflow).values()) == {"ready"}
