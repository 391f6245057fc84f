import pytest

from tests.store.helpers import Player, create, graph, job, statuses
from tests.support import wait_until
from torc import Client
from torc.http.dashboard.cache import ReadCache
from torc.http.dashboard.timeline import MOST_BARS, SLICES, Bar, _load
from torc.model.attempts import Offer, Outcome
from torc.model.graph import Sweep
from torc.model.resources import Capacity


def names(page):
    return [item["name"] for item in page["items"]]


@pytest.fixture
def swept(store):
    runs = [f"Run_{i}" for i in range(120)]
    made = graph(*map(job, runs), job("render", runs, labels=("gpu",)))
    made.sweeps.append(Sweep("Run_{i}", 0, 120))
    return store.workflows.create(made)


def test_jobs_are_filtered_and_paged(store, api, swept):
    player = Player(store, swept, cpus=2)
    player.claim()
    player.finish("Run_1", outcome=Outcome.PENDING_FAILED, claim=False)
    store.jobs.delete(swept, [2])

    last = api.get("jobs", id=swept, page=99)
    assert (last["page"], last["total"], names(last)[-1]) == (3, 120, "render")
    assert names(api.get("jobs", id=swept, status="running")) == ["Run_0"]
    assert api.get("jobs", id=swept, status="pending_failed")["items"][0]["code"] == 1
    assert api.get("jobs", id=swept, search="run_11")["total"] == 11
    assert names(api.get("jobs", id=swept, search="121")) == ["render"]
    assert names(api.get("jobs", id=swept, labels="gpu")) == ["render"]
    assert api.get("jobs", id=swept, labels="", status="ready")["total"] == 117
    in_sweep = api.get("jobs", id=swept, node=0)
    assert (in_sweep["node_name"], in_sweep["total"]) == ("Run_{i}", 119)


def test_the_graph_counts_states_by_sweep(store, api, swept):
    Player(store, swept, cpus=2).claim()
    drawn = api.get("graph", id=swept)
    assert [node["counts"] for node in drawn["nodes"]] == [
        {"running": 2, "ready": 118},
        {"blocked": 1},
    ]
    assert drawn["edges"] == [[0, 1]]


def test_actions_reach_the_jobs_that_were_listed_on_any_page(store, api, swept):
    def listed(**query):
        return {"id": swept, "positions": api.get("jobs", id=swept, **query)["positions"]}

    relabeled = api.post("relabel", **listed(search="run_11"), new_labels=" b, a,")
    assert relabeled["message"].startswith("Relabeled 11 jobs.")
    api.post("prioritize", **listed(), priority=1)
    assert {each.priority for each in store.jobs.read(swept)} == {1}
    api.post("prioritize", id=swept, job=115, priority="7")
    assert Player(store, swept, labels=("a", "b")).claim() == ["Run_114"]
    api.post("cancel-jobs", **listed(labels="a,b", status="ready"))
    assert store.workflows.get(swept).counts["canceled"] == 10
    assert "priority" in api.post("prioritize", 400, id=swept, priority=-1)["error"]
    other = create(store, job("x"))
    assert "not in workflow" in api.post("cancel-jobs", 400, id=other, job=1)["error"]
    for positions in ("", "é", "AAAA", listed()["positions"]):
        assert "no list" in api.post("cancel-jobs", 400, id=other, positions=positions)["error"]


def test_a_rerun_among_running_jobs_must_be_forced_and_leaves_them_alone(store, api):
    workflow = create(store, job("bad"), job("long"), job("after", ["bad"]))
    player = Player(store, workflow, cpus=2)
    player.claim()
    player.finish("bad", outcome=Outcome.FAILED)
    assert api.post("rerun", id=workflow, dry_run=True)["jobs"] == 2
    assert "1 running job" in api.post("rerun", 409, id=workflow)["error"]
    assert statuses(store, workflow)["bad"] == "failed"
    api.post("rerun", id=workflow, force=True)
    assert statuses(store, workflow) == {"bad": "ready", "long": "running", "after": "blocked"}
    assert [attempt["run"] for attempt in api.get("job", id=2)["attempts"]] == [1]


def test_a_rerun_chooses_the_jobs_that_the_command_would(store, api):
    workflow, client = create(store, job("edited"), job("bad"), job("fine")), Client(store=store)
    player = Player(store, workflow, cpus=3)
    player.claim()
    player.finish("edited")
    player.finish("fine")
    player.finish("bad", outcome=Outcome.FAILED)
    client.update_job(1, command="another")
    expected = client.rerun(workflow, dry_run=True).reasons.values()
    preview = api.post("rerun", id=workflow, dry_run=True)
    assert dict(preview["reasons"]) == dict.fromkeys(expected, 1)
    api.post("rerun", id=workflow)
    assert statuses(store, workflow) == {"edited": "ready", "bad": "ready", "fine": "completed"}


def test_start_drain_and_cancel(store, api):
    workflow = create(store, job("a"), hold=True)
    api.post("start", id=workflow)
    api.post("drain", id=Player(store, workflow).id)
    assert [runner["state"] for runner in api.get("runners")["items"]] == ["draining"]
    assert api.get("workflow", id=workflow)["reasons"][0]["kind"] == "draining"
    api.post("cancel", id=workflow)
    assert statuses(store, workflow) == {"a": "canceled"}
    api.post("cancel", 409, id=workflow)


def test_the_timeline_keeps_concurrent_attempts_apart_and_follows_changes(store, api):
    workflow = create(store, job("a"), job("b"))
    assert api.get("timeline", id=workflow)["runners"] == []
    player = Player(store, workflow, cpus=2)
    player.claim()
    began = store.now()
    wait_until(lambda: store.now() > began + 0.01)

    def bars():
        (runner,) = api.get("timeline", id=workflow)["runners"]
        assert runner["lanes"] == 2
        return sorted((bar["name"], bar["state"]) for bar in runner["bars"])

    assert bars() == [("a", "running"), ("b", "running")]
    player.finish("a", outcome=Outcome.RETRY)
    assert bars() == [("a", "failed"), ("a", "running"), ("b", "running")]
    player.finish("a", "b")
    assert bars() == [("a", "completed"), ("a", "failed"), ("b", "completed")]


def test_many_attempts_become_a_load_curve(store, api):
    workflow = create(store, *(job(f"j{i}") for i in range(MOST_BARS + 1)))
    Player(store, workflow, cpus=64).run_all()
    (runner,) = api.get("timeline", id=workflow)["runners"]
    assert (runner["attempts"], len(runner["loads"][0][1])) == (MOST_BARS + 1, SLICES)


def test_load_is_the_mean_number_of_jobs_in_each_slice():
    bars = [Bar(-5, 2.5, 0, "failed", 1), Bar(1.25, 1.75, 1, "completed", 1), Bar(3, 999, 2, "", 1)]
    curve = _load(bars, 0, SLICES)
    assert curve[:4] + curve[-1:] == [1, 1.5, 0.5, 1, 1]


def test_a_log_is_sent_in_parts_and_a_long_one_only_from_near_its_end(torc, api):
    wait = "until [ -e {} ]; do sleep 0.02; done"
    steps = [r"printf 'caf\303'", wait.format("one"), r"printf '\251\n'", wait.format("two")]
    workflow = torc.create([{"name": "a", "command": "; ".join([*steps, "seq 200000"])}])
    runner = torc.start("run", workflow)

    def part(**offset):
        found = api.get("log", id=1, run=1, attempt=1, **offset)
        return found.get("text") and found

    first = wait_until(part)
    assert (first["text"], first["offset"], first["is_over"]) == ("caf", 3, False)
    (torc.cwd / "one").touch()
    second = wait_until(lambda: part(offset=3))
    assert (second["text"], second["follows"]) == ("é\n", True)
    (torc.cwd / "two").touch()
    runner.wait(30)
    last = part(offset=second["offset"])
    assert (last["follows"], last["is_cut"], last["is_over"]) == (False, True, True)
    assert last["text"].endswith("199999\n200000\n")
    assert len(last["text"]) <= 128 * 1024


def test_the_cache_reads_again_only_when_it_must():
    cache, reads = ReadCache(), iter(range(9))
    assert [cache.get(key, reads.__next__, 600) for key in "aab"] == [0, 0, 1]
    cache.clear()
    assert cache.get("a", reads.__next__, 600) == 2


@pytest.mark.parametrize(("spreads", "cpus"), [(False, 8), (True, 32)])
def test_a_runner_of_several_nodes_offers_them_all_only_if_it_spreads(store, api, spreads, cpus):
    store.runners.join(Offer(Capacity(8, num_nodes=4, spreads=spreads)))
    assert api.get("runners")["items"][0]["cpus"] == [0, cpus]
