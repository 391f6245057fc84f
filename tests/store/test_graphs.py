"""Dependencies, and changes to whole workflows, at sizes that take many steps."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.store.audit import all_keys
from tests.store.helpers import Player, create, graph, job, statuses
from torc.model.attempts import Outcome
from torc.model.errors import Conflict, InvalidInput, NotFound
from torc.model.graph import JobColumns
from torc.model.states import JobStatus
from torc.model.workflow import File, UserData
from torc.store import Edit, Raced
from torc.store.jobs.barriers import Barrier, gate_rows, read_gates

MANY = 5000
SHAPES = {
    "fan": lambda: [job("j0"), *(job(f"j{n}", ["j0"]) for n in range(1, MANY))],
    "chain": lambda: [job("j0"), *(job(f"j{n}", [f"j{n - 1}"]) for n in range(1, MANY))],
    "comb": lambda: [job("j0"), *(job(f"j{n}", {"j0", f"j{n // 2}"}) for n in range(1, MANY))],
}


def counts(store, workflow):
    return {
        status: count for status, count in store.workflows.get(workflow).counts.items() if count
    }


def columns(*entries):
    jobs = JobColumns()
    for name, after in entries:
        jobs.add(name, "true", dependencies=after)
    return jobs


indexes = st.sets(st.integers(0, 400), min_size=1) | st.builds(
    range, st.integers(0, 9), st.integers(10, 9000), st.integers(1, 3)
)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(indexes, indexes)
def test_gates_hold_exactly_their_barrier(upstream, downstream):
    barrier = Barrier(sorted(upstream), sorted(downstream))
    assert read_gates(row.encode() for row in gate_rows(barrier, 7)) == [barrier]


@pytest.mark.parametrize("shape", SHAPES)
def test_a_failure_cancels_all_the_way_down_and_a_rerun_brings_it_back(store, shape):
    workflow = create(store, *SHAPES[shape]())
    player = Player(store, workflow, 200)
    player.finish(*player.claim(), outcome=Outcome.FAILED)
    assert player.turn.maintenance_in == 0, "too large for one script"
    store.maintain()
    assert counts(store, workflow) == {"failed": 1, "canceled": MANY - 1}

    store.workflows.reset(workflow, start=True)
    assert counts(store, workflow) == {"ready": 1, "blocked": MANY - 1}
    assert len(player.run_all()) == MANY
    assert store.workflows.get(workflow).run_id == 2
    assert [result.status for result in store.results.read(workflow, [0])] == [
        "failed",
        "completed",
    ]
    player.session.leave()
    store.workflows.delete(workflow)
    assert all_keys(store) == {"meta", "wf:0:events"}


@pytest.mark.parametrize("step", [1, 2])
def test_many_jobs_after_many_wait_for_the_last(store, step):
    before = [f"a{n}" for n in range(0, MANY, step)]
    jobs = [job(f"a{n}") for n in range(MANY)] + [job(f"b{n}", before) for n in range(MANY)]
    workflow = create(store, *jobs)
    assert list(store.jobs.upstream(workflow, 2 * MANY - 1)) == list(range(0, MANY, step))
    player = Player(store, workflow, 2 * MANY)
    assert player.finish(*(name for name in player.claim() if name != "a2500")) == []
    store.maintain()
    assert counts(store, workflow)["blocked"] == MANY
    player.finish("a2500", claim=False)
    store.maintain()
    assert counts(store, workflow)["ready"] == MANY


def test_a_dependent_can_choose_to_run_after_a_failure(store):
    workflow = create(
        store, job("a"), job("b", ["a"]), job("c", ["b"], cancel_on_blocking_job_failure=False)
    )
    player = Player(store, workflow)
    assert player.finish(*player.claim(), outcome=Outcome.TERMINATED) == ["c"]


def test_a_held_workflow_waits_for_its_start(store):
    workflow = create(store, job("a"), job("b", ["a"]), hold=True)
    player = Player(store, workflow)
    assert player.claim() == [] and not player.turn.workflow_over
    store.workflows.start(workflow)
    assert player.run_all() == ["a", "b"] and player.turn.workflow_over
    assert store.workflows.get(workflow).run_id == 1


def test_a_cancel_and_rerun_start_no_second_copy(store):
    workflow = create(store, job("a"), job("b", ["a"]))
    slow, other = Player(store, workflow), Player(store, workflow)
    slow.claim()
    store.workflows.cancel(workflow)
    store.workflows.reset(workflow, [1], start=True)
    assert other.claim() == []
    assert slow.session.renew() == [slow.held["a"].token]
    slow.finish("a", claim=False)
    assert other.run_all() == ["a", "b"]
    results = [(each.run_id, each.status) for each in store.results.read(workflow, [0])]
    assert results == [(1, "canceled"), (2, "completed")]


def test_disabled_jobs_block_their_dependents_and_deleted_ones_do_not(store):
    workflow = create(store, job("a"), job("b"), job("after_a", ["a"]), job("after_b", ["b"]))
    store.jobs.end(workflow, [0], JobStatus.DISABLED)
    store.jobs.delete(workflow, [1])
    assert statuses(store, workflow) == {"a": "disabled", "after_a": "blocked", "after_b": "ready"}
    with pytest.raises(NotFound):
        store.jobs.get(store.jobs.ids(workflow)[1])


def test_added_jobs_wait_for_old_ones_and_for_each_other(store):
    workflow = create(store, job("seed"))
    create(store, job("takes the next id"))
    player = Player(store, workflow, 4)
    player.claim()
    ids = store.jobs.append(workflow, columns(("last", (~1, 0)), ("first", (0,))))
    assert [store.jobs.get(each).name for each in ids] == ["last", "first"]
    assert player.run_all() == ["seed", "first", "last"]
    store.jobs.append(workflow, columns(("late", (1,))))
    assert player.run_all() == ["late"]
    assert store.jobs.find(workflow, ["late", "none", "seed"]) == {"late": 3, "seed": 0}


@pytest.mark.parametrize(
    ("entries", "swaps", "error"),
    [
        ([("new", ()), ("seed", ())], {}, "already has a job named 'seed'"),
        ([("x", ()), ("x", ())], {}, "same name"),
        ([("x", (~1,)), ("y", (~0,))], {}, "cycle"),
        ([("x", (5,))], {}, "not in the workflow"),
        ([("x", ())], {"counter": (b"1", 2)}, "changed by someone else"),
    ],
)
def test_a_refused_addition_stores_nothing(store, entries, swaps, error):
    workflow = create(store, job("seed"))
    with pytest.raises((Conflict, InvalidInput, Raced), match=error):
        store.jobs.append(workflow, columns(*entries), user_data=[UserData("state")], swaps=swaps)
    assert (statuses(store, workflow), store.user_data.all(workflow)) == ({"seed": "ready"}, [])


def test_dependencies_can_be_edited_before_the_start(store):
    workflow = create(store, job("a"), job("b", ["a"]), job("c", ["a"]), hold=True)
    with pytest.raises(InvalidInput, match="cycle"):
        store.jobs.edit(workflow, [0], Edit(dependencies=(1,)))
    store.jobs.edit(workflow, [1], Edit(dependencies=(2,), name="renamed"))
    assert store.jobs.dependencies(workflow).dependents(0) == [2]
    store.workflows.start(workflow)
    with pytest.raises(Conflict, match="uninitialized"):
        store.jobs.edit(workflow, [1], Edit(dependencies=()))
    assert Player(store, workflow).run_all() == ["a", "c", "renamed"]


def test_text_comes_back_as_it_went_in(store):
    text = 'a"b\\ \n\r\x1b[0m é 😀 {x} %s |,'
    made = graph(job(text, labels=(text.replace(",", ""),)))
    made.files.append(File(text, text))
    workflow = store.workflows.create(made)
    store.jobs.edit(workflow, [0], Edit(command=text))
    [stored], [file] = store.jobs.read(workflow), store.files.all(workflow)
    assert (stored.name, stored.command, file.value.path) == (text, text, text)
    assert store.jobs.find(workflow, [text]) == {text: 0}
    assert store.workflows.queues(workflow)[0].labels == stored.profile.labels


def test_text_that_is_not_unicode_leaves_no_workflow(store):
    with pytest.raises(InvalidInput, match="not valid Unicode"):
        create(store, *SHAPES["fan"](), job("bad \udcff"))
    assert all_keys(store) == {"meta"}


def test_table_rows_keep_their_ids(store):
    workflow = create(store)
    rows = store.files.add(workflow, [File(f"f{n}", "old") for n in range(300)])
    store.files.update([rows[299]._replace(value=File("f299", "new"))])
    store.files.delete(rows[:298])
    assert [row.value.path for row in store.files.all(workflow)] == ["old", "new"]
    assert store.files.get(rows[299].id).position == 299
    with pytest.raises(NotFound, match="no file"):
        store.files.get(rows[0].id)


def test_events_tell_every_change_in_order(store):
    workflow = create(store, job("a"), job("b", ["a"]))
    cursor = store.events.cursor(workflow)
    Player(store, workflow).run_all()
    store.events.add(workflow, "note", {"text": "hello"})
    events = store.events.read(workflow, cursor)
    assert [
        (event.index, event.status) if event.kind == "job" else event.kind for event in events
    ] == [
        "runner_joined",
        *[(0, "running"), (0, "completed"), (1, "ready"), (1, "running"), (1, "completed")],
        "workflow_completed",
        "note",
    ]
    assert list(store.events.newest(workflow))[: len(events)] == events[::-1]
