"""Comparing two workflows."""

import json

import pytest


def run(cli, commands, **fields):
    jobs = [{"name": name, "command": command} | fields for name, command in commands.items()]
    cli("run", cli.spec(jobs), code=None)


def findings(cli, *flags):
    return [(each["kind"], each["test"]) for each in cli.items("compare", 1, 2, *flags)]


def test_each_kind_of_change(cli):
    nights = {
        "same": ("true", "true"),
        "broke": ("true", "echo 'Error: no 7'; false"),
        "added": (None, "false"),
        "other": ("echo Error: a; false", "echo Error: z; false"),
        "known": ("echo Error 1 at 5 ns; false", "echo Error 2 at 9 ns; false"),
        "fixed": ("false", "true"),
        "removed": ("false", None),
    }
    for night in (0, 1):
        run(cli, {name: both[night] for name, both in nights.items() if both[night]})
    assert findings(cli) == [
        ("newly_failing", "broke"),
        ("newly_failing", "added"),
        ("failing_differently", "other"),
        ("still_failing", "known"),
        ("newly_passing", "fixed"),
        ("not_run", "removed"),
    ]
    shown = cli("compare", 1, 2, "--check", code=1).stdout
    assert "Newly failing: 2 tests\n    broke  passed -> failed  (job 8: Error: no 7)\n" in shown
    assert "added  absent -> failed" in shown and "*" not in shown
    cli("compare", 2, 2, "--check")


def test_a_slower_test_passes_both_thresholds(cli):
    run(cli, {"a": "true", "b": "true"})
    exported = cli.export(1, "--include-results")
    for minutes in ((1, 0.01), (3, 0.05)):
        for result, took in zip(exported["results"], minutes, strict=True):
            result["exec_time_minutes"] = took
        cli("workflows", "import", "-", input=json.dumps(exported))
    assert "    a  60.0s -> 180.0s" in cli("compare", 2, 3).stdout
    assert cli.column("test", "compare", 2, 3) == ["a"]
    assert cli.column("test", "compare", 2, 3, "--min-slowdown", 1) == ["a", "b"]
    assert cli.column("test", "compare", 2, 3, "--slower-by", 4) == []


@pytest.mark.parametrize("field", ["{seed}", "{seed:012d}"])
def test_jobs_that_differ_in_random_seeds_are_one_test(cli, field):
    parameters = {"test": ["alu", "fifo"], "seed": "random:3"}
    run(cli, {"{test}_" + field: "true"}, parameters=parameters)
    run(cli, {"{test}_" + field: "test {test} = alu || mkdir once"}, parameters=parameters)
    (change,) = cli.items("compare", 1, 2)
    assert (change["kind"], change["test"]) == ("newly_failing", f"fifo_{field}")
    assert change["seeds_differ"] and len(change["job_ids"]) == 2
    assert "*  3 passed -> 2 failed, 1 passed" in cli("compare", 1, 2).stdout


def test_the_commands_of_exec_stand_for_names(cli):
    for _ in range(2):
        cli("exec", "-c", "test -e ok # {s}", "-c", "true {s}", "--param", "s=random:2", code=None)
        (cli.cwd / "ok").touch()
    assert findings(cli) == [("newly_passing", "test -e ok # {s}")]


def test_seeds_of_the_users_own(cli):
    for seeds in ("1:2", "3:4"):
        run(cli, {"alu1_{seed}": "test {seed} != 4"}, parameters={"seed": seeds})
    assert findings(cli, "--seed-parameter", "seed") == [("newly_failing", "alu1_{seed}")]
    assert "has a parameter 'sed'" in cli.refuses("compare", 1, 2, "--seed-parameter", "sed")
    assert "must be more than 1" in cli.refuses("compare", 1, 2, "--slower-by", "nan")
    assert "there is no workflow 3" in cli.refuses("compare", 1, 3)


def test_the_check_fails_for_a_run_that_was_cut_short(cli):
    commands = {"known": "false", "other": "true"}
    run(cli, commands)
    spec = cli.spec([{"name": name, "command": command} for name, command in commands.items()])
    cli("create", spec)
    assert "has not ended" in cli("compare", 1, 2, "--check", code=1).stderr
    cli("cancel", 2, "--no-prompts")
    assert "was canceled" in cli("compare", 1, 2, "--check", code=1).stderr
    cli("run", spec, "-j", 1, "--max-failures", 1, code=1)
    assert "max_failures" in cli("compare", 1, 3, "--check", code=1).stderr
