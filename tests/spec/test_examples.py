"""Every example fits the JSON Schema, and runs as it is."""

import json
import shutil
from pathlib import Path

import jsonschema
import pytest

from tests.support import TIMEOUT
from torc.parsing.scalars import as_json
from torc.spec.formats import read_document
from torc.spec.json_schema import json_schema

EXAMPLES = Path(__file__).parents[2] / "examples"
LABELED = sorted(EXAMPLES.glob("*/labeled_jobs.*"))
OTHER_FILES = {*EXAMPLES.glob("**/torc.yaml"), *EXAMPLES.glob("hdl/**/*.yaml")}
SPECS = sorted({*LABELED, *EXAMPLES.glob("**/*.yaml")} - OTHER_FILES)

needs_icarus = pytest.mark.skipif(not shutil.which("iverilog"), reason="needs Icarus Verilog")


@pytest.mark.parametrize("path", SPECS, ids=lambda path: path.name)
def test_fits_the_schema(path):
    jsonschema.Draft202012Validator(json_schema()).validate(as_json(read_document(path).tree))


@pytest.mark.parametrize(
    "tree",
    [
        {"name": "a"},
        {"name": "a", "jobs": [{"name": "a", "command": "b", "label": ["c"]}]},
        {"name": "a", "jobs": [{"name": "a", "command": "b", "priority": -1}]},
        {"tasks": [{"name": "a", "tags": [{"std.ResourceTag": {"core": 1}}]}]},
    ],
)
def test_the_schema_finds_slips(tree):
    assert not jsonschema.Draft202012Validator(json_schema()).is_valid(tree)


def test_the_schema_command(torc):
    schema = json.loads(torc("schema").stdout)
    jsonschema.Draft202012Validator.check_schema(schema)
    assert "depends_on" in schema["$defs"]["Job"]["properties"]


@pytest.mark.parametrize("path", LABELED, ids=lambda path: path.suffix)
def test_labeled_jobs(torc, path):
    workflow = torc.json("create", path)["workflow_id"]
    labeled = torc.start("run", workflow, "--label", "windows,gpu", "--persistent")
    torc("run", workflow)
    assert labeled.wait(TIMEOUT) == 0
    assert torc.json("status", workflow)["jobs_by_status"]["completed"] == 6


@pytest.mark.parametrize(
    ("name", "output", "lines"),
    [
        ("csv_sweep", "payments/all.txt", ["car 352.19", "house 1574.21", "study 231.75"]),
        ("files_and_data", "powers/report.txt", ["55", "385", "3025"]),
        (
            "retries",
            "retries.log",
            ["attempt 1", "cleaned up", "attempt 2", "cleaned up", "attempt 3"],
        ),
    ],
)
def test_runs_to_its_result(torc, name, output, lines):
    torc("run", EXAMPLES / "yaml" / f"{name}.yaml")
    assert (torc.cwd / output).read_text().splitlines() == lines


@pytest.fixture
def tasks(torc):
    for name in ("hdl", "tasks"):
        shutil.copytree(EXAMPLES / name, torc.cwd / name)
    torc.cwd /= "tasks"
    return torc.cwd


@needs_icarus
def test_tasks(torc, tasks):
    torc("run", "flow.yaml")
    log = (tasks / "rundir/count_to_300/sim.log").read_text()
    assert "PASS: count is 44 after 300 cycles" in log


@needs_icarus
def test_hdl_simulate_works_alone_and_fails_on_a_faulty_design(torc, tasks):
    (tasks / "alone.yaml").write_text("tasks: [{name: sim, uses: hdl.Simulate}]")
    for source in EXAMPLES.glob("hdl/*.v"):
        shutil.copy(source, tasks)
    design = tasks / "counter.v"
    design.write_text(design.read_text().replace("+ 8'd1", "+ 8'd2"))
    torc("run", "alone.yaml", code=1)
    assert "FAIL: count is 20 after 10 cycles" in (tasks / "rundir/sim/sim.log").read_text()
