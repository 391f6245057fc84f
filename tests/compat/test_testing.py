"""The broker in memory."""

import os
import sys

import pytest

from tests.store.audit import audit
from torc import Orchestrator, SpawnJobModel, make_api
from torc.model.errors import NotFound
from torc.testing import MemoryBroker, RunnerLost

SEED = {"name": "loop", "env": {"SCALE": "2"}, "jobs": [{"name": "seed", "command": "decide"}]}


@pytest.fixture
def broker():
    with MemoryBroker() as opened:
        yield opened
        audit(opened.store)


def test_a_loop_survives_a_kill_in_every_round(broker):
    seen = []

    def play(job):
        if job.command != "decide":
            return
        orchestrator = Orchestrator.from_env(lineage_fallback="é")
        generation = orchestrator.generation
        seen.append((generation, orchestrator.state))
        if generation < 2:
            work = SpawnJobModel(name=f"work{generation}", command="work", labels=["gpu"])
            follow = SpawnJobModel(name=f"d{generation}", command="decide", depends_on=[work.name])
            orchestrator.spawn([work, follow], state=[generation])
            assert orchestrator.generation == generation + 1
            if job.attempt_id == 1:
                raise RunnerLost

    order = broker.run(broker.create(SEED), play)
    assert order == ["seed", "seed", "work0", "d0", "d0", "work1", "d1"]
    assert seen == [(0, None), (0, None), (1, [0]), (1, [0]), (2, [1])]


@pytest.mark.parametrize(("code", "status"), [(0, "completed"), (3, "failed"), ("why", "failed")])
def test_an_exit_ends_the_job(broker, code, status):
    workflow = broker.create(SEED)
    broker.run(workflow, lambda job: sys.exit(code))
    assert broker.jobs(workflow)["seed"].status == status
    with pytest.raises(NotFound, match="is ready"), broker.next_job(workflow):
        pass


def test_an_exception_fails_the_job_and_the_test(broker):
    workflow = broker.create(SEED)
    with pytest.raises(ZeroDivisionError), broker.next_job(workflow):
        assert (os.environ["SCALE"], os.environ["TORC_JOB_NAME"]) == ("2", "seed")
        1 / 0  # noqa: B018
    assert "TORC_JOB_NAME" not in os.environ
    assert broker.jobs(workflow)["seed"].status == "failed"


def test_jobs_of_any_size_are_played(broker):
    huge = {"name": "huge", "num_cpus": 999, "memory": "9t", "num_gpus": 8, "num_nodes": 4}
    jobs = [{"name": "a", "command": "b", "resource_requirements": "huge"}]
    workflow = broker.create({"name": "big", "resource_requirements": [huge], "jobs": jobs})
    assert broker.run(workflow, lambda job: None) == ["a"]


@pytest.mark.parametrize("url", [None, "http://localhost:8080/torc-service/v1"])
def test_make_api_reaches_it_and_each_broker_is_its_own(broker, url):
    broker.create(SEED)
    assert [each.name for each in make_api(url).list_workflows().items] == ["loop"]
    with MemoryBroker():
        assert make_api(url).list_workflows().items == []
