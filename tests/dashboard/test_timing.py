"""Where a workflow's time went: its runs, its stages and its critical path."""

import random
from functools import cache
from itertools import pairwise

import pytest

from tests.store.helpers import Player, create, graph, job
from tests.support import wait_until
from torc import Client
from torc.model.attempts import Outcome
from torc.model.graph import Sweep
from torc.services.graphs.outline import Node, Outline, stages_of
from torc.services.graphs.timing import CriticalPath, node_times
from torc.services.workflows.timeline import Bar, on_axis, run_spans


def bar(job, start, end, run=1):
    return Bar(start, end, job, "completed", 1, run)


def in_stages(store, size, *others):
    """Create a workflow of three sweeps, each of which waits for all of the one before."""
    names, jobs, before = ("prepare", "simulate", "analyse"), [], ()
    for name in names:
        own = [f"{name}_{i}" for i in range(size)]
        jobs += [job(each, before) for each in own]
        before = own
    made = graph(*jobs, *others)
    made.sweeps += [Sweep(name + "_{i}", at * size, size) for at, name in enumerate(names)]
    return store.workflows.create(made)


def let_time_pass(store, seconds):
    began = store.now()
    wait_until(lambda: store.now() > began + seconds)


@pytest.mark.parametrize("seed", range(20))
def test_the_critical_path_is_the_longest_of_all_chains(store, seed):
    rng = random.Random(seed)
    order = rng.sample(range(25), 25)  # Specs need not list a job after its dependencies.
    needs = {at: rng.sample(order[:n], min(n, rng.randint(0, 3))) for n, at in enumerate(order)}
    workflow = create(store, *(job(str(at), list(map(str, needs[at]))) for at in range(25)))
    seconds = [rng.randint(1, 50) for _ in order]

    @cache
    def longest_to(at):
        return seconds[at] + max(map(longest_to, needs[at]), default=0)

    path = CriticalPath(store, workflow).jobs({at: bar(at, 0, seconds[at]) for at in order})
    assert sum(seconds[at] for at in path) == max(map(longest_to, order))
    assert all(before in needs[after] for before, after in pairwise(path))


def test_the_critical_path_has_no_job_that_is_deleted_or_yet_to_start(store):
    workflow = create(store, job("a"), job("b", ["a"]), job("c", ["b"]), job("d", ["c"]))
    store.jobs.delete(workflow, [1])
    finder = CriticalPath(store, workflow)
    assert finder.jobs({at: bar(at, at, at + 1) for at in range(3)}) == [0, 2]
    assert finder.jobs({}) == []
    assert CriticalPath(store, create(store, job("alone"))).jobs({0: bar(0, 0, 1)}) == []


def test_a_nodes_time_counts_overlaps_once_and_pauses_not_at_all():
    outline = Outline("", [Node("ran", 3, 0), Node("waits", 1, 3)], [], [0, 0, 0, 1])
    latest = {0: bar(0, 10, 14), 1: bar(1, 11, 12), 2: bar(2, 900, 902)}
    assert node_times(outline, latest) == [(6, 2, 4), None]


def test_jobs_that_differ_in_a_number_are_one_stage():
    names = [f"{stage}_{i}" for stage in ("map", "reduce") for i in range(20)]
    outline = Outline("", [Node(name, 1, at) for at, name in enumerate(names)], [], [])
    assert stages_of(outline, 8) == (["map_#", "reduce_#"], [0] * 20 + [1] * 20)


def test_of_too_many_stages_the_largest_are_told_apart():
    outline = Outline("", [Node("a", 5, 0), Node("b", 1, 5), Node("c", 9, 6)], [], [])
    assert stages_of(outline, 2) == (["a", "c"], [0, -1, 1])


def test_the_axis_leaves_out_the_pauses_between_runs_but_keeps_overlaps():
    bars = [bar(0, 100, 200), bar(1, 9000, 9010, 2), bar(2, 9005, 9020, 3)]
    spans = run_spans(bars)
    assert spans == [(1, 100, 200, 0), (2, 203, 213, 8797), (3, 208, 223, 8797)]
    assert [each.start for each in on_axis(bars, spans)] == [100, 203, 208]


def test_a_rerun_of_one_job_adds_to_the_time_and_the_timeline(store, api):
    workflow = create(store, job("a"), job("b"), job("c"))
    player = Player(store, workflow, cpus=3)
    player.claim()
    let_time_pass(store, 0.02)
    player.finish("a", "b")
    player.finish("c", outcome=Outcome.FAILED)
    first = api.get("workflow", id=workflow)["elapsed"]
    let_time_pass(store, 0.02)
    Client(store=store).rerun(workflow)
    assert Player(store, workflow).run_all() == ["c"]

    shown = api.get("workflow", id=workflow)
    assert shown["elapsed_in_all_runs"] == pytest.approx(first + shown["elapsed"], abs=1e-4)

    def bars(**window):
        runners = api.get("timeline", id=workflow, **window)["runners"]
        return sorted((each["name"], each["run"]) for one in runners for each in one["bars"])

    assert bars() == [("a", 1), ("b", 1), ("c", 1), ("c", 2)]
    assert bars(run=2) == [("c", 2)]


def test_a_load_is_split_by_stage_and_marks_failures(store, api):
    workflow = in_stages(store, 401)
    player = Player(store, workflow, cpus=64)
    player.claim()
    player.finish("prepare_0", outcome=Outcome.RETRY)
    player.run_all()
    drawn = api.get("timeline", id=workflow)
    assert [(each["name"], each["attempts"]) for each in drawn["stages"]] == [
        ("prepare_{i}", 402),
        ("simulate_{i}", 401),
        ("analyse_{i}", 401),
    ]
    (runner,) = drawn["runners"]
    assert [stage for stage, _ in runner["loads"]] == [0, 1, 2]
    assert len(runner["failing_slices"]) == 1
    assert [each["stage"] for each in drawn["path"]["bars"]] == [0, 1, 2]


def test_a_large_workflow_opens_without_its_critical_path(store, api, monkeypatch):
    Player(store, in_stages(store, 2)).run_all()
    for view in ("graph", "timeline"):
        monkeypatch.setattr(f"torc.http.dashboard.{view}.MOST_TIMED_AT_ONCE", 5)
        opened = api.get(view, id=1, is_opening=True)
        assert opened["is_partial"] and not opened.get("path", {}).get("jobs")
        assert api.get(view, id=1)["path"]["jobs"] == 3
