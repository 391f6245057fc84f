"""A regression that is submitted to a real Slurm, with nothing left running on the login node."""

import json

import pytest

from tests.support import wait_until
from tests.workers.test_supervisor import receiver  # noqa: F401


@pytest.mark.slow
def test_an_allocation_halts_sends_the_notice_and_has_its_logs_deleted(torc, slurm, receiver):  # noqa: F811
    torc.env["no_proxy"] = "127.0.0.1"
    settings = {"supervisor": {"webhooks": [{"url": receiver.url}]}}
    (torc.cwd / "torc.yaml").write_text(json.dumps(settings))
    job = {"name": "t{seed}", "command": "echo ERROR {seed}", "fail_if": "ERROR"}
    job |= {"parameters": {"seed": "random:6"}, "limits": {"simulator": 1}}
    torc("limits", "set", "simulator", 1)
    torc("submit", torc.spec([job]), "--max-failures", 2)
    wait_until(lambda: receiver.bodies and not slurm("squeue", "-h"))
    [body] = receiver.bodies
    assert [group["count"] for group in body["failures"]] == [2] and body["is_halted"]
    output = torc.cwd / "torc_output"
    assert list(output.glob("slurm_output_*")) and list(output.glob("job_runner_*"))
    torc("delete", 1, "--logs", "--no-prompts")
    assert [each.name for each in output.rglob("*") if each.is_file()] == ["wf1"]
