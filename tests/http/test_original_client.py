"""The original Torc's own client as the judge. tests/scripts/original-client installs it."""

import os
import re
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest

from torc.client.client import Client
from torc.http.api.operations import operations
from torc.http.api.paths import PATHS
from torc.model.attempts import Offer
from torc.model.resources import Capacity
from torc.services.access.users import add_user

pytestmark = pytest.mark.slow

DIFFERENT_ON_PURPOSE = {"test_list_resource_requirements": "already has a resource requirement"}
"""docs/http.md gives the reasons."""


@pytest.fixture
def original():
    folder = os.environ.get("TORC_TEST_ORIGINAL_CLIENT")
    return Path(folder or pytest.skip("TORC_TEST_ORIGINAL_CLIENT is not set"))


def run(original, *words, **variables):
    command, env = [original / "bin/python", *words], os.environ | variables
    return subprocess.run(command, env=env, cwd=original, capture_output=True, text=True)


def test_its_own_tests_pass(original, site, store, tmp_path):
    url, report = site.url_with(add_user(store, "test_user")[1]), tmp_path / "report.xml"
    tests = "source/tests/test_crud_operations.py"
    run(
        original,
        "-m",
        "pytest",
        "-c",
        os.devnull,
        "-p",
        "no:cacheprovider",
        tests,
        f"--junitxml={report}",
        TORC_API_URL=url,
    )
    cases = list(ElementTree.parse(report).iter("testcase"))
    problems = {case.get("name"): case[0].text for case in cases if len(case)}
    assert (len(cases), problems.keys()) == (39, DIFFERENT_ON_PURPOSE.keys())
    assert all(words in problems[name] for name, words in DIFFERENT_ON_PURPOSE.items())


def test_each_of_its_operations_has_its_path_here(original):
    pattern = r"def _(\w+)_serialize\(.*?method='(\w+)',\s*resource_path='([^']+)'"
    texts = map(Path.read_text, original.glob("source/src/torc/openapi_client/api/*.py"))
    theirs = [found for text in texts for found in re.findall(pattern, text, re.DOTALL)]
    assert len(theirs) == 130
    assert [name for name, verb, path in theirs if PATHS.get(f"{verb} {path}") != name] == []


def test_it_reads_the_answer_of_every_operation(original, site, store):
    """Its models are strict, and refuse a whole answer for one field."""

    monitor = {"sample_interval_seconds": 0.5}
    spec = {"name": "odd", "resource_monitor": monitor, "jobs": [{"name": "a", "command": "true"}]}
    client = Client(store=store)
    client.run(client.create(spec | {"execution_config": {"stdio": {"mode": "packed"}}}))
    store.runners.join(Offer(Capacity(None, None, max_parallel_jobs=1)))
    tour = Path(__file__).with_name("tour.py")
    done = run(original, "-I", tour, site.url_with(site.tokens["root"]))
    assert done.returncode == 0, done.stderr
    assert {each.name for each in operations() if each.method} - set(done.stdout.split()) == {
        "get_task",  # The client's `make_api` leaves it out.
        *("update_workflow_action", "delete_workflow_action"),  # These are newer than the client.
        *("list_limits", "set_limit", "delete_limit", "drain_compute_node", "evict_compute_node"),
    }


ORCHESTRATOR = """
import sys
from torc import Orchestrator, SpawnJobModel

orchestrator = Orchestrator.from_env(lineage_fallback="count")
if (generation := orchestrator.generation) < 2:
    orchestrator.spawn([SpawnJobModel(name=f"next{generation}", command="sh go.sh")])
else:
    orchestrator.converge(state="done")
"""


def test_its_orchestrator_works_from_inside_a_job(original, site, store):
    Path("count.py").write_text(ORCHESTRATOR)
    Path("go.sh").write_text(f"TORC_API_URL=$TORC_HTTP_URL {original}/bin/python -I count.py")
    workflow, _ = site.alice.workflow("sh go.sh")
    Client(store=store).run(workflow)
    jobs = site.alice("GET /jobs", workflow_id=workflow)["items"]
    assert {job["name"]: job["status"] for job in jobs} == dict.fromkeys(
        ["j0", "next0", "next1"], "completed"
    )
    assert (
        site.alice("GET /user_data", workflow_id=workflow)["items"][-1]["data"]["state"] == "done"
    )
