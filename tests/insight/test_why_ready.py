"""Each reason for a ready job is checked against what the claim then really does."""

import pytest

from tests.store.helpers import Player, create, job
from torc.autoscale.allocations.ledger import Allocation, Ledger, PoolFailures, update_ledger
from torc.model.resources import Capacity
from torc.schedulers.request import Request
from torc.services.explain import Situation, why_job


def why(store, workflow, index=0):
    return why_job(store, store.jobs.ids(workflow)[index])


MISFITS = {
    "missing_label": (
        {"labels": ("windwos",)},
        [{"labels": ("windows",)}],
        "no active runner has the label 'windwos'; did you mean 'windows'?",
    ),
    "split_labels": (
        {"labels": ("gpu", "windows")},
        [{"labels": ("gpu",)}, {"labels": ("big", "windows")}],
        "no one runner has all of the labels 'gpu,windows': "
        "they are split over runner 1 (gpu) and runner 2 (windows).",
    ),
    "only_labeled_runners": (
        {},
        [{"labels": ("gpu",)}],
        "every active runner has labels, and unlabeled jobs go only to runners without any.",
    ),
    "no_runner": ({}, [], "no runner is active."),
    "memory": (
        {"labels": ("a",), "cpus": 1, "memory": 65536},
        [{"labels": ("a",), "memory": 16384}, {"labels": ("a",), "memory": 1024}, {"cpus": 9}],
        "no matching runner has 64g of memory (the most is 16g).",
    ),
    "cpus": ({"cpus": 8}, [{"cpus": 2}], "no matching runner has 8 CPUs (the most is 2)."),
    "gpus": ({"cpus": 1, "gpus": 1}, [{}], "no matching runner has 1 GPU (the most is 0)."),
    "nodes": ({"cpus": 1, "nodes": 2}, [{}], "no matching runner has 2 nodes (the most is 1)."),
    "time": (
        {"cpus": 1, "runtime": 4 * 3600},
        [{"seconds_left": 1830}],
        "no matching runner has 4h of time left (the most is 30m",
    ),
    "placement": ({"placement": "big"}, [{}], "the allocation that the resource tag needs (big)."),
    "scheduler": (
        {"scheduler": "long"},
        [{"scheduler": "short", "strict_scheduler": True}],
        "no matching runner has an allocation of the scheduler 'long'.",
    ),
}


@pytest.mark.parametrize("kind", MISFITS)
def test_a_job_that_no_runner_fits_is_explained_and_runs_when_one_joins(store, kind):
    needs, offers, words = MISFITS[kind]
    workflow = create(store, job("a", **needs))
    players = [Player(store, workflow, **offer) for offer in offers]

    reason = why(store, workflow)
    assert (reason.kind, reason.is_stuck) == (kind, True)
    assert reason.text.startswith("Job 1 'a' is ready, but ")
    assert words in reason.text
    assert "`torc " in reason.advice
    assert Situation(store, store.workflows.get(workflow)).leading_reason().kind == kind
    assert not any(player.claim() for player in players)

    large = Capacity(8, 65536, 1, 2)
    offer = {key: needs[key] for key in ("labels", "placement") if key in needs}
    fitting = Player(store, workflow, capacity=large, **offer)
    assert why(store, workflow).kind == "starting"
    assert fitting.claim() == ["a"]


def test_runners_that_lack_different_things_are_counted(store):
    workflow = create(store, job("a", cpus=4, memory=2048))
    Player(store, workflow, cpus=2)
    Player(store, workflow, cpus=1)
    Player(store, workflow, cpus=4, memory=1024)
    assert why(store, workflow).text.endswith(
        "2 lack 4 CPUs (the most is 2); 1 lacks 2g of memory (the most is 1g)."
    )


def test_a_label_in_another_case_gets_the_hint(store):
    workflow = create(store, job("a", labels=("Windows",)))
    Player(store, None, labels=("windows",))
    reason = why(store, workflow)
    assert reason.text.endswith("did you mean 'windows'?")
    assert reason.advice.startswith("If so, relabel with `torc jobs update 1 --label windows`.")


def test_a_runner_of_another_workflow_is_named(store):
    other, workflow = create(store, job("x")), create(store, job("a", labels=("gpu",)))
    Player(store, other, labels=("gpu",), hostname="node7")
    assert "runner 1 on node7 serves only workflow 1" in why(store, workflow).text


def test_advice_is_safe_to_paste(store):
    workflow = create(store, job("a", labels=("x; rm $HOME",)))
    assert "`torc run 1 --label 'x; rm $HOME'`" in why(store, workflow).advice


def test_busy_runners_and_the_jobs_ahead(store):
    workflow = create(store, *(job(f"j{i}", priority=5) for i in range(6)), job("last"))
    for player in (Player(store, workflow), Player(store, workflow)):
        player.claim()
    reason = why(store, workflow, 6)
    assert reason.text.endswith("all 2 matching runners are busy, with 4 jobs ahead.")
    assert (reason.kind, reason.is_stuck) == ("busy", False)


def test_a_limit_that_is_used_up_too_small_or_gone(store):
    store.limits.set("vcs", 2)
    workflow = create(store, *(job(name, limits=(("vcs", 2),)) for name in "ab"))
    player = Player(store, workflow, cpus=4)
    assert player.claim() == ["a"]
    assert "the limit 'vcs' is used up (2 of 2 in use)" in why(store, workflow, 1).text

    store.limits.set("vcs", 1)
    assert player.finish("a") == []
    reason = why(store, workflow, 1)
    assert (reason.kind, reason.is_stuck) == ("limit_too_small", True)
    assert reason.advice == "Raise it with `torc limits set vcs 2`."
    store.limits.delete("vcs")
    assert "the limit 'vcs' is not set" in why(store, workflow, 1).text


def test_room_that_is_held_for_a_larger_job(store):
    workflow = create(
        store, job("first", priority=9), job("large", priority=5, cpus=2), job("small")
    )
    assert Player(store, workflow, cpus=2).claim() == ["first"]
    assert why(store, workflow, 1).kind == "gathering_room"
    assert "runner 1 keeps its free room for a larger job" in why(store, workflow, 2).text


def test_a_draining_or_benched_runner(store):
    workflow = create(store, job("a"))
    store.runners.drain(Player(store, workflow).id)
    assert why(store, workflow).kind == "draining"
    Player(store, workflow).session.describe(note="cannot write to /logs: disk full")
    reason = Situation(store, store.workflows.get(workflow)).leading_reason()
    assert reason.is_stuck
    assert reason.text.endswith("runner 2 has stopped claiming: cannot write to /logs: disk full.")


def test_a_runner_with_room_that_has_fallen_silent(store, monkeypatch):
    workflow = create(store, job("a"))
    Player(store, workflow)
    monkeypatch.setattr("torc.store.runners.registry._SILENT_SECONDS", -1)
    assert why(store, workflow).advice.endswith("`torc compute-nodes evict 1`.")


def test_a_pending_allocation_counts_only_for_jobs_that_it_could_hold(store):
    workflow = create(store, job("a"), job("huge", cpus=64), job("labeled", labels=("x",)))
    pending = Allocation(
        1, "torc-1", Request("p", 3600, cpus=4), "me", store.now() - 310, 0,
        id="8812", state="pending", reason="Priority",
    )  # fmt: skip
    update_ledger(store, workflow, lambda _: Ledger(allocations=(pending,)))
    assert "unless that has changed in the last 5m" in why(store, workflow).text
    update_ledger(store, workflow, lambda _: Ledger(allocations=(pending,), queried_at=store.now()))
    reason = why(store, workflow)
    assert "allocation 8812 has been pending for 5m" in reason.text
    assert reason.text.endswith("(the scheduler says: Priority).")
    assert not reason.is_stuck
    assert [why(store, workflow, index).kind for index in (1, 2)] == ["no_runner", "missing_label"]


def test_paused_allocations_give_the_schedulers_words(store):
    workflow = create(store, job("a"))
    failure = PoolFailures("Invalid account", refusals=3, is_paused=True)
    update_ledger(store, workflow, lambda _: Ledger(failures={"short": failure}))
    assert why(store, workflow).text.endswith("short allocations: Invalid account.")
