"""The tutorial's commands are typed into one shell, and print what the page shows."""

import doctest
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests.support import ROOT

PAGE = (ROOT / "docs/tutorial.md").read_text(encoding="utf-8")
WITHOUT_SLURM = re.sub(r"## Run it on Slurm.*?(?=^## )", "", PAGE, flags=re.S | re.M)
MARK = "--- exit code"


def follow(page):
    """Run the page's commands as a new user, and compare each output with the page's."""
    console = "".join(re.findall(r"^```console\n(.*?)^```", page, re.S | re.M))
    steps = re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", console, re.M)
    # The subshell hands the exit code on, for the page's `echo $?`.
    typed = [f'{command}\ncode=$?; echo "{MARK} $code"; (exit $code)' for command, _ in steps]
    # Not pytest's folder, which is too long a path for the broker's socket.
    with tempfile.TemporaryDirectory() as home:
        env = {k: v for k, v in os.environ.items() if not k.startswith(("TORC_", "XDG_"))} | {
            "HOME": home,
            "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
            "PYTHONUNBUFFERED": "1",
            "TORC_LISTEN": "127.0.0.1",
        }
        script = "\n".join(["exec 2>&1", "trap 'torc server stop' EXIT", *typed])
        shell = subprocess.run(
            ["bash", "-c", script], cwd=ROOT, env=env, input="", capture_output=True, text=True
        )
    endings = re.findall(rf"(.*?){MARK} (\d+)\n", shell.stdout, re.S)
    failed = []
    for (command, shown), (printed, code) in zip(steps, endings, strict=True):
        # A warning before the output, or advice after it, is no fault of the page.
        flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
        matches = doctest.OutputChecker().check_output(f"...{shown.strip()}...", printed, flags)
        assert matches, f"$ {command}\n{printed}\nThe page shows:\n{shown}"
        failed += [command] * (code != "0")
    assert failed == ["torc run study.yaml"], shell.stdout


@pytest.mark.skipif(sys.platform != "linux", reason="the page names Linux's state folder")
def test_on_a_laptop():
    assert "torc submit" not in WITHOUT_SLURM
    follow(WITHOUT_SLURM)


@pytest.mark.slow
def test_with_a_real_slurm(slurm):
    follow(PAGE)


def test_the_specs_are_those_of_the_example():
    shown = re.findall(r"^```yaml\n(.*?)^```", PAGE, re.S | re.M)
    example = ROOT / "examples/pendulum"
    assert shown == [(example / name).read_text() for name in ("study.yaml", "report.yaml")]
