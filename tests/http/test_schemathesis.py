"""Requests that schemathesis makes up from the server's own OpenAPI document."""

import subprocess
import sys

import pytest

from tests.http.test_access import fill

SETTINGS = """
[dictionaries.ids]
values = [1]

[parameters]
"path.id" = { dictionary = "ids", probability = 0.7 }
"query.workflow_id" = { dictionary = "ids", probability = 0.8 }
"body.workflow_id" = { dictionary = "ids", probability = 0.8 }
"""
"""Most requests get past the search for their workflow."""


@pytest.mark.slow
def test_no_request_gets_a_server_error(site, tmp_path):
    fill(site)
    (tmp_path / "schemathesis.toml").write_text(SETTINGS)
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{site.api_url}/openapi.json"]
    command += ["--url", site.api_url, "--header", f"Authorization: Bearer {site.tokens['root']}"]
    command += ["--checks", "not_a_server_error,status_code_conformance,content_type_conformance"]
    command += ["--phases", "fuzzing", "--max-examples", "10", "--seed", "1", "--no-shrink"]
    # The stream never ends, and the others need the workflow.
    command += ["--exclude-operation-id-regex", "^(stream_events|delete_workflow)$"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
