"""Contents decide what a rerun runs."""

import os
import shutil
import socket

import pytest

from tests.reruns.helpers import CONDITIONAL, files, logged, put, ran, reasons, text
from tests.store.helpers import Player
from torc.files import fingerprints


@pytest.fixture
def chain(cli):
    """in -> mid -> out in the folder `a`, completed."""
    put(cli, "a/in", "1")
    jobs = [
        logged("first", "cp in mid", ["in"], ["mid"]),
        logged("second", "cp mid out", ["./mid"], ["out"]),
    ]
    cli("run", cli.spec(jobs, files=files("in", "mid", "./mid", "out")), "--workdir", "a")
    assert (ran(cli, "a"), text(cli, "a/out")) == (["first", "second"], "1")


def test_touching_files_changes_nothing(cli, chain):
    for name in ("in", "mid", "out"):
        os.utime(cli.cwd / "a" / name, (5, 5))
    assert reasons(cli, "rerun", 1) == {}


def test_an_edit_that_keeps_size_and_time_is_seen_under_any_spelling(cli, chain):
    old = (cli.cwd / "a/in").stat()
    put(cli, "a/in", "2")
    os.utime(cli.cwd / "a/in", ns=(old.st_atime_ns, old.st_mtime_ns))
    cli("rerun", 1)
    assert text(cli, "a/out") == "2"


def test_no_file_is_read_whose_size_and_times_are_unchanged(cli, chain, monkeypatch):
    reads, read = [], fingerprints.digest_of_file
    monkeypatch.setattr(fingerprints, "digest_of_file", lambda p: reads.append(p) or read(p))
    cli("rerun", 1)
    assert reads == []
    (cli.cwd / "a/in").touch()
    cli("rerun", 1)
    assert set(reads) == {str(cli.cwd / "a/in")}
    reads.clear()
    cli("rerun", 1)
    assert reads == []


def test_tokens_are_filled_when_the_job_starts(cli):
    put(cli, "one", "1")
    put(cli, "other", "2")
    command = "echo ${user_data.input.lr} $(cat ${files.input.in}) > ${files.output.out}"
    job = logged("train", command, invocation_script="env SEEN=${user_data.input.lr} bash -c :;")
    spec = cli.spec(
        [job],
        files=[{"name": "in", "path": "one"}, *files("out")],
        user_data=[{"name": "lr", "data": 0.1}],
    )
    spec.write_text(spec.read_text().replace("0.1", "0.10"))
    cli("run", spec)
    assert text(cli, "out") == "0.10 1"
    cli("user-data", "update", 1, "--data", "0.25", "--name", "rate")
    cli("files", "update", 1, "--path", "other")
    cli("files", "update", 2, "--path", "out2", "--name", "result")
    cli("rerun", 1)
    assert text(cli, "out2") == "0.25 2"
    assert reasons(cli, "rerun", 1) == {}
    cli("jobs", "update", 1, "--command", "echo a much longer command than it had before > out2")
    cli("rerun", 1)
    assert text(cli, "out2") == "a much longer command than it had before"


def test_a_job_gets_what_the_job_before_it_has_just_stored(cli):
    torc = cli.program
    store = f"{torc} user-data update lr --data 2 && {torc} files update 1 --path new"
    jobs = [
        logged("early", "echo ${user_data.input.seed} > ${files.output.out}; " + store),
        logged("late", "echo ${user_data.input.lr} > ${files.output.out}", depends_on=["early"]),
    ]
    jobs[0]["input_user_data"] = ["lr"]
    data = [{"name": "lr", "data": 1}, {"name": "seed", "data": 1}]
    cli("run", cli.spec(jobs, files=files("out"), user_data=data))
    assert (text(cli, "out"), text(cli, "new")) == ("1", "2")


def test_a_job_is_not_outdated_by_its_own_writing(cli):
    put(cli, "count", "1\n")
    command = f"echo 1 >> count; {cli.program} user-data update state --data 5"
    own = {"input_user_data": ["state"], "output_user_data": ["state"]}
    job = logged("self", command, ["count"], ["count"], **own)
    cli("run", cli.spec([job], files=files("count"), user_data=[{"name": "state", "data": 1}]))
    assert reasons(cli, "rerun", 1) == {}


@pytest.mark.parametrize("folder", ["data", "."])
def test_a_folder_stands_for_its_files_less_outputs_and_logs(cli, folder):
    put(cli, "w/data/deep/a", "1")
    job = {
        "name": "sum",
        "command": "echo loud; cat data/deep/* > data/sum; date +%N >> data/sum",
        "input_files": [folder],
        "output_files": ["data/sum"],
    }
    spec = cli.spec([job], files=files(folder, "data/sum"))
    cli("run", spec, "--workdir", "w", "-o", "w/data/logs")
    assert reasons(cli, "rerun", 1) == {}
    for edit in (
        lambda: put(cli, "w/data/deep/a", "2"),
        lambda: put(cli, "w/data/deep/b", "3"),
        (cli.cwd / "w/data/deep/a").unlink,
    ):
        edit()
        assert reasons(cli, "rerun", 1) == {"sum": f"input {folder} changed"}
        cli("rerun", 1)
        assert reasons(cli, "rerun", 1) == {}


def test_a_job_that_edits_a_file_in_place_gets_it_fresh(cli):
    put(cli, "suffix", "b")
    jobs = [
        logged("make", "printf a > f", writes=["f"]),
        logged("append", "cat suffix >> f", ["f", "suffix"], ["f"]),
    ]
    cli("run", cli.spec(jobs, files=files("f", "suffix")))
    assert reasons(cli, "rerun", 1) == {}
    put(cli, "suffix", "c")
    cli("rerun", 1)
    assert text(cli, "f") == "ac"


def test_jobs_can_share_an_output_folder(cli):
    jobs = [logged(name, f"mkdir -p d; echo > d/{name}", writes=["d"]) for name in "abcd"]
    cli("run", cli.spec(jobs, files=files("d")), "-j", 4)
    assert reasons(cli, "rerun", 1) == {}
    (cli.cwd / "d/b").unlink()
    cli("rerun", 1)
    assert sorted(os.listdir("d")) == list("abcd")


def test_many_inputs_take_one_digest(cli, store):
    names = [f"in{number}" for number in range(100)]
    for name in names:
        put(cli, name, name)
    cli("run", cli.spec([logged(job, reads=names) for job in "ab"], files=files(*names)))
    assert {len(each.measures.digests.inputs) for each in store.results.read(1)} == {9}
    assert reasons(cli, "rerun", 1) == {}
    put(cli, "in57", "")
    assert reasons(cli, "rerun", 1) == dict.fromkeys("ab", "one of its 100 inputs changed")


def test_files_are_judged_in_the_folder_where_the_jobs_will_run(cli, chain):
    shutil.copytree("a", "b")
    assert reasons(cli, "rerun", 1, "--workdir", "b") == {}
    put(cli, "b/in", "2")
    expected = {"first": "input in changed", "second": CONDITIONAL}
    assert reasons(cli, "rerun", 1, "--workdir", "b") == expected
    cli("rerun", 1, "--workdir", "b")
    assert (text(cli, "a/out"), text(cli, "b/out")) == ("1", "2")


def test_an_import_is_judged_in_the_importers_copy(cli, chain, monkeypatch):
    cli("workflows", "export", 1, "--include-results", "-o", "export.json")
    shutil.copytree("a", "b", copy_function=shutil.copy)
    monkeypatch.chdir("b")
    cli("workflows", "import", "../export.json")
    assert reasons(cli, "rerun", 2) == {}
    (cli.cwd / "b/out").unlink()
    cli("rerun", 2)
    assert (ran(cli, "a"), ran(cli, "b"), text(cli, "b/out")) == ([], ["second"], "1")


def test_a_machine_that_cannot_see_the_folder_counts_nothing_as_missing(cli, chain, monkeypatch):
    os.rename("a", "moved")
    (cli.cwd / "moved/out").unlink()
    done = cli("rerun", 1)
    assert "nothing to run again" in done.stdout
    assert "cannot see in and 2 more files" in done.stderr
    monkeypatch.chdir("moved")
    assert reasons(cli, "rerun", 1) == {"second": "output out is missing"}


def test_an_output_on_another_machines_disk_is_not_missing(cli, monkeypatch):
    (cli.cwd / "w").mkdir()
    outside = str(cli.cwd / "out")
    job = logged("a", f"echo > {outside}", writes=[outside])
    cli("run", cli.spec([job], files=files(outside)), "--workdir", "w")
    os.unlink(outside)
    assert reasons(cli, "rerun", 1) == {"a": f"output {outside} is missing"}
    monkeypatch.setattr(socket, "gethostname", lambda: "another")
    assert reasons(cli, "rerun", 1) == {}


def test_a_result_without_digests_is_judged_by_times_once(cli, store):
    for name in ("in", "other"):
        put(cli, name, "1")
    jobs = [logged("a", "cp in out", ["in"], ["out"]), logged("b", reads=["other"])]
    player = Player(store, cli.create(jobs, files=files("in", "other", "out")), 2)
    player.claim()
    put(cli, "out", "1")
    player.finish("a", "b")
    os.utime("other", (5, 5))
    assert reasons(cli, "rerun", 1) == {"b": "input other changed"}
    cli("rerun", 1)
    os.utime("in", (5, 5))
    assert (ran(cli), reasons(cli, "rerun", 1)) == (["b"], {})
    put(cli, "in", "2")
    assert reasons(cli, "rerun", 1) == {"a": "input in changed"}


ORCHESTRATOR = """
import json, sys
words = open("plan").read().split()
jobs = [{"name": f"child{at}", "command": f"echo {w} >> made"} for at, w in enumerate(words)]
json.dump({"jobs": jobs, "state": words}, sys.stdout)
"""


@pytest.mark.parametrize("plan", ["c d", "c", "c d e", ""])
def test_an_orchestrator_whose_input_changed_spawns_anew(cli, plan):
    put(cli, "plan", "a b")
    put(cli, "plan.py", ORCHESTRATOR)
    job = logged("plan", f"python3 plan.py | {cli.program} jobs spawn", ["plan"])
    cli("run", cli.spec([job], files=files("plan"), dynamic_jobs={"max_iterations": 1}))
    put(cli, "plan", plan)
    put(cli, "made", "")
    cli("rerun", 1)
    assert sorted(text(cli, "made").split()) == plan.split()
    assert list(cli.statuses(1).values()) == ["completed"] * (1 + len(plan.split()))
    states = [data["state"] for data in cli.column("data", "user-data", "list", 1)]
    assert states == [plan.split()]


@pytest.mark.parametrize("fault", ["exit 1", "kill -INT $PPID; sleep 60"])
@pytest.mark.parametrize("plan", ["a b", "c"])
def test_an_interrupted_orchestrator_keeps_its_jobs_unless_its_input_changed(cli, fault, plan):
    put(cli, "plan", "a b")
    put(cli, "plan.py", ORCHESTRATOR)
    put(cli, "fault", fault)
    job = logged("plan", f"python3 plan.py | {cli.program} jobs spawn; . ./fault", ["plan"])
    cli.start("run", cli.create([job], files=files("plan"))).wait()
    put(cli, "plan", plan)
    put(cli, "fault", "true")
    cli("rerun", 1)
    assert sorted(text(cli, "made").split()) == plan.split()
    assert (cli.job_id(1, "child0") == 2) == (plan == "a b")
