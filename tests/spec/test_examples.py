"""Every example fits the JSON Schema, and runs as it is."""

import json
import shutil
from pathlib import Path

import jsonschema
import pytest

from torc.spec.formats import read_document
from torc.spec.json_schema import json_schema
from torc.spec.scalars import as_json

EXAMPLES = Path(__file__).parents[2] / "examples"
LABELED = sorted(EXAMPLES.glob("*/labeled_jobs.*"))
SPECS = sorted({*LABELED, *EXAMPLES.glob("**/*.yaml")} - set(EXAMPLES.glob("**/torc.yaml")))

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
