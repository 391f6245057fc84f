"""A job's exit code, output, files and environment are those of `bash -c`."""

import os
import shutil
import signal
import subprocess
import sys

import pytest

from tests.runner.jobs import PYTHON
from torc.runner.processes import posix, spawn

pytestmark = pytest.mark.skipif(
    sys.platform != "linux" or not shutil.which("bash"), reason="needs bash and GNU's commands"
)

COMMANDS = [
    # Exit codes and errors.
    *("true", "/bin/false", "exit 300", "false; true", "false | true", "! true", "kill -9 $$"),
    *("no-such-program", "./absent", "./plain", "./bare one", "./script one 'two words'", "./sub"),
    *("if then", "echo 'open", "cat absent", "echo $UNSET; echo ${UNSET?is needed}", "cd absent"),
    "echo one\nno-such-program\necho $LINENO",
    # Words, quotes and expansions.
    "/bin/echo a  'b  c' \"d'e\" '' --x=1 @f %s",
    "echo {1..3} {a,b}{c,d} $((6 * 7)) $'a\\tb' ~ * .[a-z]* \\$HOME",
    'a=(x "y z"); printf "<%s>" "${a[@]}" "${#a[1]}" "$0" "$#" "$-"',
    "A=1 printenv A",
    "printf 'é\\377\\0' | tee bytes | wc -m",
    "/bin/echo é 日本 # a comment",
    'f() { local n=$1; [[ $n =~ ^[0-9]+$ ]] && echo "$n"; }; f 12; f x',
    # Streams and files.
    "cat",
    "read line; echo $? $line",
    "echo out; echo err >&2; echo more >> /dev/stdout; echo file > f; echo again >> f",
    "cat <<EOF > doc\n$((1 + 1))\nEOF\ncat doc; cat <<< word",
    "mkdir -p a/b && touch a/b/c && chmod 640 a/b/c && umask",
    "yes | head -1; echo ${PIPESTATUS[@]}",
    "diff <(echo a) <(echo b)",
    "exec > log 2>&1; echo kept; cat absent",
    "ls /proc/self/fd",
    "trap 'echo bye' EXIT; exit 3",
    # Work that outlives the shell.
    "seq 1 300000 > >(gzip -9 > n.gz)",
    "seq 1 50000 | tee >(sort -r > sorted) >(wc -l > count) > /dev/null",
    "exec > >(tee log); seq 1000; exit 4",
    "(sleep 0.3; echo late > late; echo said) &",
    "timeout 60 sh -c 'sleep 0.3; echo late > in_another_group' &",
    "set -m; (sleep 0.3; echo late > with_job_control) &",
    "nohup sh -c 'sleep 0.3; echo late > late' > /dev/null 2>&1 & disown",
    "./script start &\nwait $!; echo $?",
    "./starts-work",
    # The process itself.
    *("env", "env | cat", "pwd; echo $PWD; pwd -P", "ulimit -a", "trap", "locale"),
    "env --list-signal-handling true",  # /proc would add the two signals that are glibc's own.
    f"{PYTHON} -c 'import os; print(os.isatty(0), os.getsid(0) == os.getpid())'",
]
FILES = {
    "plain": ("echo never\n", 0o644),
    "bare": ('echo "bare $1"; exit 7\n', 0o755),
    "script": ('#!/bin/sh\nprintf "<%s>" "$0" "$@"; exit 5\n', 0o755),
    "starts-work": ("#!/bin/sh\ntimeout 60 sh -c 'sleep 0.3; echo late > late' &\n", 0o755),
}


def prepare(root, count):
    folders = [root / str(number) for number in range(count)]
    for folder in folders:
        (folder / "sub").mkdir(parents=True)
        for name, (text, mode) in FILES.items():
            (folder / name).write_text(text)
            (folder / name).chmod(mode)
    return folders


def seen(command, code, stdout, stderr, folder):
    if command.startswith("env"):
        lines = stdout.splitlines()
        stdout = sorted(
            line for line in lines if not (line[:5] == b"TORC_" or b"_DEVICES=" in line)
        )
    files = {
        str(path.relative_to(folder)): (path.stat().st_mode, path.is_file() and path.read_bytes())
        for path in folder.rglob("*")
    }
    return {"code": code, "stdout": stdout, "stderr": stderr, "files": files}


def by_bash(commands, root, env, *flags):
    """Reading both pipes to their ends waits for all that a command started."""
    piped = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    folders = prepare(root, len(commands))
    found = {}
    for command, folder in zip(commands, folders, strict=True):
        ended, held = os.pipe() if "nohup" in command else (None, None)
        words = [shutil.which("bash"), *flags, "-c", command]
        kept = [held] if held else []
        with subprocess.Popen(
            words, cwd=folder, env=env, start_new_session=True, pass_fds=kept, **piped
        ) as bash:
            stdout, stderr = bash.communicate()
        if held:
            os.close(held)
            os.read(ended, 1)
            os.close(ended)
        code = bash.returncode if bash.returncode >= 0 else 128 - bash.returncode
        found[command] = seen(command, code, stdout, stderr, folder)
    shutil.rmtree(root)
    return found


def by_torc(site, commands, run, **top):
    folders = prepare(site.folder / "work", len(commands))
    jobs = [{"command": c, "workdir": str(f)} for c, f in zip(commands, folders, strict=True)]
    workflow = site.create(jobs, **top)
    run(workflow)

    def log(index, suffix):
        stem = f"job_wf{workflow}_j{site.job_id(workflow, index)}_r1_a1"
        path = site.folder / "torc_output/job_stdio" / (stem + suffix)
        return path.read_bytes() if path.exists() else b""

    found = {}
    for index, (command, folder) in enumerate(zip(commands, folders, strict=True)):
        code = site.results(workflow, index)[0].measures.return_code
        found[command] = seen(command, code, log(index, ".o"), log(index, ".e"), folder)
    return found


def assert_same(found, expected):
    for command in expected:
        assert found[command] == expected[command], command


@pytest.fixture
def env(monkeypatch):
    """A small environment, which runners in this process and in others both get."""
    path = f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}"
    kept = {"PATH": path, "HOME": os.environ["HOME"], "SHLVL": "1", "LANG": "C"}
    for name in list(os.environ):
        if not name.startswith(("TORC_", "PYTEST_", "XDG_")):
            monkeypatch.delenv(name)
    for name, value in kept.items():
        monkeypatch.setenv(name, value)


def test_under_nohup_and_the_c_locale(site, torc, env):
    expected = by_bash(COMMANDS, site.folder / "work", dict(os.environ))
    command, torc.program = torc.program, "nohup"

    def run(workflow):
        torc(command, "run", workflow, "--max-parallel-jobs", 8)

    assert_same(by_torc(site, COMMANDS, run), expected)


def test_the_locale_survives_a_setup(site, torc, env):
    workflow = site.create(["echo ${LC_CTYPE-unset} > seen"])
    torc("run", workflow, "--setup", "true")
    assert site.lines("seen") == ["unset"]


def test_where_the_c_library_cannot_change_the_folder(site, monkeypatch, env):
    monkeypatch.setattr(posix, "best_spawn", spawn._PopenSpawn)
    commands = [command for command in COMMANDS if "sleep" not in command]
    expected = by_bash(commands, site.folder / "work", dict(os.environ))
    hangup = signal.signal(signal.SIGHUP, signal.SIG_IGN)
    try:
        assert_same(by_torc(site, commands, site.run), expected)
    finally:
        signal.signal(signal.SIGHUP, hangup)


def test_strict_is_set_euo_pipefail(site, env):
    commands = [
        *("false; echo on", "false | cat; echo on", "echo $UNSET; echo on", "echo $-", "/bin/true"),
        *("false || echo handled", "echo one\nno-such-program\necho on", "./script; echo on"),
    ]
    expected = by_bash(commands, site.folder / "work", dict(os.environ), "-euo", "pipefail")
    assert_same(by_torc(site, commands, site.run, strict=True), expected)
