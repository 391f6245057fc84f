"""Inputs go to a runner that works outside the workflow's folder, and its outputs come home."""

import os
import random
import shutil
import subprocess

import pytest

from tests.runner.jobs import wait_for
from tests.support import TIMEOUT, wait_until
from tests.travel.conftest import tree
from torc.files.transfer.cache import Cache
from torc.files.transfer.exchange import Exchange
from torc.services.logs.reader import AttemptLog
from torc.services.workflows.files import serving_files

COPY = {"command": "cat in > out", "reads": ["in"], "writes": ["out"]}


@pytest.fixture
def sent(monkeypatch):
    """The sizes of the pieces that have been sent through the broker."""
    sizes, real = [], Exchange._read

    def read(*arguments):
        sizes.append(len(piece := real(*arguments)))
        return piece

    monkeypatch.setattr(Exchange, "_read", read)
    return sizes


def test_a_study_that_crosses_machines_leaves_what_bash_leaves(world):
    world.write("tools/mix.sh", '#!/bin/sh\ncat "$@" | cksum\n', 0o750)
    world.write("data/large", random.Random(1).randbytes(3_000_000), 0o600)
    world.write("data/ünï cödé/same", "twice")
    world.write("data/same", "twice", 0o444)
    world.write("data/nothing")
    (world.home / "data/empty").mkdir(0o711)
    (world.home / "data/link").symlink_to("large")
    (world.home / "results").mkdir()
    (world.home / "part").mkdir()
    jobs = [
        {"command": "echo first > seed", "writes": ["seed"], "labels": []},
        {
            "command": "cp -RLp data results/copy && tools/mix.sh seed data/large > results/sum",
            "reads": ["seed", "./data/", "tools/mix.sh"],
            "writes": ["results/copy", "results/sum"],
        },
        {"command": "cp ../results/sum own", "workdir": "part", "depends_on": ["j1"]}
        | {"reads": ["../results/sum"], "writes": ["own"]},
        {"command": "cat part/own results/copy/same > end", "depends_on": ["j2"], "labels": []},
    ]
    shutil.copytree(world.home, plain := world.folder / "plain", symlinks=True)
    for job in jobs:
        subprocess.run(
            ["bash", "-c", job["command"]], cwd=plain / job.get("workdir", ""), check=True
        )
    world.write("private", "not declared")

    workflow = world.create(*jobs)
    world.start_far(workdir=None)
    world.start_here(workflow).result(TIMEOUT)
    assert world.statuses(workflow) == ["completed"] * 4
    assert not list(world.folder.glob("far_output/work/*/private"))
    (world.home / "private").unlink()
    assert tree(world.home) == tree(plain)
    assert not (world.home / ".torc-files").exists()


def test_a_daemon_leaves_a_workflow_alone_until_somebody_serves_its_inputs(world):
    world.write("in", "text")
    waiting = world.create(COPY)
    world.start_far(max_parallel_jobs=1)
    reason = world.await_reason(waiting, "files_unserved")
    assert reason.is_stuck
    assert f"`torc wait {waiting}`" in reason.advice
    other = world.create({"command": "echo needs nobody"})
    wait_until(lambda: world.statuses(other) == ["completed"])
    assert world.wait(waiting) == ["completed"]
    assert len(world.results(waiting)) == 1


def test_a_runner_of_the_workflow_says_that_it_waits_for_inputs_and_can_be_stopped(world):
    world.write("in", "text")
    runner = world.start_far(workflow := world.create(COPY))
    assert "waits for its inputs" in world.await_reason(workflow, "files_unserved").text
    runner.stop()
    assert (world.statuses(workflow), world.results(workflow)) == (["ready"], [])


def waiting_results(world, count=3, **options):
    """Jobs that have all run on one slot, although nobody takes their outputs."""
    world.store.limits.set("licence", 1)
    jobs = [
        {"command": f"echo {n} >> runs; echo {n} > out{n}", "writes": [f"out{n}"]}
        | {"limits": {"licence": 1}}
        for n in range(count)
    ]
    workflow = world.create(*jobs)
    runner = world.start_far(max_parallel_jobs=1, **options)
    wait_until(lambda: len(world.store.transfers.held_up(workflow, [1])) == count)
    assert world.statuses(workflow) == ["running"] * count
    return workflow, runner


def test_results_that_wait_for_their_outputs_hold_no_slot_and_no_licence(world):
    workflow, _ = waiting_results(world)
    assert "waits for its outputs" in world.await_reason(workflow, "files_unserved").text
    assert world.store.runners.get(1).in_use.jobs == 0
    assert world.wait(workflow) == ["completed"] * 3
    assert [(world.home / f"out{n}").read_text() for n in range(3)] == ["0\n", "1\n", "2\n"]
    wait_until(lambda: not list(world.folder.glob("far_output/outbox/*")))


def test_the_next_runner_sends_what_one_left_behind_unless_it_has_changed(world):
    workflow, runner = waiting_results(world)
    runner.stop()
    assert "far_output" in world.await_reason(workflow, "files_left_behind").advice
    (world.far / "out1").write_text("spoilt")
    world.start_far()
    assert world.wait(workflow) == ["completed"] * 3
    assert sorted((world.far / "runs").read_text().split()) == ["0", "1", "1", "2"]
    assert (world.home / "out1").read_text() == "1\n"


@pytest.mark.parametrize(
    ("end", "status"), [("lease", "ready"), ("evict", "ready"), ("cancel", "canceled")]
)
def test_a_result_that_was_left_behind_does_not_wait_for_ever(world, end, status):
    workflow, runner = waiting_results(world, 1, lease_seconds=2 if end == "lease" else 300)
    runner.stop()
    if end == "evict":
        world.store.runners.lose(1, "evicted")
    elif end == "cancel":
        world.store.workflows.cancel(workflow)
    wait_until(lambda: (world.store.maintain(), world.statuses(workflow) == [status])[1])


def test_the_outputs_of_a_canceled_job_stay_away(world):
    workflow, _ = waiting_results(world, 1)
    world.store.workflows.cancel(workflow)
    assert world.wait(workflow) == ["canceled"]
    assert tree(world.home) == {}


@pytest.mark.parametrize("size", [1000, 17_000_000])
def test_an_input_is_sent_to_a_machine_once(world, sent, size):
    world.write("in", content := random.Random(1).randbytes(size))
    for _ in range(2):
        world.start_far(workdir=None, max_parallel_jobs=3)
    for _ in range(2):
        workflow = world.create(*[{"command": f"cmp in {world.home}/in", "reads": ["in"]}] * 8)
        assert world.wait(workflow) == ["completed"] * 8
    assert sum(sent) == len(content)


def test_jobs_that_start_together_make_one_copy_of_an_input(world, monkeypatch):
    fetched, real = [], Cache.fetch

    def fetch(self, source, contents, *rest):
        fetched.extend(contents)
        real(self, source, contents, *rest)

    monkeypatch.setattr(Cache, "fetch", fetch)
    world.write("in", bytes(5_000_000))
    workflow = world.create(*[{"command": "test -s in", "reads": ["in"]}] * 6)
    world.start_far(workflow, max_parallel_jobs=6)
    assert world.wait(workflow) == ["completed"] * 6
    assert len(fetched) < 3  # One may have looked just before the first copy was in place.


def test_an_old_output_is_cleared_away_and_one_that_may_stay_is_brought(world):
    world.write("kept", "from home")
    jobs = [{"command": "echo again >> out", "writes": ["out"]}]
    jobs += [{"command": "test -e kept || echo made > kept", "writes": ["kept"]}]
    files = [{"name": "f0", "path": "kept", "allow_unchanged": True}, {"name": "f1", "path": "out"}]
    world.start_far()
    for _ in range(2):
        assert world.wait(world.create(*jobs, files=files)) == ["completed"] * 2
    assert [(world.home / name).read_text() for name in ("kept", "out")] == ["from home", "again\n"]


def test_neither_a_job_nor_a_damaged_cache_spoils_an_input_for_others(world):
    world.write("in", "good")
    world.start_far()
    assert world.wait(world.create({"command": "echo bad > in", "reads": ["in"]})) == ["completed"]
    [cached] = world.folder.glob("far_state/file_cache/contents/*")
    assert cached.read_text() == "good"
    cached.write_text("evil")
    assert world.wait(world.create(COPY)) == ["completed"]
    assert (world.home / "out").read_text() == "good"


def test_folders_lose_what_the_other_side_has_lost_but_no_only_copy_is_deleted(world):
    for name in ("data/a", "data/b", "copy/stale/old", "copy/declared"):
        world.write(name, name)
    (world.far / "data").mkdir()
    (world.far / "data/a").write_text("somebody's edit")
    job = {"command": "rm -rf copy; cp -r data copy", "reads": ["data"], "writes": ["copy"]}
    extra = {"command": "true", "reads": ["copy/declared"]}
    world.start_far()
    assert world.wait(world.create(job, extra)) == ["completed"] * 2
    (world.home / "data/b").unlink()
    assert world.wait(world.create(job, extra)) == ["completed"] * 2
    assert sorted(tree(world.home / "copy")) == ["a", "declared"]

    def replaced(folder):
        return sorted(
            p.read_text() for p in folder.glob(".torc-files/replaced/**/*") if p.is_file()
        )

    assert replaced(world.far) == ["somebody's edit"]
    assert replaced(world.home) == ["copy/stale/old", "data/b"]


def test_workflows_that_share_a_runners_folder_do_not_get_each_others_files(world):
    homes = [world.home / name for name in "ab"]
    pause = f"touch {world.folder}/started; {wait_for(world.folder / 'go')}"
    job = COPY | {"command": f"{pause}; cp in out"}
    for home in homes:
        world.write(f"{home.name}/in", home.name)
    workflows = [world.create(job, home=home) for home in homes]
    with serving_files(world.store, None):
        world.start_far()
        wait_until((world.folder / "started").exists)
        wait_until(lambda: all(world.statuses(each) == ["running"] for each in workflows))
        (world.folder / "go").touch()
        assert [world.wait(each) for each in workflows] == [["completed"]] * 2
    assert [(home / "out").read_text() for home in homes] == ["a", "b"]


def test_nothing_outside_either_folder_is_read_or_written(world):
    (outside := world.folder / "outside").mkdir()
    (secret := outside / "secret").write_text("secret")
    (world.home / "link").symlink_to(secret)
    (world.home / "exit").symlink_to(outside)
    (world.home / "folder").mkdir()
    (world.home / "folder/inner").symlink_to(secret)
    os.mkfifo(world.home / "pipe")
    world.write("in")
    cases = [
        ({"reads": ["link"]}, "'link' leads outside"),
        ({"reads": ["exit/secret"]}, "'exit/secret' leads outside"),
        ({"reads": ["folder"]}, "'folder/inner' leads outside"),
        ({"reads": ["../outside/secret"]}, "'../outside/secret' leads outside"),
        ({"reads": ["pipe"]}, "neither a file nor a folder"),
        ({"writes": ["../up"]}, "'../up' leads outside"),
        ({"writes": [".torc-files/travelled"]}, "leads outside"),
        ({"writes": ["exit/new"], "command": "echo x > exit/new"}, "'exit/new' leads outside"),
        ({"writes": ["leak"], "command": f"ln -s {secret} leak"}, "'leak' leads outside"),
    ]
    world.start_far(workdir=None)
    workflow = world.create(*({"command": "true"} | job for job, _ in cases))
    assert world.wait(workflow) == ["failed"] * len(cases)
    for index, (_, complaint) in enumerate(cases):
        [result] = world.results(workflow, index)
        assert (result.measures.cause, complaint in result.measures.tail) == ("transfer", True)
    assert os.listdir(outside) == ["secret"]
    assert not (world.home / "leak").exists()
    copies = (p for p in world.folder.glob("far*/**/*") if p.is_file() and not p.is_symlink())
    assert not any(path.read_bytes() == b"secret" for path in copies)


def test_an_absolute_path_does_not_travel_and_is_used_where_the_job_runs(world):
    (shared := world.folder / "shared").write_text("everywhere")
    world.start_far(workdir=None)
    job = {"command": f"cp {shared} out", "reads": [str(shared)], "writes": ["out"]}
    assert world.wait(world.create(job)) == ["completed"]
    assert (world.home / "out").read_text() == "everywhere"


@pytest.mark.parametrize("mode", ["separate", "packed"])
def test_logs_come_home_and_are_read_there_once_their_machine_is_gone(world, mode):
    jobs = [{"command": f"echo out{n}; echo err{n} >&2; exit {n}"} for n in range(2)]
    workflow = world.create(*jobs, execution_config={"stdio": {"mode": mode}})
    runner = world.start_far()
    wait_until(lambda: world.statuses(workflow) == ["completed", "failed"])  # With nobody at home.
    with serving_files(world.store, workflow):
        wait_until(lambda: len(list(world.home.glob("torc_output/job_stdio/*"))) == 4)
    runner.stop()
    shutil.rmtree(world.folder / "far_output")
    for n, job in enumerate(world.store.jobs.read(workflow)):
        log = AttemptLog(world.store, job.id)
        assert [log.chunk(s).data for s in ("stdout", "stderr")] == [b"out%d\n" % n, b"err%d\n" % n]


def test_a_dependent_finds_the_log_at_home(world):
    reader = {"command": "cat torc_output/job_stdio/*j1_*.o > seen", "labels": []}
    workflow = world.create({"command": "echo said"}, reader | {"depends_on": ["j0"]})
    here = world.start_here(workflow)
    wait_until(
        lambda: world.store.broker.call("PUBLISH", f"{world.store.broker.key.prefix}to:wf:1", "")
    )
    world.start_far()
    here.result(TIMEOUT)
    assert (world.home / "seen").read_text() == "said\n"


@pytest.mark.parametrize("words", [["watch", 1, "--persistent"], ["run", "--persistent"], []])
def test_a_watch_a_daemon_and_the_supervisor_serve_files(world, torc, words):
    world.write("in", "text")
    workflow = world.create(COPY)
    world.start_far()
    torc.program += "" if words else "-supervisor"
    torc.start(*words)
    wait_until(lambda: world.statuses(workflow) == ["completed"])
    assert (world.home / "out").read_text() == "text"
    world.is_audited = bool(words)  # The audit does not know the supervisor's own keys.
