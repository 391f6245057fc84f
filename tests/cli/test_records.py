"""Listing and changing jobs, tables, events and limits."""

import json
import signal

import pytest

from tests.cli.jobs import job
from tests.runner.jobs import needs
from tests.store.helpers import Player
from tests.support import wait_until


@pytest.fixture
def five(cli):
    priorities = {"a": 2, "b": 10, "c": 0, "d": 2}
    jobs = [job(name, priority=priority) for name, priority in priorities.items()]
    return cli.create([*jobs, job("e", depends_on=["b"], labels=["x"])])


@pytest.mark.parametrize(
    ("flags", "names"),
    [
        ("", "abcde"),
        ("--limit 2 --offset 1", "bc"),
        ("--limit 0", ""),
        ("--offset 9", ""),
        ("--reverse-sort -l 2", "ed"),
        ("--sort-by priority", "ceadb"),
        ("--sort-by priority --reverse-sort --offset 1 -l 2", "ad"),
        ("--sort-by labels --reverse-sort -l 1", "e"),
        ("-s blocked,FAILED", "e"),
        ("-s ready --offset 3", "d"),
        ("--upstream-job-id 2", "e"),
    ],
)
def test_jobs_are_narrowed_sorted_and_paged(cli, five, flags, names):
    assert "".join(cli.column("name", "jobs", "list", five, *flags.split())) == names


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("jobs list 1 --sort-by priorty", "did you mean 'priority'"),
        ("jobs list 1 -s done", "'done' is not a status"),
        ("jobs list 1 -x colour", "no column 'colour'"),
        ("jobs list", "give a workflow's id"),
        ("jobs update 1 --priority -1", "'priority' must be at least 0"),
        ("jobs update 1 --name b", "already has a job named 'b'"),
        ("jobs update 1 --priority 7 --runtime 2", "not a duration"),
        ("jobs create 1 -n f -c ls -b 99", "no job 99"),
        ("jobs create 1 -n a -c ls", "already has a job named 'a'"),
        ("jobs create-from-file 1 absent.txt", "absent.txt: cannot read"),
        ("jobs delete 1 99", "no job 99"),
        ("user-data create 1 -n x -d {oops", "--data is not JSON"),
        ("resource-requirements create 1 -n x --num-cpus 0", "num_cpus must be"),
        ("resource-requirements create 1 -n default", "already has"),
        ("resource-requirements delete 1", "cannot be deleted"),
        ("events create 1 -d 3", "must be a JSON object"),
        ("limits set x -- -1", "from 0 to"),
        ("limits delete x", "no limit named 'x'"),
    ],
)
def test_bad_input_names_its_cause_and_changes_nothing(cli, five, command, message):
    before = cli.items("jobs", "list", five)
    assert message in cli.refuses(*command.split())
    assert cli.items("jobs", "list", five) == before


@pytest.mark.parametrize("number", [99, 0, 10**30])
def test_an_unknown_id_is_an_error_for_every_command(cli, five, number):
    commands = """status, cancel, rerun, delete --force, workflows get, workflows export,
        workflows init, workflows list-actions, workflows update -n x, jobs list, jobs get,
        jobs running, jobs cancel, jobs delete-all, results list, results get, files list,
        files get, files create -n x -p x, user-data list-missing, user-data delete,
        job-dependencies job-job, job-dependencies job-file, events list, events monitor,
        events create -d {}, compute-nodes list, compute-nodes get, compute-nodes evict"""
    for command in commands.split(","):
        assert "there is no " in cli.refuses("-f", "json", *command.split(), number), command


def test_a_workflow_is_built_command_by_command(cli):
    workflow = cli.json("workflows", "new", "-n", "built")["id"]
    file = cli.json("files", "create", workflow, "-n", "data", "-p", "data.txt")["id"]
    large = cli.json("resource-requirements", "create", workflow, "-n", "large", "-m", "1g")["id"]
    reader = cli.json("jobs", "create", workflow, "-n", "read", "-c", "cp data.txt out", "-i", file)
    writes = ("-n", "write", "-c", "echo hi > data.txt", "-o", file, "-r", large)
    writer = cli.json("jobs", "create", workflow, *writes)
    assert (reader["status"], writer["resource_requirements_id"]) == ("uninitialized", large)
    cli("run", workflow, "-j", 1)
    assert (cli.cwd / "out").read_text() == "hi\n"
    assert cli.json("jobs", "get", reader["id"])["depends_on_job_ids"] == [writer["id"]]
    assert cli.column("depends_on_job_name", "job-dependencies", "job-job", workflow) == ["write"]
    (link,) = cli.items("job-dependencies", "job-file", workflow)
    assert (link["producer_job_name"], link["consumer_job_name"]) == ("write", "read")
    assert cli.column("id", "files", "list", 1, "--produced-by-job-id", reader["id"]) == []


def test_jobs_come_from_a_file_with_free_names(cli):
    workflow = cli.create([job("job3")])
    flags = ("--cpus-per-job", 2, "--memory-per-job", "1g")
    cli("jobs", "create-from-file", workflow, "-", *flags, input="echo 1\n\n# no\necho 2\n")
    added = cli.items("jobs", "list", workflow)[1:]
    assert [(j["name"], j["command"]) for j in added] == [("job2", "echo 1"), ("job4", "echo 2")]
    requirement = cli.json("resource-requirements", "get", added[0]["resource_requirements_id"])
    assert (requirement["num_cpus"], requirement["memory"]) == (2, "1g")


@pytest.mark.slow
def test_jobs_that_declare_only_cpus_are_not_held_to_the_default_memory(cli):
    monitor = {"enabled": True, "sample_interval_seconds": 0.1}
    workflow = cli.create([], "--hold", resource_monitor=monitor)
    command = "text=$(seq 1000000); sleep 1.5; true"
    cli("jobs", "create-from-file", workflow, "-", "--cpus-per-job", 2, input=command)
    cli("run", workflow, "--num-cpus", 2)
    (result,) = cli.items("results", "list", workflow)
    assert (result["status"], result["peak_memory_bytes"] > 2**20) == ("completed", True)


def test_deleting_a_job_releases_its_dependents_and_canceling_does_not(cli):
    jobs = [job("a"), job("b"), job("after_a", depends_on=["a"]), job("after_b", depends_on=["b"])]
    workflow = cli.create(jobs)
    cli("jobs", "delete", 1)
    assert cli.json("jobs", "cancel", 2)["canceled"] == [2]
    assert cli.statuses(workflow) == {"b": "canceled", "after_a": "ready", "after_b": "canceled"}
    assert cli.json("jobs", "get", 3)["depends_on_job_ids"] == []
    cli("jobs", "delete-all", workflow, "--no-prompts")
    assert cli.statuses(workflow) == {}


def test_a_changed_requirement_reaches_the_queue_of_every_job_that_has_it(cli, store):
    jobs = [job(name, resource_requirements="small") for name in "ab"]
    workflow = cli.create(jobs, resource_requirements=[needs("small", num_cpus=8)])
    player = Player(store, workflow, cpus=2)
    assert player.claim() == []
    cli("resource-requirements", "update", 1, "--num-cpus", 1, "-n", "tiny")
    cli("jobs", "update", 1, "--runtime", "3h")
    assert player.claim() == ["a", "b"]
    assert player.held["b"].profile.requirement.runtime_seconds == 3 * 3600
    assert "job 1 uses" in cli.refuses("resource-requirements", "delete", 1)


def test_user_data_links_jobs_and_can_be_missing(cli):
    workflow = cli.create([job("reader"), job("writer")], "--hold")
    cli("user-data", "create", 1, "-n", "passed", "--consumer-job-id", 1, "--producer-job-id", 2)
    cli("user-data", "create", 1, "-n", "given", "--consumer-job-id", 1, "--ephemeral")
    assert cli.column("name", "user-data", "list-missing", workflow) == ["given"]
    assert "user data 'given'" in cli.refuses("workflows", "init", workflow)
    assert cli.json("user-data", "update", 2, "-d", "-", input='{"k": [1]}')["data"] == {"k": [1]}
    cli("workflows", "init", workflow)
    assert cli.statuses(workflow) == {"reader": "blocked", "writer": "ready"}
    assert cli.column("name", "user-data", "list", 1, "--is-ephemeral", "true") == ["given"]
    assert len(cli.items("job-dependencies", "job-user-data", workflow)) == 2
    cleared = cli.json("user-data", "update", 2, "-d", "null", "--ephemeral", "false")
    assert (cleared["data"], cleared["is_ephemeral"]) == (None, False)
    cli("user-data", "delete-all", workflow)
    assert cli.json("jobs", "get", 1)["input_user_data_ids"] == []


def test_failure_handlers_show_their_defaults(cli):
    cli.create([], failure_handlers=[{"name": "again", "rules": [{"exit_codes": [3]}]}])
    (rule,) = cli.json("failure-handlers", "get", 1)["rules"]
    assert (rule["exit_codes"], rule["max_retries"]) == ([3], 3)


def test_events_are_listed_by_type(cli):
    cli("run", cli.spec([job("a"), job("b", "false")]), code=1)
    cli("events", "create", 1, "-t", "note", "-d", '{"text": "hi"}')
    assert cli.column("job_name", "events", "list", 1, "-t", "job_failed") == ["b"]
    workflow_events = ["workflow_created", "workflow_started", "workflow_completed"]
    assert cli.column("type", "events", "list", 1, "--category", "workflow") == workflow_events
    assert cli.items("events", "list", 1, "--reverse-sort") == cli.items("events", "list", 1)[::-1]
    assert cli.json("events", "get-latest-event", 1)["data"] == {"text": "hi"}


def test_monitor_prints_events_as_they_happen_and_ends_with_the_workflow(cli):
    workflow = cli.create([job("a"), job("b", "false")])
    flags = ("-f", "json", "--level", "error", "--filename", "copy")
    monitor = cli.start("events", "monitor", workflow, *flags)
    assert "Following" in monitor.stderr.readline()
    cli("run", workflow)
    out, _ = monitor.communicate(timeout=30)
    assert [json.loads(line)["job_name"] for line in out.splitlines()] == ["b"]
    assert (cli.cwd / "copy").read_text() == out


def test_a_limit_counts_what_jobs_hold(cli, store):
    jobs = [job("sim{i}", limits={"vcs": 1}, parameters={"i": "1:4"})]
    assert "torc limits set vcs" in cli.refuses("create", cli.spec(jobs))
    cli("limits", "set", "vcs", 2)
    assert len(Player(store, cli.create(jobs), cpus=9).claim()) == 2
    (listed,) = cli.items("limits", "list")
    assert listed == {"name": "vcs", "total": 2, "used": 2, "free": 0, "set_by": "ada"} | {
        "holder_job_ids": [1, 2],
        "waiting_jobs": 2,
        "waiting_workflow_ids": [1],
        "count_age_seconds": None,
    }
    assert "running jobs use" in cli.refuses("limits", "delete", "vcs")
    follow = ("--follow", "echo 3", "--once")
    # The two jobs may not have checked theirs out, which are then among the three.
    assert cli.json("limits", "set", "vcs", *follow)["total"] == 3
    assert cli.json("limits", "set", "vcs", *follow, "--checkout", 0)["total"] == 5
    assert cli.json("limits", "set", "vcs", 4, *follow, "--checkout", 0)["total"] == 4
    assert cli.items("limits", "list")[0]["count_age_seconds"] >= 0


def test_a_limit_follows_a_command_and_closes_while_that_fails(cli):
    def becomes(total):
        wait_until(lambda: cli.column("total", "limits", "list") == [total])

    assert "one whole number" in cli.refuses("limits", "set", "x", "--follow", "echo 3 of 10")
    free = cli.cwd / "free"
    free.write_text("3\n")
    follower = cli.start("limits", "set", "vcs", "--follow", "cat free", "--every", "0.1s")
    becomes(3)
    free.unlink()
    becomes(0)
    free.write_text("7\n")
    becomes(7)
    follower.send_signal(signal.SIGTERM)
    assert "exited with 1" in follower.communicate(timeout=30)[1]
