"""N jobs that read the same N files take N + N."""

import pytest

from tests.store.audit import all_keys
from tests.store.helpers import Player
from torc import NewJob, WorkflowBuilder
from torc.files.declared import DeclaredFiles
from torc.model.workflow import UserData
from torc.runner.files import shared_inputs as runner_inputs
from torc.spec import names
from torc.store.jobs import shared_inputs


def spec(size):
    each = {"parameters": {"i": f"1:{size}"}}
    return {
        "name": "test",
        "files": [{"name": "in{i}", "path": "in{i}"} | each],
        "jobs": [{"name": "j{i}", "command": "true", "input_file_regexes": ["^in"]} | each],
    }


@pytest.fixture(autouse=True)
def _inputs(tmp_path):
    for number in range(1, 402):
        (tmp_path / f"in{number}").touch()


def stored_bytes(store):
    keys = (store.broker.key.prefix + key for key in all_keys(store))
    return sum(store.broker.call("MEMORY", "USAGE", key, "SAMPLES", 0) for key in keys)


def test_redis_and_the_export_grow_with_the_jobs_and_files(client, store):
    costs = []
    for size in (101, 400):
        workflow = client.create(spec(size))
        export = client.export_workflow(workflow)
        costs.append((stored_bytes(store), len(export)))
        copy = client.import_workflow(export)
        assert {job.details.input_files for job in client.jobs(copy)} == {tuple(range(size))}
        client.delete(workflow), client.delete(copy)
    assert all(large < 5 * small for small, large in zip(*costs, strict=True))


def test_every_reader_gets_the_whole_list_as_one_object(client, store, monkeypatch):
    workflow = client.create(spec(100))
    client.add_jobs(workflow, [NewJob("added", "true", input_file_regexes=["^in"])])
    client.user_data.add(workflow, UserData("more", 1), reader_id=1)
    monkeypatch.setattr(shared_inputs, "_cache", shared_inputs._Cache())
    runner = Player(store, workflow, 200)
    runner.claim()
    for jobs in (runner.held.values(), client.jobs(workflow)):
        first, *others = (each.details for each in jobs)
        assert first.input_files == others[0].input_files == tuple(range(100))
        assert first.input_user_data == (0,) and first.shared_inputs is None
        assert len(others) == 100 and len({id(each.input_files) for each in others}) == 1


def test_an_edit_sees_whether_a_shared_list_has_changed(client, store):
    workflow = client.create(spec(100))
    Player(store, workflow, 200).run_all()
    assert not client.rerun(workflow, spec=spec(100)).reasons
    done = client.rerun(workflow, spec=spec(101))
    assert list(done.reasons.values()) == ["its inputs changed"] * 100 + ["it is new"]
    assert {job.details.input_files for job in client.jobs(workflow)} == {tuple(range(101))}


def test_the_builder_reads_a_repeated_list_of_paths_once(monkeypatch):
    monkeypatch.setattr(names, "MAX_LINKS", 1000)
    builder, paths = WorkflowBuilder("test"), [f"in{number}" for number in range(100)]
    for number in range(100):
        builder.add(f"j{number}", "true", inputs=paths, outputs=[f"out{number}"])
    paths.append("more")
    builder.add("last", "true", inputs=paths)
    sizes = [len(details.input_files) for details in builder.graph().jobs.details]
    assert sizes == [100] * 100 + [101]


def test_jobs_that_start_together_share_one_look_at_their_inputs(client, tmp_path, monkeypatch):
    looked = []
    digest = DeclaredFiles.digest
    monkeypatch.setattr(
        DeclaredFiles, "digest", lambda files, path: looked.append(path) or digest(files, path)
    )
    monkeypatch.setattr(runner_inputs, "_VALID_SECONDS_PER_FILE", 1)
    tree = spec(70)
    tree["jobs"][0]["command"] = "cat ${files.input.in{i}} >> seen"
    # It has the same list, and what it saw must not be taken for what the others will see.
    editor = {"name": "editor", "command": "echo new > in1", "output_files": ["in1"]}
    tree["jobs"].append(editor | {"input_file_regexes": ["^in"]})
    workflow = client.create(tree)
    client.run(workflow)
    assert client.workflow(workflow).has_succeeded and (tmp_path / "seen").read_text() == "new\n"
    assert looked.count(str(tmp_path / "in2")) == 2
    assert not client.rerun(workflow, dry_run=True).reasons
    (tmp_path / "in2").write_text("changed")
    assert len(client.rerun(workflow, dry_run=True).reasons) == 71
