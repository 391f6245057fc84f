"""A value over the stated limit is refused through every interface, and nothing is stored."""

import pytest

from tests.cli.jobs import job
from torc import Client, Orchestrator, TorcError, UserData, WorkflowBuilder, make_api
from torc.model.sizes import MAX_BATCH_BYTES, MAX_VALUE_BYTES
from torc.openapi_client import UserDataModel

REFUSAL = "larger than the limit of 32 MiB"


@pytest.fixture
def client(cli):
    cli.create([job("a")], user_data=[{"name": "small", "data": 1}])
    with Client() as made:
        yield made
        assert [row.value.data for row in made.user_data.all(1)] == [1]
        assert len(made.workflows()) == 1


def test_python_refuses_a_large_value(client):
    large, api = {"text": "x" * MAX_VALUE_BYTES}, make_api()
    spec = {"name": "b", "jobs": []}
    for call in [
        lambda: client.user_data.add(1, UserData("large", large)),
        lambda: client.user_data.update(1, data=large),
        lambda: client.add_event(1, "note", large),
        lambda: client.update_workflow(1, metadata=large),
        lambda: client.create(spec | {"user_data": [{"name": "large", "data": large}]}),
        lambda: client.create(spec | {"metadata": large}),
        lambda: WorkflowBuilder("b", user_data=[{"name": "large", "data": large}]),
        lambda: api.create_user_data(UserDataModel(workflow_id=1, name="large", data=large)),
        lambda: Orchestrator(api, 1, 1, "loop").converge(state=large),
    ]:
        with pytest.raises(TorcError, match=REFUSAL):
            call()
    api.client.close()


def test_one_call_cannot_add_too_much_in_small_records(client):
    record = UserData("part", "x" * (MAX_VALUE_BYTES // 2))
    with pytest.raises(TorcError, match="one call is larger than the limit of 256 MiB"):
        client.user_data.add_all(1, [record] * (2 * MAX_BATCH_BYTES // MAX_VALUE_BYTES))


def test_a_command_refuses_a_large_value(cli, client):
    text = f'"{"x" * MAX_VALUE_BYTES}"'
    assert REFUSAL in cli.refuses("user-data", "create", 1, "-n", "large", "-d", "-", input=text)
    assert REFUSAL in cli.refuses("user-data", "update", 1, "-d", "-", input=text * 4)
