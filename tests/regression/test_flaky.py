"""Jobs that pass only on a retry."""

import pytest

from tests.store.audit import audit
from torc import Client

RETRY = [{"name": "again", "rules": [{"match_all_exit_codes": True, "max_retries": 1}]}]


@pytest.fixture
def summary(cli):
    commands = {
        "steady": "true",
        "shaky": "test -e tried || { touch tried; false; }",
        "broken": "test -e mended",
    }
    jobs = [{"name": n, "command": c, "failure_handler": "again"} for n, c in commands.items()]
    return cli("run", cli.spec(jobs, failure_handlers=RETRY), code=1).stdout


def flaky(cli, workflow=1):
    names = cli.column("name", "jobs", "list", workflow, "--flaky")
    assert cli.json("status", workflow)["flaky_jobs"] == len(names)
    assert cli.column("job_name", "results", "list", workflow, "--where", "flaky=true") == names
    with Client() as client:
        audit(client.store)
    return names


def test_every_view_shows_them(cli, summary):
    assert flaky(cli) == ["shaky"]
    assert "2 completed (1 flaky), 1 failed" in summary and "jobs list 1 --flaky" in summary
    assert "Flaky:       1," in cli("status", 1).stdout
    for records in ("jobs", "results"):
        (line,) = (each for each in cli(records, "list", 1).stdout.splitlines() if "flaky" in each)
        assert "shaky" in line and "completed (flaky)" in line
    assert cli.column("flaky", "jobs", "list", 1) == [None, True, None]
    assert cli.statuses(1)["shaky"] == "completed"
    assert "Flaky: it passed" in cli("results", "list", 1, "-f", "junit").stdout
    assert cli.column("kind", "compare", 1, 1) == ["still_failing", "flaky"]


def test_a_pass_after_a_rerun_is_not_flaky_and_a_reset_clears_the_mark(cli, summary, tmp_path):
    (tmp_path / "mended").touch()
    cli("rerun", 1)
    assert flaky(cli) == ["shaky"]
    with Client() as client:
        client.reset(1, job_ids=[2])
        client.run(1)
    assert flaky(cli) == []


def test_an_import_keeps_them_and_a_deleted_job_is_not_counted(cli, summary):
    with Client() as client:
        client.import_workflow(client.export_workflow(1, results=True))
        client.delete_jobs([2])
    assert (flaky(cli, 1), flaky(cli, 2)) == ([], ["shaky"])
