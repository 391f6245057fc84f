"""Files that travel to a real Windows Python under Wine, and back."""

import json

import pytest

from tests.runner.test_windows import pytestmark, windows  # noqa: F401
from tests.support import TIMEOUT
from tests.travel.conftest import World, spec_of, tree

ON_WINDOWS = {"labels": ["windows"]}


@pytest.fixture
def site(store, tmp_path):
    return World(store, tmp_path)


def test_slurm_then_windows_then_slurm(site, torc, slurm, windows):  # noqa: F811
    site.write("tools/ünï cödé.txt", "tool\n", 0o444)
    site.write("run.sh", "old", 0o755)
    on_slurm = {"labels": []}
    convert = "mkdir out\\empty && copy tools\\*.txt out && echo %OS%> out\\os && copy raw run.sh"
    jobs = [
        on_slurm | {"command": 'echo "${SLURM_JOB_ID:+slurm}" > raw', "writes": ["raw"]},
        ON_WINDOWS | {"command": convert, "reads": ["raw", "tools"], "writes": ["out", "run.sh"]},
        on_slurm
        | {"command": 'cat run.sh out/os > end; echo "${SLURM_JOB_ID:+slurm}" >> end'}
        | {"reads": ["out", "run.sh"], "writes": ["end"]},
    ]
    (site.home / "spec.json").write_text(json.dumps(spec_of(jobs)))
    here = type(torc)(site.home, **torc.env | {"PYTHONPATH": ""})
    windows("--persistent")
    here("run", "spec.json", "--runner", "slurm")
    assert (site.home / "end").read_text().split() == ["slurm", "Windows_NT", "slurm"]
    assert sorted(tree(site.home / "out")) == ["empty", "os", "ünï cödé.txt"]
    assert (site.home / "run.sh").stat().st_mode & 0o777 == 0o755
    assert "No job would be reset" in here("rerun", 1, "--dry-run").stderr


def test_a_name_that_windows_cannot_hold_fails_its_job_before_the_start(site, windows):  # noqa: F811
    for name in ("a:b", "cases/x", "cases/X", "devices/nul.txt", "fine"):
        site.write(name, name)
    cases = [
        ({"reads": ["a:b"]}, "contains ':'"),
        ({"reads": ["cases"]}, "cannot tell 'cases/x' from 'cases/X'"),
        ({"reads": ["devices"]}, "that of a device"),
        ({"writes": ["out."]}, "ends with a dot"),
        ({"writes": ["out\\x"]}, "write / between folders"),
    ]
    jobs = [ON_WINDOWS | {"command": "echo ran> ran"} | job for job, _ in cases]
    fine = ON_WINDOWS | {"command": "copy fine copy", "reads": ["fine"], "writes": ["copy"]}
    workflow = site.create(*jobs, fine)
    runner = windows(workflow, "--workdir", "far")
    assert site.wait(workflow) == ["failed"] * len(cases) + ["completed"]
    runner.wait(TIMEOUT)
    for index, (_, complaint) in enumerate(cases):
        assert complaint in site.results(workflow, index)[0].measures.tail
    assert sorted(tree(site.far)) == ["copy", "fine"]
    assert (site.home / "copy").read_text() == "fine"
