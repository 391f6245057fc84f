import json

import pytest


def commands(cli, *args, **options):
    spec = json.loads(cli("exec", "--dry-run", *args, **options).stdout)
    return [job["command"] for job in spec["jobs"]]


def test_commands_are_the_outer_loop_and_combinations_the_inner(cli):
    flags = ("-c", "a {i}{s}", "-c", "b {i}{s}", "--param", "i=1:2", "--param", "s=[x,y]")
    assert commands(cli, *flags, "--link", "zip") == ["a 1x", "a 2y", "b 1x", "b 2y"]
    assert commands(cli, *flags)[:5] == ["a 1x", "a 1y", "a 2x", "a 2y", "b 1x"]


def test_a_word_stays_one_argument_whatever_fills_it(cli):
    (cli.cwd / "names").write_text("it's; touch injected\ntwo words\n")
    cli("exec", "--param", "name=@names", "--", "touch", "--", "{name}.out")
    made = {path.name for path in cli.cwd.iterdir()} - {"names", "torc_output"}
    assert made == {"it's; touch injected.out", "two words.out"}


@pytest.mark.parametrize(
    "content",
    [
        b"echo \xc3\xa9 # kept\nawk '{print}'",
        b"\xef\xbb\xbfecho \xc3\xa9 # kept\r\n\r\nawk '{print}'\r\n",
        b"#!/bin/sh\r  echo \xc3\xa9 # kept \r \t\r  # comment\rawk '{print}'\r",
    ],
)
def test_a_commands_file_means_the_same_however_it_was_saved(cli, content):
    assert commands(cli, "-C", "-", input=content) == ["echo é # kept", "awk '{print}'"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"ls\necho \xe9", "<stdin>:2: the file is not UTF-8"),
        ("ls".encode("utf-16-le"), "NUL"),
        (b"# nothing\n", "no command"),
    ],
)
def test_an_unreadable_commands_file_is_refused(cli, content, cause):
    assert cause in cli.refuses("exec", "-C", "-", input=content)


@pytest.mark.parametrize(
    "args", [[], ["ls"], ["-c", "ls", "stray"], ["-c", "ls", "--param", "i"], ["x", "--", "ls"]]
)
def test_bad_usage_exits_2(cli, args):
    cli.refuses("exec", *args, code=2)


def test_too_many_jobs_are_refused_at_once(cli):
    flags = ("-c", "a {i}", "-c", "b {i}", "--param", "i=1:9000000")
    assert "18,000,000 jobs" in cli.refuses("exec", *flags)


def test_exec_remembers_what_failed(cli):
    command = "echo {i} >> ran; test {i} != 2 -o -e mended"
    outcome = cli.json("exec", "-c", command, "--param", "i=1:3", "-j", 1, "-n", "mine", code=1)
    keys = ("workflow_id", "status", "had_failures", "had_terminations")
    assert [outcome[key] for key in keys] == [1, "failed", True, False]
    assert cli.statuses(1) == {"job1": "completed", "job2": "failed", "job3": "completed"}
    (cli.cwd / "mended").touch()
    cli("rerun", 1)
    assert (cli.cwd / "ran").read_text().split() == ["1", "2", "3", "2"]


def test_the_printed_spec_can_be_created(cli):
    flags = ("--stdio", "no-stdout", "--monitor", "time-series", "-i", 2, "--description", "d")
    cli("create", "-", input=cli("exec", "-c", "ls", "--dry-run", *flags).stdout)
    workflow = cli.json("workflows", "get", 1)
    assert workflow["execution_config"]["stdio"]["mode"] == "no_stdout"
    monitor = workflow["resource_monitor"]
    assert (monitor["jobs"], monitor["sample_interval_seconds"]) == ("time_series", 2)
