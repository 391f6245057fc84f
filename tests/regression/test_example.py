"""examples/regression, on a real simulator."""

import fcntl
import itertools
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.support import ROOT
from torc import Client

EXAMPLE = ROOT / "examples/regression"
needs_icarus = pytest.mark.skipif(not shutil.which("iverilog"), reason="needs Icarus Verilog")


def test_the_page_shows_the_example():
    shown = re.search(r"```yaml\n(.*?)```", (ROOT / "docs/regression.md").read_text(), re.S)[1]
    assert (EXAMPLE / "regression.yaml").read_text().endswith(shown)


def remove_faults(folder):
    design = folder / "fifo.v"
    design.write_text(re.sub(r".*// FAULT\n", "", design.read_text()))


@needs_icarus
@pytest.mark.slow
def test_from_the_first_run_to_the_fix(cli, monkeypatch):
    monkeypatch.setattr("torc.spec.sweeps.seeds.os", type("Fixed", (), {"urandom": bytes}))
    shutil.copytree(EXAMPLE, cli.cwd, dirs_exist_ok=True)
    cli("limits", "set", "simulator", 4)
    cli("run", "regression.yaml", "-j", 8, code=1)
    with Client() as client:
        results = [each for each in client.results(1) if each.measures.parameters]
    assert len(results) == 200
    starts = sorted((each.started_at, 1) for each in results)
    changes = sorted(starts + [(each.finished_at, -1) for each in results])
    assert max(itertools.accumulate(change for _, change in changes)) == 4

    errors = {}
    for result in results:
        words = [f"+{name}={value}" for name, value in result.measures.parameters.items()]
        said = subprocess.check_output(["vvp", "-n", "fifo.vvp", *words], text=True)
        if "TEST PASSED" not in said:
            errors[result.job_name] = said.splitlines()[0]
    assert errors.keys() == {each.job_name for each in results if each.return_code}
    levels = sum("level is" in line for line in errors.values())
    assert sorted(cli.column("count", "failures", 1)) == sorted([levels, len(errors) - levels])
    assert "level is" in (cli.cwd / "failures.txt").read_text()

    name, line = errors.popitem()
    cli("rerun", 1, "--job", name, "--env", "WAVES=1", code=1)
    assert [each.name for each in cli.cwd.glob("*.vcd")] == [f"{name}.vcd"]
    assert line in cli("jobs", "logs", name).stdout
    remove_faults(cli.cwd)
    cli("rerun", 1)


@needs_icarus
@pytest.mark.slow
def test_the_nightly_script_in_the_environment_of_cron(cli):
    shutil.copytree(EXAMPLE, cli.cwd, dirs_exist_ok=True)
    spec, reports = cli.cwd / "regression.yaml", cli.cwd / "reports"
    spec.write_text(spec.read_text().replace("random:10", "random:1").replace("50%", "100%"))
    remove_faults(cli.cwd)
    env = {name: os.environ[name] for name in ("TORC_API_URL", "TORC_NAMESPACE", "TORC_USERNAME")}
    env |= {"HOME": str(cli.cwd), "PATH": f"{Path(sys.executable).parent}:/usr/bin:/bin"}

    def night(**more):
        command = ["/bin/sh", "-c", str(cli.cwd / "nightly.sh")]
        return subprocess.run(command, cwd="/", env=env | more, input="", text=True).returncode

    def failures():
        return len(ElementTree.parse(reports / "junit.xml").findall(".//failure"))

    assert (night(), failures()) == (0, 0)
    design = cli.cwd / "fifo.v"
    design.write_text(design.read_text().replace("slots[head]", "~slots[head]"))
    assert (night(), failures()) == (1, 20)
    with open(reports / "lock") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert night() == 1
    assert sorted(cli.column("id", "workflows", "list")) == [1, 2]
    assert night(KEEP="0s") == 1
    assert not cli.items("workflows", "list") and not os.listdir("torc_output/job_stdio")
