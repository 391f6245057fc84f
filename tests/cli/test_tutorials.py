"""What the original Torc's tutorials type."""

import pytest

from tests.spec.helpers import job


@pytest.mark.parametrize("init", ["init-jobs", "initialize-jobs"])
def test_create_prints_an_id_with_which_to_start_the_workflow(cli, init):
    workflow = cli.json("create", cli.spec([job("a")]), "--hold")["id"]
    cli("workflows", init, workflow)
    assert cli.statuses(workflow) == {"a": "ready"}


def test_jobs_pass_a_value_through_a_record_that_starts_without_data(cli):
    write = job("write", "torc user-data update ${user_data.output.rate} --data 0.001")
    read = job("read", "torc user-data get ${user_data.input.rate} -f csv > got")
    cli.create([], user_data=[{"name": "rate", "data": 5}])
    cli("run", cli.spec([read, write], user_data=[{"name": "rate", "data": None}]))
    assert "0.001" in (cli.cwd / "got").read_text()
    assert cli("user-data", "list", 2).stdout.split()[-1] == "0.001"
    assert cli.column("data", "user-data", "list", 1) == [5]
    assert "only inside a job" in cli.refuses("user-data", "get", "rate", code=2)


def test_use_srun_names_what_replaces_it(cli):
    assert "{mode: slurm}" in cli.refuses("create", cli.spec([], use_srun=True))
