"""A server calls the services for many callers, and none of them is its own process."""

import json
from concurrent.futures import ThreadPoolExecutor

from tests.store.helpers import Player
from torc import Client, UserData
from torc.services.caller import Caller, CallingAttempt
from torc.store.workflows.change_counts import count_path


def test_each_caller_has_its_own_name_and_folder(client, tmp_path):
    spec = {
        "name": "w",
        "files": [{"name": "in", "path": "in.txt"}],
        "jobs": [{"name": "a", "command": "true", "input_files": ["in"]}],
    }
    callers = [Caller(user, str(tmp_path / user)) for user in ("ada", "bob")]
    for caller in callers:
        (tmp_path / caller.user).mkdir()
        (tmp_path / caller.user / "spec.json").write_text(json.dumps(spec))
    (tmp_path / "in.txt").touch()
    (tmp_path / "ada/in.txt").touch()

    def create(caller):
        own = Client(store=client.store, caller=caller)
        workflow = own.workflow(own.create("spec.json"))
        return (
            workflow.settings.user,
            workflow.settings.folder_path,
            own.missing_inputs(workflow.id),
        )

    with ThreadPoolExecutor() as threads:
        assert list(threads.map(create, callers)) == [
            ("ada", callers[0].folder, []),
            ("bob", callers[1].folder, ["in.txt"]),
        ]


def test_a_change_is_counted_for_the_callers_attempt_alone(client, tmp_path, monkeypatch):
    workflow = client.create({"name": "w", "jobs": [{"name": n, "command": "true"} for n in "ab"]})
    claims = Player(client.store, workflow, cpus=2).session.exchange().claims
    own, servers = (count_path(str(tmp_path), claim) for claim in claims)
    for name in ("JOB", "RUN", "ATTEMPT"):
        monkeypatch.setenv(f"TORC_{name}_ID", "1")
    monkeypatch.setenv("TORC_ATTEMPT_TALLY", servers)
    caller = Caller("ada", str(tmp_path), CallingAttempt(claims[0].job_id, 1, 1, own))
    Client(store=client.store, caller=caller).user_data.add(workflow, UserData("x", 1))
    assert [str(path) for path in tmp_path.glob(f"{claims[0].origin}.*")] == [own]
