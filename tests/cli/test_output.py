"""Formats, terminals, pipes, and users' text."""

import csv
import fcntl
import io
import json
import os
import pty
import struct
import subprocess
import termios
from contextlib import suppress

import pytest

from tests.cli.jobs import job

HOSTILE = "=1+1\x1b[2J\x9b\u202e\x07"
FORMATS = ("table", "json", "csv")


def on_terminal(cli, *args, columns=80, typed=b"", **env):
    """All that a command shows on a real terminal."""
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("HHHH", 24, columns, 0, 0))
    env = {"TERM": "xterm", "NO_COLOR": "", "COLUMNS": ""} | env
    process = cli.start(*args, stdin=theirs, stdout=theirs, stderr=theirs, env=env)
    os.close(theirs)
    os.write(ours, typed)
    shown = b""
    with suppress(OSError), open(ours, "rb", buffering=0) as screen:
        while chunk := screen.read(4096):
            shown += chunk
    process.wait(30)
    return shown.decode().replace("\r\n", "\n")


@pytest.mark.parametrize("format", FORMATS)
def test_users_text_cannot_drive_a_terminal_or_a_spreadsheet(cli, format):
    jobs = [
        job(HOSTILE, f"echo '{HOSTILE}'; false", output_files=[HOSTILE]),
        job("stranded", labels=[HOSTILE]),
    ]
    tables = {"files": [{"name": HOSTILE, "path": HOSTILE}], "user_data": [{"data": [HOSTILE]}]}
    cli.create(jobs, name=HOSTILE, description=HOSTILE, **tables)
    cli("limits", "set", HOSTILE, 1)
    cli("run", 1, "--idle-timeout", 0.05)
    cli("run", 1, "--idle-timeout", 0.05, "--label", f"{HOSTILE}x")
    commands = """status 1, workflows list,
        workflows get 1, workflows execution-plan 1, jobs list 1,
        jobs get 1, results list 1, results get 10001, compute-nodes list 1, compute-nodes get 2,
        files list 1, user-data get 1, job-dependencies job-file 1, events list 1, limits list,
        rerun 1 --dry-run"""
    for command in commands.split(","):
        shown = cli(*command.split(), "-f", format).stdout
        assert "1+1" in shown, command
        assert not set(shown) & set("\x1b\x9b\x07\u202e"), command
        if format == "csv":
            fields = [field for row in csv.reader(io.StringIO(shown)) for field in row]
            assert not any(field.startswith("=") for field in fields), command
    assert "\x1b" not in cli.refuses("jobs", "update", 2, "--name", HOSTILE)
    assert cli.json("jobs", "get", 1)["name"] == HOSTILE


def test_a_name_cannot_forge_a_line(cli):
    cli.create([job("a\n2  forged", "echo a\necho b")], name="x\n⚠ forged")
    assert len(cli("jobs", "list", 1).stdout.splitlines()) == 2
    assert "\n⚠" not in cli("status", 1).stdout


def test_csv_holds_whole_values_and_plain_numbers(cli):
    cli("run", cli.spec([job('say "a,b"', "echo a\necho b")]))
    (row,) = csv.DictReader(io.StringIO(cli("jobs", "list", 1, "-f", "csv", "-x", "Labels").stdout))
    assert list(row) == ["id", "name", "status", "priority", "command"]
    assert (row["name"], row["command"]) == ('say "a,b"', "echo a\necho b")


def test_an_empty_list_leaves_stdout_fit_to_parse(cli):
    table, as_json, as_csv = (cli("limits", "list", "-f", format).stdout for format in FORMATS)
    assert (table, json.loads(as_json)) == ("", {"items": []})
    assert as_csv.startswith("name,total,used,free,") and as_csv.count("\n") == 1


def test_global_flags_go_before_between_or_after(cli):
    cli.create([job("a")])
    places = (["-f", "json", "jobs", "get", 1], ["jobs", "-fjson", "get", 1])
    assert {cli(*args).stdout for args in places} == {cli("jobs", "get", 1, "--format=json").stdout}
    assert cli.items("workflows", "list", "--namespace", "another") == []


def test_the_settings_choose_the_default_format(cli):
    (cli.cwd / "torc.yaml").write_text("format: json")
    assert json.loads(cli("limits", "list").stdout) == {"items": []}
    assert cli("limits", "list", "-f", "table").stdout == ""


def test_a_table_fits_a_narrow_terminal_but_is_whole_in_a_pipe(cli):
    command = "echo " + "漢字 long " * 20 + "end"
    cli.create([job("a", command)])
    header, row, left_out = on_terminal(cli, "jobs", "list", 1, columns=50).splitlines()
    assert header.startswith("ID  Name") and row.endswith("…") and "Priority" in left_out
    assert len(row) + row.count("漢") + row.count("字") <= 50
    assert command in cli("jobs", "list", 1).stdout


def test_colour_needs_a_terminal_and_no_no_color(cli):
    cli.create([job("a", labels=["x"])])
    assert "\x1b[33m⚠" in on_terminal(cli, "status")
    assert "\x1b" not in on_terminal(cli, "status", NO_COLOR="1") + cli("status", 1).stdout


def test_a_terminal_is_asked_which_workflow_and_whether_to_cancel(cli):
    first, second = cli.create([job("a")]), cli.create([job("a")])
    assert "nothing was changed" in on_terminal(cli, "cancel", second, typed=b"n\n")
    assert "Canceled workflow 1" in on_terminal(cli, "cancel", typed=b"1\ny\n")
    assert (cli.statuses(first), cli.statuses(second)) == ({"a": "canceled"}, {"a": "ready"})


@pytest.mark.slow
def test_a_large_create_shows_progress_and_a_closed_pipe_ends_a_list_quietly(cli):
    spec = cli.spec([job("j{i}", parameters={"i": "1:50000"})])
    assert "Creating 50,000 jobs" in on_terminal(cli, "create", spec)
    process = cli.start("jobs", "list", 1)
    assert process.stdout.readline().startswith("ID")
    process.stdout.close()
    assert (process.wait(30), process.stderr.read()) == (141, "")


def test_an_ascii_terminal_gets_escapes_and_no_error(cli, torc):
    cli.create([job("é", labels=["é"])])
    assert "\\xe9" in torc("status", 1, env={"PYTHONIOENCODING": "ascii"}).stdout


def test_bash_completes_commands_and_options(cli):
    script = cli("completions", "bash").stdout
    ask = "COMP_WORDS=(torc jobs list --st); COMP_CWORD=3; _torc_completion $0; echo $COMPREPLY"
    done = subprocess.run(["bash", "-c", f"{script}\n{ask}", cli.program], capture_output=True)
    assert done.stdout == b"--status\n"


@pytest.mark.parametrize("group", ["jobs", "events", "results", "resource-requirements"])
def test_a_huge_offset_or_limit_is_just_large(cli, group):
    cli("run", cli.spec([job("a")]))
    assert cli.items(group, "list", 1, "--limit", 10**30) == cli.items(group, "list", 1) != []
    assert cli.items(group, "list", 1, "--offset", 10**30) == []


def test_a_narrow_terminal_loses_columns_and_never_what_tells_jobs_apart(cli):
    cli(
        "run",
        cli.spec([job("regression_test_of_the_whole_chip_with_seed_{i}", parameters={"i": "1:2"})]),
    )
    *table, left_out = on_terminal(cli, "results", "list", 1).splitlines()
    assert max(map(len, table)) <= 80
    for seed, row in enumerate(table[1:], 1):
        job_id, name, *rest = row.split()
        assert (job_id, name[:6], name[-6:]) == (str(seed), "regres", f"seed_{seed}")
        assert "completed" in rest
    assert left_out.startswith("No room for") and "Ended" in left_out


@pytest.mark.parametrize(("args", "code"), [("jobs list 1 >&-", 0), ("status <&- 2>&-", 1)])
def test_a_closed_stream_is_an_empty_one(cli, args, code):
    cli.create([job("a")])
    done = subprocess.run(f"{cli.program} {args}", shell=True, capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (code, "", "")


def test_a_deleted_working_directory_is_named(cli, monkeypatch):
    spec, gone = cli.spec([job("a")]), cli.cwd / "gone"
    gone.mkdir()
    monkeypatch.chdir(gone)
    gone.rmdir()
    assert "working directory no longer exists" in cli.refuses("create", spec)
