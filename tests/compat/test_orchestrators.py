"""Orchestrators as real jobs of real runners."""

import json
import os
import shutil
import signal
import subprocess
import sys

import pytest

from tests.store.helpers import Player, statuses
from tests.support import ROOT, TIMEOUT, wait_until
from torc import Orchestrator, SpawnJobModel
from torc.openapi_client import ApiException

pytestmark = pytest.mark.slow

TWO_ROUNDS = """
import os, pathlib, signal, time, uuid
from torc import Orchestrator, SpawnJobModel

orchestrator = Orchestrator.from_env(lineage_fallback="loop")
generation = orchestrator.generation
with open("seen", "a") as seen:
    print(generation, file=seen)
if generation < 2:
    tag = {tag}
    work = SpawnJobModel(name=f"work_{{tag}}", command=f"echo {{generation}} >> worked")
    follow = SpawnJobModel(name=f"next_{{tag}}", command="python loop.py", depends_on=[work.name])
    orchestrator.spawn([work, follow])
if generation == 0 and not os.path.exists("spawned"):
    pathlib.Path("spawned").touch()
    {ending}
"""
SEED = [{"name": "seed", "command": "python loop.py"}]
KILL = "os.kill(os.getpid(), signal.SIGKILL)"


def write_loop(folder, ending, tag="generation"):
    (folder / "loop.py").write_text(TWO_ROUNDS.format(tag=tag, ending=ending))


def assert_each_round_happened_once(store, workflow, folder):
    assert list(statuses(store, workflow).values()) == 5 * ["completed"]
    assert (folder / "seen").read_text().split() == ["0", "0", "1", "2"]
    assert (folder / "worked").read_text().split() == ["0", "1"]
    assert [row.value.data["generation"] for row in store.user_data.all(workflow)] == [1, 2]


def test_an_orchestrator_killed_after_its_spawn_spawns_nothing_twice(torc, store, tmp_path):
    write_loop(tmp_path, KILL, tag="uuid.uuid4().hex")
    retry = {"name": "retry", "rules": [{"match_all_exit_codes": True}]}
    workflow = torc.create([SEED[0] | {"failure_handler": "retry"}], failure_handlers=[retry])
    torc("run", workflow)
    assert_each_round_happened_once(store, workflow, tmp_path)


def test_nor_does_one_whose_runner_is_killed(torc, store, tmp_path):
    write_loop(tmp_path, "time.sleep(100)", tag="uuid.uuid4().hex")
    workflow = torc.create(SEED)
    runner = torc.start("run", workflow)
    wait_until((tmp_path / "spawned").exists)
    os.kill(runner.pid, signal.SIGKILL)
    torc("run", workflow)
    assert_each_round_happened_once(store, workflow, tmp_path)


def test_nor_does_one_that_is_rerun(torc, store, tmp_path):
    write_loop(tmp_path, KILL)
    workflow = torc.create(SEED)
    torc("run", workflow)
    assert list(statuses(store, workflow).values()) == ["failed", "canceled", "canceled"]
    torc("rerun", workflow)
    assert_each_round_happened_once(store, workflow, tmp_path)


def test_the_optimisation_example(torc, store, tmp_path):
    shutil.copytree(ROOT / "examples/optimise", tmp_path, dirs_exist_ok=True)
    daemon = torc.start("run", "--label", "solver", "--persistent")
    torc("run", "optimise.yaml")
    best = json.loads((tmp_path / "results/best.json").read_text())
    assert best == {"thickness_cm": pytest.approx(17, abs=0.6), "cost": pytest.approx(74, abs=0.1)}
    jobs = {job.index: job.name for job in store.jobs.read(1)}
    served = {
        (jobs[result.index].split("_")[0], store.runners.get(result.runner_id).offer.labels)
        for result in store.results.read(1)
    }
    assert served == {("orchestrate", ()), ("simulate", ("solver",))}
    daemon.terminate()
    daemon.wait(TIMEOUT)


def test_a_spawned_job_is_routed_by_its_labels_like_any_other(torc, api, store):
    small = {"name": "small", "num_cpus": 1, "memory": "256m", "runtime": "PT5M"}
    workflow = torc.create(SEED, resource_requirements=[small])
    plain = Player(store, workflow)
    plain.claim()
    job = SpawnJobModel(
        name="postprocess_i03",
        command="postprocess.exe 3",
        resource_requirements="small",
        labels=["windows"],
    )
    orchestrator = Orchestrator(api, workflow, plain.held["seed"].job_id, "loop")
    [job_id] = orchestrator.spawn([job]).spawned_job_ids
    assert plain.finish("seed") == []
    assert Player(store, workflow, labels=("Windows",)).claim() == []
    assert torc.json("status", workflow)["unserved_ready_labels"] == {"windows": 1}
    assert (api.get_job(job_id).labels, api.get_job(job_id).origin) == (["windows"], "spawn")
    assert Player(store, workflow, labels=("gpu", "windows")).claim() == ["postprocess_i03"]


def test_refusals_have_the_originals_statuses(api):
    with pytest.raises(ApiException) as refused:
        Orchestrator(api, 1, 1, "loop").spawn([SpawnJobModel(name="a", command="b")])
    assert refused.value.status == 404
    api.client.create({"name": "w", "jobs": [{"name": "seed", "command": "true"}]})
    with pytest.raises(ApiException, match="'priority' must be at least 0") as refused:
        Orchestrator(api, 1, 1, "loop").spawn([SpawnJobModel(name="a", command="b", priority=-1)])
    assert refused.value.status == 422


JOB_VARIABLES = {
    "TORC_API_URL": "memory://unused",
    "TORC_WORKFLOW_ID": "3",
    "TORC_JOB_ID": "7",
    "TORC_ORCHESTRATOR_LINEAGE_ID": "own",
}


@pytest.mark.parametrize("empty", JOB_VARIABLES)
def test_from_env_names_what_it_lacks(monkeypatch, empty):
    for name, value in JOB_VARIABLES.items():
        monkeypatch.setenv(name, value)
    made = Orchestrator.from_env(lineage_fallback="fallback")
    assert (made.workflow_id, made.job_id, made.lineage) == (3, 7, "own")
    monkeypatch.setenv(empty, "")
    with pytest.raises(RuntimeError, match=empty):
        Orchestrator.from_env()


def test_an_orchestrator_imports_only_what_a_spawn_needs():
    code = "from torc import Orchestrator, SpawnJobModel, make_api; import sys; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    unneeded = {"torc.compat.models.records", "torc.runner.loop", "typer", "yaml"}
    assert unneeded.isdisjoint(loaded)
