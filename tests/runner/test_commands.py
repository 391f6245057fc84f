"""Starting a command directly must mean exactly what bash would make of it."""

import os
import shutil
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from torc.runner.processes.direct_start import DirectStart

ENV = {"PATH": "/usr/bin:/bin"}
needs_bash = pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")


def test_plain_words_need_no_shell():
    program, words = DirectStart(ENV).resolve("""sleep 1 --x=a 'b c' "d'e" ''\n""")
    assert os.path.basename(program) == "sleep"
    assert words == ["sleep", "1", "--x=a", "b c", "d'e", ""]


@pytest.mark.parametrize(
    "command",
    [
        *("", "ls *", "ls $HOME", "ls ~", "A=1 env", "ls > x", "ls; ls", "ls\nls", "ls # x"),
        *("ls {a,b}", 'ls "$A"', "ls a\\ b", "ls 'a", "ls\r", "%1", "time ls", "no-such-program"),
    ],
)
def test_anything_else_is_left_to_the_shell(command):
    assert DirectStart(ENV).resolve(command) is None


@pytest.mark.parametrize(
    "env",
    [
        {"BASH_ENV": "x"},
        {"SHELLOPTS": "xtrace"},
        {"BASH_FUNC_ls%%": "() { :; }"},
        {"PATH": ":/bin"},
    ],
)
def test_an_environment_that_changes_bash_is_left_to_it(env):
    assert DirectStart(ENV | env).resolve("ls") is None


@needs_bash
def test_no_builtin_or_keyword_is_started_directly(tmp_path):
    names = subprocess.check_output(["bash", "-c", "compgen -b -k"], text=True).split()
    for name in set(names) - {"."}:
        (tmp_path / name).touch(0o755)
    direct = DirectStart({"PATH": str(tmp_path)})
    assert [name for name in names if direct.resolve(name)] == []


def test_a_program_installed_earlier_on_the_path_is_noticed(tmp_path):
    direct = DirectStart({"PATH": f"{tmp_path}:{ENV['PATH']}"})
    assert direct.resolve("ls")[0] != f"{tmp_path}/ls"
    (tmp_path / "ls").touch(0o755)
    assert direct.resolve("ls")[0] == f"{tmp_path}/ls"


@needs_bash
@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.lists(st.sampled_from([*"ab1 \t'\"=%:,.-/~*$\\#!{é\n", "' '", '"a b"']), max_size=8))
def test_words_are_split_as_bash_splits_them(pieces):
    arguments = "".join(pieces)
    if found := DirectStart(ENV).resolve(f"/bin/x first {arguments}"):
        printed = subprocess.check_output(["bash", "-c", f"printf '%s\\0' first {arguments}"])
        assert printed.decode().split("\0")[:-1] == found[1][1:]


@needs_bash
@pytest.mark.parametrize(
    "env",
    [
        {"PS1": "$ ", "OLDPWD": "/gone", "PWD": ".", "PATH": "/usr/bin//:/bin"},
        {"IFS": ":", "RANDOM": "4"},
    ],
)
def test_a_job_cannot_tell_from_its_environment_how_it_was_started(site, env):
    site.run(site.create(["env", "env # by bash"], env=env))
    own = ("TORC_JOB", "TORC_ATTEMPT", "TORC_METRICS_FILE")
    direct, by_bash = (
        {line for line in site.lines(path) if not line.startswith(own)}
        for path in site.folder.glob("torc_output/job_stdio/*.o")
    )
    assert direct == by_bash
