"""`fail_if` and `pass_if`."""

import os
import subprocess
import sys
from typing import get_args

import pytest

from tests.support import wait_until
from torc import Client
from torc.model.failures import failure_message
from torc.model.workflow import StdioMode
from torc.runner.files.patterns import BLOCK_BYTES

FILLER = f"yes | head -c {BLOCK_BYTES - 4}"
CASES = {
    "clean": ("echo PASSED", None),
    "stdout": ("echo PASSED; echo 'UVM_ERROR one'; echo 'UVM_ERROR two'", "UVM_ERROR one"),
    "stderr": ("echo PASSED; echo 'a Fatal b' >&2", "a Fatal b"),
    "earliest": ("echo Fatal; echo 'UVM_ERROR late'", "Fatal"),
    "silent": ("true", "no line matched `^PASSED$`"),
    "not_at_the_start": ("echo 'no UVM_ERROR'; printf PASSED", None),
    "across_lines": (r"printf 'UVM_ERROR\nx\nPASSED\n'", None),
    "windows": (r"printf 'PASSED\r\n'", None),
    "coloured": (r"printf '\033[31mUVM_ERROR red\033[0m\n'", "UVM_ERROR red"),
    "not_text": (r"printf '\377\0\nUVM_ERROR \377\n'", "UVM_ERROR \ufffd"),
    "reopened": ("echo Fatal > /dev/stderr; echo PASSED > /dev/stdout; : > /dev/stderr", "Fatal"),
    "between_blocks": (f"{FILLER}; echo 'UVM_ERROR cut'; {FILLER}", "UVM_ERROR cut"),
}
PATTERNS = {"fail_if": [r"^UVM_ERROR\s.", "Fatal"], "pass_if": "^PASSED$"}


def messages(workflow_id=1):
    with Client() as client:
        return {
            each.job_name: failure_message(each.measures) if each.return_code else None
            for each in client.results(workflow_id)
        }


@pytest.mark.parametrize("mode", get_args(StdioMode))
def test_the_output_decides_in_every_stdio_mode(cli, mode):
    jobs = [{"name": name, "command": case[0], **PATTERNS} for name, case in CASES.items()]
    cli("run", cli.spec(jobs, execution_config={"stdio": {"mode": mode}}), "-j", 4, code=1)
    assert messages() == {name: case[1] for name, case in CASES.items()}
    kept = {path.suffix for path in cli.cwd.glob("torc_output/job_stdio/job_*")}
    assert kept == {
        "separate": {".o", ".e"}, "combined": {".log"}, "no_stdout": {".e"}, "no_stderr": {".o"}
    }.get(mode, set())  # fmt: skip


def test_a_failed_command_keeps_its_code_and_a_match_is_retried(cli):
    once = "test -e tried && echo PASSED; touch tried"
    jobs = [
        {"name": "both", "command": "echo Fatal; seq 5000; exit 3", **PATTERNS},
        {"name": "crash", "command": "echo boom; exit 4", **PATTERNS},
        {"name": "again", "command": once, "failure_handler": "h", **PATTERNS},
    ]
    handlers = [{"name": "h", "rules": [{"exit_codes": [1]}]}]
    cli("run", cli.spec(jobs, failure_handlers=handlers), code=1)
    assert messages() == {"both": "Fatal", "crash": "boom", "again": None}
    assert cli.column("return_code", "results", "list", 1) == [3, 4, 0]


def test_combined_output_keeps_its_order(cli):
    command = "for n in $(seq 500); do echo out $n; echo err $n > /dev/stderr; done; echo PASSED"
    job = {"name": "a", "command": command, "stdio": {"mode": "combined"}, **PATTERNS}
    cli("run", cli.spec([job]))
    expected = subprocess.check_output(["bash", "-c", command], stderr=subprocess.STDOUT)
    (log,) = cli.cwd.glob("torc_output/job_stdio/job_*")
    assert log.read_bytes() == expected


def test_a_detached_process_with_the_output_open_delays_no_result(cli):
    os.mkfifo(gate := cli.cwd / "gate")
    command = "setsid -f sh -c 'read line < gate; echo $line'; echo PASSED"
    cli("run", cli.spec([{"name": "a", "command": command, **PATTERNS}]))
    assert messages() == {"a": None}
    gate.write_text("later\n")
    (log,) = cli.cwd.glob("torc_output/job_stdio/job_*.o")
    wait_until(lambda: log.read_text() == "PASSED\nlater\n")


def test_output_that_could_not_be_written_passes_no_job(cli):
    job = {"name": "a", "command": "seq 300000; echo Fatal", "fail_if": "Fatal"}
    run = ["prlimit", "--fsize=1000000", sys.executable, "-m", "torc", "run", cli.spec([job])]
    assert subprocess.run(run, capture_output=True).returncode == 1
    assert messages() == {"a": "cannot search its output: some of it could not be written"}


def test_an_edited_pattern_runs_the_job_again(cli):
    job = {"name": "a", "command": "echo warning"}
    cli("run", cli.spec([job]))
    cli("rerun", 1, "--spec", cli.spec([job | {"fail_if": "warn"}]), code=1)
    assert messages() == {"a": "warning"}


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [("(", "not a valid regular expression"), ("", "every line"), ("ERROR|", "every line")],
)
def test_a_bad_pattern_is_refused(cli, pattern, cause):
    spec = cli.spec([{"name": "a", "command": "true", "fail_if": pattern}])
    assert cause in cli.refuses("create", spec)


@pytest.mark.slow
def test_a_gigabyte_is_searched_in_little_memory(cli):
    command = "yes 'UVM_INFO @ 100 ns: all is well' | head -n 35000000; echo 'UVM_ERROR at last'"
    spec = cli.spec([{"name": "a", "command": command, "stdio": {"mode": "none"}, **PATTERNS}])
    script = (
        "import sys; from torc.cli.main import main; main(sys.argv[1:]);"
        "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    )
    printed = subprocess.check_output([sys.executable, "-c", script, "run", spec], text=True)
    assert messages() == {"a": "UVM_ERROR at last"}
    assert int(printed.split()[-1]) < 200_000
