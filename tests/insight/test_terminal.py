"""`torc jobs logs` and `torc top`, with real runners and real terminals."""

import os
import shutil
from contextlib import contextmanager, suppress

import pytest

from tests.store.helpers import Player, create, job
from tests.support import wait_until
from torc.model.attempts import Outcome

pty = pytest.importorskip("pty")


@contextmanager
def on_terminal(torc, *args):
    """Gives the process, the keyboard, and a function that returns all it has printed."""
    screen, device = pty.openpty()
    os.set_blocking(screen, False)
    process = torc.start(
        *args, stdin=device, stdout=device, env={"TERM": "xterm", "COLUMNS": "100"}
    )
    printed = bytearray()

    def read():
        with suppress(BlockingIOError):
            printed.extend(os.read(screen, 65536))
        return printed.decode(errors="replace")

    try:
        yield process, screen, read
    finally:
        os.close(screen)
        os.close(device)


def test_a_pipe_gets_the_bytes_and_a_terminal_gets_no_escapes(torc):
    torc("run", torc.spec([{"name": "a", "command": r"printf '\033]0;x\007é\377\n'"}]))
    with open(torc.cwd / "copy", "wb") as file:
        torc("jobs", "logs", 1, stdout=file)
    assert (torc.cwd / "copy").read_bytes() == b"\x1b]0;x\x07\xc3\xa9\xff\n"
    with on_terminal(torc, "jobs", "logs", 1) as (_, _, read):
        assert wait_until(lambda: read().endswith("\n") and read()) == "\\x1b]0;x\\x07é\\xff\r\n"


def test_attempts_streams_and_the_tail_that_outlives_the_files(torc):
    command = "echo out $TORC_ATTEMPT_ID; echo err $TORC_ATTEMPT_ID >&2; exit 1"
    handler = {"name": "h", "rules": [{"exit_codes": [1], "max_retries": 1}]}
    jobs = [{"name": "a", "command": command, "failure_handler": "h"}]
    torc("run", torc.spec(jobs, failure_handlers=[handler]), code=1)
    assert torc("jobs", "logs", 1).stdout == "out 2\n"
    assert torc("jobs", "logs", 1, "--attempt", 1, "--stderr").stdout == "err 1\n"
    assert "no such attempt" in torc("jobs", "logs", 1, "--attempt", 3, code=1).stderr

    shutil.rmtree(torc.cwd / "torc_output")
    tail = torc("jobs", "logs", 1)
    assert "err 2" in tail.stdout
    assert "as the broker keeps it" in tail.stderr


def test_following_waits_for_the_start_and_ends_with_the_job(torc):
    command = "echo one; until [ -e go ]; do sleep 0.02; done; echo two"
    workflow = torc.create([{"name": "a", "command": command}])
    follower = torc.start("jobs", "logs", 1, "-f")
    assert "no runner is active" in follower.stderr.readline()
    torc.start("run", workflow)
    assert follower.stdout.readline() == "one\n"
    (torc.cwd / "go").touch()
    assert follower.stdout.read() == "two\n"
    assert follower.wait(30) == 0


@pytest.fixture
def busy(store):
    workflow = create(store, job("[red]\x1b[2Jbad"), job("b"), job("c"), job("w", labels=("gpu",)))
    player = Player(store, workflow, hostname="box")
    player.finish(*player.claim(), outcome=Outcome.FAILED)
    return player


@pytest.mark.parametrize("width", [50, 130])
def test_top_prints_one_plain_screen_into_a_pipe(torc, busy, width):
    screen = torc("top", env={"COLUMNS": str(width)}).stdout
    assert "\x1b" not in screen
    assert max(map(len, screen.splitlines())) <= width
    for text in ("1 open workflow, 1 runner", "stranded: no", "box", r"[red]\x1b"):
        assert text in screen


def test_top_cuts_nothing_in_a_pipe_of_no_stated_width(torc, store, monkeypatch):
    monkeypatch.delenv("COLUMNS", raising=False)
    create(store, job("a", labels=("a-label-" * 3, "another-" * 3, "one-more" * 3)))
    lines = torc("top").stdout.splitlines()
    assert not [line for line in lines if "…" in line or line != line.rstrip()]
    assert any("stranded: no" in line for line in lines)


def test_top_as_json(torc, busy):
    routes = torc.json("top")["routes"]
    found = [(each["labels"], each["ready"], each["stranded"]) for each in routes]
    assert found == [(["gpu"], 1, 1), ([], 1, 0)]


def test_top_is_live_on_a_terminal_until_q(torc, busy):
    with on_terminal(torc, "top", "-n", "0.1") as (process, keyboard, read):
        wait_until(lambda: "0/4" in read())
        busy.finish("b")
        wait_until(lambda: "1/4" in read())
        os.write(keyboard, b"q")
        wait_until(lambda: read() and process.poll() is not None)
        assert process.returncode == 0
