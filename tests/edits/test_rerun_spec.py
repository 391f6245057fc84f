"""`torc rerun` with an edited spec, as a user types it."""

import json

import pytest
import yaml
from msgspec.structs import replace

from tests.cli.jobs import job
from tests.store.helpers import Player
from torc import Client, NewJob
from torc.model.workflow import UserData
from torc.services.jobs.spawning import SpawnRequest, spawn
from torc.store import Edit

STUDY = """
name: study
parameters: {seed: "1:3"}
files:
  - {name: "out_{seed}", path: "out_{seed}.txt", use_parameters: [seed]}
  - {name: report, path: report.txt}
jobs:
  - name: "sim_{seed}"
    command: "echo sim_{seed} >> ran; echo {seed} > ${files.output.out_{seed}}"
    use_parameters: [seed]
  - name: report
    command: "echo report >> ran; cat out_*.txt > ${files.output.report}"
    input_file_regexes: [^out_]
"""


def logged(name, command="true", **fields):
    return job(name, f"echo {name} >> ran; {command}", **fields)


def ran(cli):
    """The jobs that have run since the last call."""
    log = cli.cwd / "ran"
    names = sorted(log.read_text().split())
    log.write_text("")
    return names


def write(cli, *jobs, **top):
    (cli.cwd / "study.yaml").write_text(yaml.dump({"name": "study", "jobs": list(jobs)} | top))


def edit(cli, old, new, name="study.yaml"):
    text = (cli.cwd / name).read_text()
    assert old in text
    (cli.cwd / name).write_text(text.replace(old, new))


def reasons(cli, *args):
    return {each["name"]: each["reason"] for each in cli.items("rerun", *args, "--dry-run")}


def finished(cli, store, *jobs, **top):
    """Create workflow 1 from study.yaml, and complete its jobs without running them."""
    write(cli, *jobs, **top)
    cli("create", "study.yaml")
    Player(store, 1, 8).run_all()


@pytest.fixture
def study(cli):
    (cli.cwd / "study.yaml").write_text(STUDY)
    cli("run", "study.yaml")
    ran(cli)


def test_one_more_seed_runs_one_simulation_and_the_report(cli, study):
    ids = cli.column("id", "jobs", "list", 1)
    edit(cli, "1:3", "1:4")
    assert "study.yaml has changed" in cli("rerun", 1).stderr
    assert reasons(cli, "study.yaml") == {"report": "its inputs changed", "sim_4": "it is new"}
    assert ran(cli) == [] and len(cli.statuses(1)) == 4

    assert "1 job added" in cli("rerun", "study.yaml").stderr
    assert ran(cli) == ["report", "sim_4"]
    assert (cli.cwd / "report.txt").read_text().split() == ["1", "2", "3", "4"]
    jobs = cli.items("jobs", "list", 1)
    assert [each["id"] for each in jobs[:4]] == ids and jobs[4]["parameters"] == {"seed": "4"}
    assert "sim_{seed}" in (graph := cli("graph", 1).stdout) and "sim_4" not in graph
    assert "has changed" not in cli("rerun", 1).stderr
    assert "nothing to run again" in cli("rerun", "study.yaml").stdout
    assert cli.json("workflows", "get", 1)["run_id"] == 2


def test_jobs_that_left_the_spec_leave_the_workflow_and_their_files_stay(cli, study):
    edit(cli, "1:3", "2:3")
    assert reasons(cli, 1, "--spec", "study.yaml") == {
        "report": "its inputs changed",
        "sim_1": "it left the spec, and is removed",
    }
    cli("rerun", 1, "--spec", "study.yaml")
    assert ran(cli) == ["report"] and list(cli.statuses(1)) == ["sim_2", "sim_3", "report"]
    assert cli.column("name", "files", "list", 1) == ["out_2", "out_3", "report"]
    assert (cli.cwd / "out_1.txt").exists()


def test_each_kind_of_change_has_its_reason_and_resources_rerun_nothing(cli, store):
    (cli.cwd / "a").touch(), (cli.cwd / "b").touch()
    changes = {
        "its command changed": {"command": "false"},
        "its environment changed": {"env": {"A": "1"}},
        "its working directory changed": {"workdir": "sub"},
        "its invocation script changed": {"invocation_script": "env"},
        "`strict` changed": {"strict": True},
        "its inputs changed": {"input_files": ["kept"]},
        "its outputs changed": {"output_files": ["made"]},
        "its dependencies changed": {"depends_on": ["same"]},
    }
    others = [
        job("same"),
        job("moved", input_files=["moved"]),
        job("tuned", input_user_data=["rate"]),
    ]
    files = [{"name": name, "path": "a"} for name in ("kept", "moved")]
    files.append({"name": "made", "path": "made"})
    data = [{"name": "rate", "data": 1}]
    finished(cli, store, *map(job, changes), *others, files=files, user_data=data)

    files[0]["path"], files[1]["path"], data[0]["data"] = "./a", "b", 2
    others[0] |= {"priority": 5, "labels": ["gpu"], "timeout": "1h", "failure_handler": "again"}
    handlers = [{"name": "again", "rules": [{"match_all_exit_codes": True}]}]
    edited = (job(reason) | fields for reason, fields in changes.items())
    write(cli, *edited, *others, files=files, user_data=data, failure_handlers=handlers)
    assert reasons(cli, "study.yaml") == {reason: reason for reason in changes} | {
        "moved": "file 'moved' has another path",
        "tuned": "user data 'rate' changed",
    }
    cli("rerun", "study.yaml", "--no-run")
    same = cli.json("jobs", "get", cli.job_id(1, "same"))
    assert (same["status"], same["priority"], same["labels"]) == ("completed", 5, ["gpu"])
    assert cli.column("id", "failure-handlers", "list", 1) == [same["failure_handler_id"]]


def test_the_workflows_variables_and_setup_reach_the_jobs_that_they_affect(cli):
    jobs = [logged("plain", "echo $A$B > plain"), logged("own", "echo $B > own", env={"A": "x"})]
    write(cli, *jobs, env={"A": "1"})
    cli("run", "study.yaml")
    ran(cli)
    write(cli, *jobs, env={"A": "2"})
    cli("rerun", "study.yaml")
    assert ran(cli) == ["plain"]
    write(cli, *jobs, env={"A": "2"}, setup="export B=3")
    assert set(reasons(cli, "study.yaml").values()) == {"the setup changed"}
    cli("rerun", "study.yaml")
    assert [(cli.cwd / name).read_text() for name in ("plain", "own")] == ["23\n", "3\n"]


def test_actions_follow_the_edit(cli):
    def actions(start):
        def action(trigger, word, **more):
            kind = {"trigger_type": trigger, "action_type": "run_commands"}
            return kind | {"commands": [f"echo {word} >> {cli.cwd}/ran"]} | more

        return [
            action("on_workflow_start", "begin"),
            action("on_workflow_start", start),
            action("on_jobs_complete", "after_a", jobs=["a"]),
            action("on_jobs_complete", "after_b", job_name_regexes=["^b"]),
            action("on_workflow_complete", "end"),
        ]

    write(cli, job("a"), job("b1"), actions=actions("old"))
    cli("run", "study.yaml")
    assert ran(cli) == ["after_a", "after_b", "begin", "end", "old"]
    write(cli, job("b2"), job("a"), job("b1"), actions=actions("new"))
    cli("rerun", "study.yaml")
    assert ran(cli) == ["after_b", "end", "new"]
    assert len(cli.items("workflows", "list-actions", 1)) == 5


def test_jobs_added_by_hand_stay_and_spawned_ones_go_with_their_spawner(cli, store):
    client = Client(store=store)
    spec = [job("first"), job("middle", depends_on=["first"]), job("boss"), job("stays")]
    write(cli, *spec, user_data=[{"name": "shared", "data": 1}, {"name": "unused", "data": 1}])
    cli("create", "study.yaml")
    for parent, child in (("boss", "child"), ("child", "grandchild"), ("stays", "nephew")):
        request = SpawnRequest(jobs=(NewJob(child, "true"),))
        spawn(store, client.caller, client.job_named(1, parent).id, request)
    client.user_data.add(1, UserData("note", "mine"))
    own = NewJob("own", "true", depends_on=["middle"], input_user_data=["shared"])
    client.add_jobs(1, [own, NewJob("adopted", "true")])
    Player(store, 1, 8).run_all()

    write(cli, job("nephew"), *spec)
    assert "has a spawned job named 'nephew'" in cli.refuses("rerun", "study.yaml")
    write(cli, spec[0], spec[3], job("adopted"))
    for workflow in (client.import_workflow(client.export_workflow(1, results=True)), 1):
        done = client.rerun(workflow, spec="study.yaml")
        assert set(done.removed.values()) == {"middle", "boss", "child", "grandchild"}
        assert list(done.reasons.values()) == ["its dependencies changed"]
        assert list(cli.statuses(workflow)) == ["first", "stays", "nephew", "own", "adopted"]
        assert list(store.jobs.upstream(workflow, client.job_named(workflow, "own").index)) == [0]
        names = {row.value.name for row in client.user_data.all(workflow)}
        assert {name for name in names if "lineage" not in name} == {"shared", "note"}
    write(cli, spec[0], spec[3])
    assert list(client.rerun(1, spec="study.yaml").removed.values()) == ["adopted"]


def test_what_jobs_wrote_or_a_recovery_gave_stays_until_the_spec_changes_it(cli, store):
    client = Client(store=store)
    needs = [{"name": "big", "num_cpus": 1, "memory": "2m"}]
    data = [{"name": "count", "data": 0}, {"name": "secret"}]
    counter = job("counter", output_user_data=["count"], resource_requirements="big")
    finished(cli, store, counter, user_data=data, resource_requirements=needs)
    for row in client.user_data.all(1):
        client.user_data.update(row.id, data=7)
    more = replace(client.job(1).profile.requirement, memory_bytes=2**30)
    store.jobs.edit(1, [0], Edit(profile=lambda profile: replace(profile, requirement=more)))

    def state():
        values = [row.value.data for row in client.user_data.all(1)]
        return values, client.job(1).profile.requirement.memory_bytes >> 20

    assert not client.rerun(1, spec="study.yaml").reasons and state() == ([7, 7], 1024)
    data[0]["data"], needs[0]["memory"] = 1, "3m"
    write(cli, counter, user_data=data, resource_requirements=needs)
    assert client.rerun(1, spec="study.yaml").reasons and state() == ([1, 7], 3)


def test_ephemeral_data_is_cleared_when_an_edit_reruns_its_writer(cli, store):
    data = [{"name": name, "is_ephemeral": True} for name in "ab"]
    jobs = [job(name, output_user_data=[name]) for name in "ab"]
    finished(cli, store, *jobs, user_data=data)
    client = Client(store=store)
    for row in client.user_data.all(1):
        client.user_data.update(row.id, data=7)
    write(cli, jobs[0] | {"command": "false"}, jobs[1], user_data=data)
    client.rerun(1, spec="study.yaml")
    assert [row.value.data for row in client.user_data.all(1)] == [None, 7]


def test_env_reaches_only_the_jobs_that_run_again(cli):
    jobs = [logged("good"), logged("bad", 'test "$MODE" = "a=b c"')]
    write(cli, *jobs, logged("after", "echo $MODE > mode", depends_on=["bad"]))
    cli("run", "study.yaml", code=1)
    ran(cli)
    assert "NAME=VALUE" in cli.refuses("rerun", 1, "--env", "MODE", code=2)
    assert "must be letters" in cli.refuses("rerun", 1, "--env", "A B=1")
    cli("rerun", 1, "--env", "MODE=a=b c")
    assert ran(cli) == ["after", "bad"] and (cli.cwd / "mode").read_text() == "a=b c\n"
    assert "env" not in cli.json("jobs", "get", 1)
    assert reasons(cli, 1) == {}
    assert reasons(cli, "study.yaml") == dict.fromkeys(("bad", "after"), "its environment changed")


def test_an_edit_that_is_refused_changes_nothing(cli, store):
    finished(cli, store, job("a"), job("b"))
    before = cli.export(1) | {"exported_at": ""}
    absent = {"files": [{"name": "absent", "path": "absent"}]}
    for message, jobs, top in (
        ("missing: absent", [job("a", input_files=["absent"])], absent),
        ("no limit named 'seat'", [job("a", limits={"seat": 1})], {}),
        ("unknown job 'c'", [job("a", depends_on=["c"])], {}),
    ):
        write(cli, *jobs, **top)
        assert message in cli.refuses("rerun", "study.yaml")
        assert cli.export(1) | {"exported_at": ""} == before


def test_a_file_finds_the_newest_workflow_that_its_user_made_from_it(cli, store, monkeypatch):
    (cli.cwd / "table.csv").write_text("n\n1\n")
    write(cli, job("j{n}", parameters_file="table.csv"))
    assert "`torc run study.yaml` makes one" in cli.refuses("rerun", "study.yaml")
    assert "neither" in cli.refuses("rerun", "nothing.yaml")
    cli("create", "study.yaml"), cli("create", "study.yaml", "--no-resource-monitoring")
    cli.create([job("unrelated")])
    with monkeypatch.context() as patch:
        patch.setenv("TORC_USERNAME", "bob")
        cli("create", "study.yaml")
    (cli.cwd / "table.csv").write_text("n\n1\n2\n")
    assert "table.csv has changed" in cli("rerun", 2, "--dry-run").stderr

    (cli.cwd / "sub").mkdir()
    monkeypatch.chdir(cli.cwd / "sub")
    for _ in range(2):
        assert cli.json("rerun", "../study.yaml", "--no-run")["workflow_id"] == 2
    assert list(cli.statuses(2)) == ["j1", "j2"]
    assert store.workflows.get(2).settings.resource_monitor.jobs is None
    assert "not both" in cli.refuses("rerun", "../study.yaml", "--spec", "x.yaml", code=2)


def test_a_task_file_keeps_its_run_directories_when_edited_from_elsewhere(cli, store, monkeypatch):
    tasks = [{"name": "a", "run": "echo a"}, {"name": "b", "run": "echo b"}]
    (cli.cwd / "flow.yaml").write_text(json.dumps({"tasks": tasks}))
    cli("create", "flow.yaml")
    Player(store, 1, 8).run_all()
    edit(cli, "echo b", "echo c", "flow.yaml")
    (cli.cwd / "sub").mkdir()
    monkeypatch.chdir(cli.cwd / "sub")
    assert reasons(cli, "../flow.yaml") == {"b": "its command changed"}


def test_a_workflow_without_a_record_of_its_spec_takes_its_first_jobs_for_it(cli, store):
    finished(cli, store, job("a"), job("b"))
    store.documents.update(1, "spec_rows", object, lambda _: None)
    Client(store=store).add_jobs(1, [NewJob("own", "true")])
    write(cli, job("a"))
    cli("rerun", 1, "--spec", "study.yaml", "--no-run")
    assert list(cli.statuses(1)) == ["a", "own"]


def test_a_spec_that_catches_up_with_user_data_reruns_nothing(cli):
    train = logged("train", "echo ${user_data.input.rate} > out")
    write(cli, train, user_data=[{"name": "rate", "data": 1}])
    cli("run", "study.yaml")
    cli("user-data", "update", 1, "--data", "2")
    cli("rerun", 1)
    assert ran(cli) == ["train", "train"]
    write(cli, train, user_data=[{"name": "rate", "data": 2}])
    assert "nothing to run again" in cli("rerun", "study.yaml").stdout
    write(cli, train, user_data=[{"name": "rate", "data": 3}])
    assert reasons(cli, "study.yaml") == {"train": "user data 'rate' changed"}
    cli("rerun", "study.yaml")
    assert (cli.cwd / "out").read_text() == "3\n"


def test_an_edit_that_makes_the_same_outputs_spares_their_readers(cli, study):
    edit(cli, "echo {seed} >", "echo  {seed} >")
    edit(cli, "path: report.txt", "path: report.txt, allow_unchanged: true")
    assert "only if" in reasons(cli, "study.yaml")["report"]
    assert "gets the variables" in reasons(cli, "study.yaml", "--env", "A=1")["report"]
    cli("rerun", "study.yaml")
    assert ran(cli) == ["sim_1", "sim_2", "sim_3"]
