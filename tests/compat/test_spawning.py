"""The rules of a spawn, against a real broker with a runner that has no processes."""

import math
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.store.audit import audit
from tests.store.helpers import Player, statuses
from torc import Client
from torc.client.environment import local_caller
from torc.model.attempts import Outcome
from torc.model.errors import Conflict, InvalidInput, NotFound
from torc.services.jobs.lineages import Lineage
from torc.services.jobs.spawning import SpawnRequest, spawn
from torc.spec import spec_from_data
from torc.spec.job_spec import NewJob

SMALL = {"name": "small", "num_cpus": 1, "memory": "256m", "runtime": "PT5M"}


class Seed:
    """A workflow whose job `seed` is running."""

    def __init__(self, store):
        self.store = store
        spec = {
            "name": "loop",
            "dynamic_jobs": {"max_iterations": 3},
            "resource_requirements": [SMALL],
            "jobs": [
                {"name": "seed", "command": "orchestrate"},
                {"name": "report", "command": "true", "depends_on": ["seed"]},
            ],
        }
        self.workflow = store.workflows.create(spec_from_data(spec).graph)
        self.runner = Player(store, self.workflow, cpus=8)
        self.runner.claim()

    def job(self, name):
        return next(job for job in self.store.jobs.read(self.workflow) if job.name == name)

    def spawn(self, *jobs, by="seed", **fields):
        jobs = tuple(new(job) if isinstance(job, str) else job for job in jobs)
        return spawn(self.store, local_caller(), self.job(by).id, SpawnRequest(jobs=jobs, **fields))

    def generation(self, name, lineage="seed"):
        return Lineage(self.store, self.job(name), lineage).generation

    def spawned(self):
        return list(statuses(self.store, self.workflow))[2:]

    def records(self):
        rows = self.store.user_data.all(self.workflow)
        return [(row.value.name.removeprefix("__torc_lineage__"), row.value.data) for row in rows]

    def lose_and_retry(self):
        assert self.runner.finish("seed", outcome=Outcome.LOST) == ["seed"]

    def rerun(self):
        self.runner.run_all()
        self.store.workflows.reset(self.workflow, start=True)
        assert self.runner.claim() == ["seed"]


def new(name, **fields):
    return NewJob(**{"name": name, "command": "true"} | fields)


@pytest.fixture
def seed(store):
    yield Seed(store)
    audit(store)


def test_jobs_wait_for_the_caller_and_for_what_they_name(seed, store):
    answer = seed.spawn(new("last", depends_on=("first", "report")), "first")
    assert answer == ([seed.job("last").id, seed.job("first").id], 1, False)
    assert list(statuses(store, seed.workflow).values()) == ["running"] + 3 * ["blocked"]
    assert sorted(seed.runner.finish("seed")) == ["first", "report"]
    assert seed.runner.finish("first") == []
    assert seed.runner.finish("report") == ["last"]


def test_a_job_keeps_its_fields(seed):
    fields = {"priority": 7, "cancel_on_blocking_job_failure": False}
    seed.spawn(new("a", resource_requirements="small", labels=("w", "g", "w"), **fields), "b")
    a, b = seed.job("a"), seed.job("b")
    assert (a.priority, a.profile.labels, a.profile.requirement.name) == (7, ("g", "w"), "small")
    assert (b.priority, b.profile.labels, b.profile.requirement.name) == (0, (), "default")
    assert a.details.lineage == "seed"
    assert seed.runner.finish("seed", outcome=Outcome.FAILED) == []
    assert (seed.job("a").status, seed.job("b").status) == ("ready", "canceled")


def test_each_call_stores_its_state_and_the_last_word_overwrites(seed, store):
    seed.spawn("a", state={"best": 3})
    assert seed.spawn() == ([], 1, False)
    assert len(seed.records()) == 1
    seed.spawn(state="early")
    seed.spawn("b")
    seed.spawn(state=[0])
    assert seed.records() == [
        ("seed__g000001", {"generation": 1, "spawn_count": 1, "state": {"best": 3}}),
        ("seed__final", {"generation": 2, "spawn_count": 2, "state": [0], "final": True}),
        ("seed__g000002", {"generation": 2, "spawn_count": 2, "state": None}),
    ]
    assert all(row.value.is_ephemeral for row in store.user_data.all(seed.workflow))


def test_the_cap_is_per_lineage_and_spares_replays_and_the_last_word(seed):
    first = seed.spawn("a")
    assert [seed.spawn(name).iteration for name in "bc"] == [2, 3]
    with pytest.raises(InvalidInput, match=r"cap of 3 iterations \(dynamic_jobs.max_iterations"):
        seed.spawn("d")
    assert seed.spawn("a").spawned_job_ids == first.spawned_job_ids
    assert seed.spawn(state="done").iteration == 3
    assert seed.spawn("d", lineage="other: {*} é").iteration == 1


def test_the_same_names_are_a_replay_whatever_else_differs(seed):
    first = seed.spawn("a", "b", state=1)
    again = seed.spawn(new("b", command="other"), "a", state=2)
    assert again == (first.spawned_job_ids[::-1], 1, True)
    assert seed.job("b").command == "true"
    assert [data["state"] for _, data in seed.records()] == [1]


@pytest.mark.parametrize(
    ("jobs", "fields", "cause"),
    [
        (["a", "report"], {}, "1 of the 2 jobs to spawn already exist, such as 'report'"),
        (["a", "a"], {}, "two of the jobs to spawn are named 'a'"),
        ([new("a", priority=-1)], {}, "job 'a': 'priority' must be at least 0"),
        ([new("a", command=" ")], {}, "job 'a': a command must"),
        ([new("a", resource_requirements="smal")], {}, "requirement 'smal'; did you mean 'small'"),
        (["a", new("b", depends_on=("nothing",))], {}, "job 'b': unknown job 'nothing'"),
        ([new("a", depends_on=("b",)), new("b", depends_on=("a",))], {}, "cycle"),
        ([new("a", depends_on=("a",))], {}, "cycle"),
        ([new("a", labels=("x,y",))], {}, "job 'a': label 'x,y' contains a comma"),
        ([new("a", labels=("",))], {}, "label cannot be empty"),
        (["\udc80"], {}, "not valid UTF-8"),
        (["a"], {"state": {"best": math.inf}}, "the state cannot be stored as JSON"),
        (["a"], {"state": object()}, "the state cannot be stored as JSON"),
        (["a"], {"lineage": "a\0"}, "NUL"),
    ],
)
def test_a_refused_call_stores_nothing(seed, jobs, fields, cause):
    with pytest.raises(InvalidInput, match=cause):
        seed.spawn(*jobs, **fields)
    assert (seed.spawned(), seed.records()) == ([], [])
    assert seed.spawn("good").iteration == 1


def test_an_unknown_caller_is_not_found(store):
    with pytest.raises(NotFound, match="no job 99"):
        spawn(store, local_caller(), 99, SpawnRequest(jobs=(new("a"),)))


def test_a_later_attempt_replays_call_by_call_even_under_other_names(seed, caplog):
    first, second = seed.spawn("a1", "a2"), seed.spawn("b")
    seed.lose_and_retry()
    assert seed.generation("seed") == 0
    for _ in range(2):  # The second time is a repeat after a lost reply, and not the next call.
        assert seed.spawn("x", "a2", "y") == first._replace(is_replay=True)
    assert seed.spawn("z") == second._replace(is_replay=True)
    assert "an earlier attempt made this call" in caplog.text
    assert seed.spawn("c")[1:] == (3, False)
    assert seed.spawned() == ["a1", "a2", "b", "c"]


def test_generation_is_the_callers_own(seed):
    seed.spawn("one", "idle")
    seed.runner.finish("seed")
    seed.spawn("two", by="one", lineage="seed")
    assert [seed.generation(name) for name in ("seed", "one", "idle", "two")] == [0, 1, 1, 2]
    assert seed.generation("report") == 2
    assert seed.generation("two", lineage="other") == 0


def test_a_new_run_replays_by_name_and_then_by_number(seed):
    first = seed.spawn("a")
    seed.rerun()
    assert seed.generation("seed") == 0
    assert seed.spawn("a") == first._replace(is_replay=True)
    seed.lose_and_retry()
    assert seed.spawn("random") == first._replace(is_replay=True)
    assert sorted(seed.runner.run_all()) == ["a", "report", "seed"]


def test_a_new_run_may_spawn_other_jobs(seed):
    seed.spawn("a")
    seed.rerun()
    assert seed.spawn("b")[1:] == (2, False)


def test_a_rerun_of_a_caller_that_failed_spawns_no_second_generation(seed, store):
    first = seed.spawn("a")
    seed.runner.finish("seed", outcome=Outcome.FAILED)
    store.workflows.reset(seed.workflow, start=True)
    assert seed.runner.claim() == ["seed"]
    assert seed.spawn("random") == first._replace(is_replay=True)
    assert seed.spawned() == ["a"]


def test_an_imported_lineage_goes_on_where_it_was(seed, store):
    for name in "abc":
        seed.spawn(name, state=name)
    seed.spawn(state="old")
    client = Client(store=store)
    seed.workflow = client.import_workflow(client.export_workflow(seed.workflow))
    client.start(seed.workflow)
    seed.runner = Player(store, seed.workflow)
    assert seed.runner.claim() == ["seed"]
    assert seed.generation("seed") == 0
    assert [seed.spawn(name)[1:] for name in "xyz"] == [(1, True), (2, True), (3, True)]
    with pytest.raises(InvalidInput, match="cap of 3"):
        seed.spawn("d")
    seed.spawn(state="new")
    assert [data["state"] for _, data in seed.records()] == ["a", "b", "c", "new"]


def test_deleted_jobs_can_be_spawned_again(seed, store):
    seed.spawn("a")
    store.jobs.delete(seed.workflow, [seed.job("a").index])
    assert seed.spawn("a") == ([seed.job("a").id], 2, False)


@pytest.mark.parametrize("ending", ["lose_and_retry", "rerun", "finish"])
def test_a_process_of_an_attempt_that_is_over_changes_nothing(seed, monkeypatch, ending):
    for name, value in {"JOB": seed.job("seed").id, "RUN": 1, "ATTEMPT": 1}.items():
        monkeypatch.setenv(f"TORC_{name}_ID", str(value))
    seed.spawn("in_time")
    seed.runner.finish("seed") if ending == "finish" else getattr(seed, ending)()
    for jobs in (["late"], []):
        with pytest.raises(Conflict, match="attempt 1 of job 'seed' in run 1 is over"):
            seed.spawn(*jobs, state="late")
    assert (seed.spawned(), len(seed.records())) == (["in_time"], 1)


def test_an_attempt_that_outlives_a_partial_rerun_still_spawns(seed, store, monkeypatch):
    for name, value in {"JOB": seed.job("seed").id, "RUN": 1, "ATTEMPT": 1}.items():
        monkeypatch.setenv(f"TORC_{name}_ID", str(value))
    store.workflows.reset(seed.workflow, [seed.job("report").index], start=True)
    assert store.workflows.get(seed.workflow).run_id == 2
    assert seed.spawn("a").iteration == 1


def test_a_canceled_job_cannot_spawn(seed, store):
    store.workflows.cancel(seed.workflow)
    with pytest.raises(Conflict, match="canceled or reset"):
        seed.spawn("a")


def test_racing_copies_of_a_call_spawn_once(seed):
    with ThreadPoolExecutor(6) as pool:
        answers = list(pool.map(lambda _: seed.spawn("a", "b"), range(6)))
    assert [answer.is_replay for answer in answers].count(False) == 1
    assert len({tuple(answer.spawned_job_ids) for answer in answers}) == 1
    assert len(seed.records()) == 1


def test_racing_calls_share_the_cap(seed):
    def attempt(name):
        try:
            return seed.spawn(name).iteration
        except InvalidInput:
            return 0

    with ThreadPoolExecutor(6) as pool:
        assert sorted(pool.map(attempt, "abcdef")) == [0, 0, 0, 1, 2, 3]
    assert len(seed.spawned()) == 3
