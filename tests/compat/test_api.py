"""The methods of the original's API object."""

import json
import logging
import socket
from pathlib import Path

import pytest

from torc import create_jobs, iter_documents, make_api, make_job_label, send_api_command
from torc import openapi_client as m
from torc.api import DefaultApi, list_model_fields, wait_for_healthy_database
from torc.exceptions import DatabaseOffline
from torc.loggers import setup_logging
from torc.openapi_client.rest import ApiException
from torc.services.caller import Caller, CallingAttempt


@pytest.fixture
def w(api):
    return api.create_workflow(m.WorkflowModel(name="by hand", user="someone")).id


@pytest.fixture
def add(api, w):
    return lambda name, **fields: api.create_job(job(w, name, **fields))


def job(w, name, **fields):
    return m.JobModel(**{"workflow_id": w, "name": name, "command": "true"} | fields)


def refused(status, cause):
    return pytest.raises(ApiException, match=rf"\({status}\).*{cause}")


def names(page):
    return [item.name for item in page.items]


def result(w, job_id, code):
    known = {"completion_time": "", "compute_node_id": 1, "run_id": 1, "status": "completed"}
    return m.ResultModel(
        workflow_id=w, job_id=job_id, return_code=code, exec_time_minutes=2, **known
    )


def test_a_workflow_keeps_its_settings_through_an_update(api):
    given = m.WorkflowModel(
        name="full",
        user="someone",
        metadata={"a": [1, None]},
        execution_config=m.ExecutionConfig(mode=m.ExecutionMode.SLURM, enable_cpu_bind=True),
        resource_monitor_config=m.ResourceMonitorConfig(enabled=True, granularity="time_series"),
        dynamic_jobs=m.DynamicJobsConfig(max_iterations=7),
    )
    made = api.create_workflow(given)
    assert (made.user, made.metadata, given.id) == ("someone", {"a": [1, None]}, None)
    assert made.resource_monitor_config.jobs.granularity == "time_series"
    made.description = "changed"
    assert api.update_workflow(made.id, made) == made
    renamed = api.update_workflow(made.id, m.WorkflowModel(name="new", user="other"))
    assert renamed == made.model_copy(update={"name": "new", "user": "other"})
    made.dynamic_jobs.max_iterations = 8
    with refused(422, "cannot be changed"):
        api.update_workflow(made.id, made)
    assert names(api.list_workflows(user="other")) == ["new"]
    assert api.delete_workflow(made.id) == renamed
    with refused(404, "no workflow"):
        api.get_workflow(made.id)


def test_labels_are_cleared_by_an_empty_list_and_kept_if_left_out(api, w, add):
    made = add("a", labels=["windows", "gpu", "gpu"], priority=4)
    api.initialize_jobs(w)
    kept = api.update_job(made.id, job(w, "b"))
    assert (kept.name, kept.labels, kept.priority) == ("b", ["gpu", "windows"], 4)
    assert api.claim_next_jobs(w).jobs == []
    with refused(422, "comma"):
        api.update_job(made.id, job(w, "c", labels=["a,b"]))
    cleared = api.update_job(made.id, job(w, "b", labels=[]))
    assert (cleared.name, cleared.labels) == ("b", None)
    assert [each.id for each in api.claim_next_jobs(w).jobs] == [made.id]


def test_a_model_from_before_the_start_can_still_be_sent_back(api):
    w = api.create_workflow(m.WorkflowModel(name="a", user="b", env={"A": "1"})).id
    file = api.create_file(m.FileModel(workflow_id=w, name="f", path="f")).id
    first, _ = create_jobs(api, [job(w, "first"), job(w, "writer", output_file_ids=[file])])
    links = {"input_file_ids": [file], "depends_on_job_ids": [first.id]}
    reader = api.create_job(job(w, "reader", env={"B": "2"}, **links))
    api.initialize_jobs(w)
    reader.priority = 3
    updated = api.update_job(reader.id, reader)
    assert (updated.priority, updated.status, len(updated.depends_on_job_ids)) == (3, "blocked", 2)


def test_what_else_an_update_may_change(api, w, add):
    a, b, c = add("a"), add("b"), add("c")
    slurm = {"workflow_id": w, "account": "x", "nodes": 1, "walltime": "04:00:00"}
    scheduler = api.create_slurm_scheduler(m.SlurmSchedulerModel(**slurm))
    changes = {"depends_on_job_ids": [b.id], "scheduler_id": scheduler.id, "invocation_script": "i"}
    assert api.update_job(a.id, job(w, "a", **changes)).model_dump(include=set(changes)) == changes
    with refused(422, "cycle"):
        api.update_job(b.id, job(w, "renamed", depends_on_job_ids=[a.id]))
    with refused(422, "both .labels. and .scheduler."):
        api.update_job(a.id, job(w, "renamed", labels=["x"]))
    with refused(422, "env cannot be changed"):
        api.update_job(a.id, job(w, "renamed", env={"A": "1"}))
    with refused(409, "uses scheduler 1, 'scheduler_1'"):
        api.delete_slurm_scheduler(scheduler.id)
    api.update_job(c.id, job(w, "c", status=m.JobStatus.DISABLED))
    api.initialize_jobs(w)
    with refused(409, "uninitialized"):
        api.update_job(a.id, job(w, "renamed", depends_on_job_ids=[]))
    found = {each.name: each.status for each in api.list_jobs(w).items}
    assert found == {"a": "blocked", "b": "ready", "c": "disabled"}


@pytest.mark.parametrize(
    ("bad", "status", "cause"),
    [
        ({"name": "taken"}, 409, "already has a job named 'taken'"),
        ({"name": "job7"}, 422, "same name"),
        ({"depends_on_job_ids": [1]}, 404, "no job 1 in workflow 2"),
        ({"input_file_ids": [1]}, 404, "no file 1"),
        ({"resource_requirements_id": 1}, 404, "no resource requirement 1 in workflow 2"),
        ({"env": {"1x": ""}}, 422, "job 'bad'.*1x"),
        ({"priority": -1}, 422, "priority"),
    ],
)
def test_one_bad_job_among_thousands_stores_none(api, w, add, bad, status, cause):
    add("elsewhere")
    other = api.create_workflow(m.WorkflowModel(name="other", user="me")).id
    api.create_job(job(other, "taken"))
    jobs = [job(other, f"job{number}") for number in range(2100)]
    with refused(status, cause):
        create_jobs(api, [*jobs, job(other, **{"name": "bad"} | bad)])
    assert api.list_job_ids(other).count == 1


def test_implied_edges_in_bulk_and_in_a_workflow_that_has_started(api, w):
    files = [m.FileModel(workflow_id=w, name=f"f{n}", path=f"f{n}") for n in range(604)]
    ids = [file.id for file in api.create_files(m.FilesModel(files=files)).files]
    links = [
        job(w, f"j{n}", input_file_ids=[ids[n]], output_file_ids=[ids[n + 1]]) for n in range(603)
    ]
    create_jobs(api, links[600::-1])
    api.initialize_jobs(w)
    assert [each.status for each in create_jobs(api, links[:600:-1])] == ["blocked", "blocked"]
    edges = {(e.depends_on_job_name, e.job_name) for e in api.list_job_dependencies(w).items}
    assert edges == {(f"j{n}", f"j{n + 1}") for n in range(602)}
    assert names(api.list_jobs(w, status="ready")) == ["j0"]
    assert api.list_required_existing_files(w).files == ids[:1]
    assert names(api.list_jobs(w, needs_file_id=ids[5])) == ["j5"]
    assert names(api.list_files(w, is_output=False)) == ["f0"]


def test_jobs_are_listed_by_label(api, w, add):
    add("a", labels=["gpu", "windows"]), add("b", labels=["gpu"]), add("c")
    assert names(api.list_jobs(w, label="gpu")) == ["a", "b"]
    assert names(api.list_jobs(w, label="windows")) == ["a"]


def test_a_cycle_through_user_data_stops_the_start(api, w, add):
    a = add("a")
    b = add("b", depends_on_job_ids=[a.id])
    record = m.UserDataModel(workflow_id=w, name="d")
    made = api.create_user_data(record, consumer_job_id=a.id, producer_job_id=b.id)
    assert api.list_user_data(w, consumer_job_id=a.id).items == [made]
    with refused(422, "cycle: a -> b"):
        api.initialize_jobs(w)
    assert api.is_workflow_uninitialized(w).is_uninitialized
    api.delete_user_data(made.id)
    api.initialize_jobs(w)
    assert names(api.list_jobs(w, status="ready")) == ["a"]


def test_pages_filters_and_order(api, w):
    create_jobs(api, [job(w, f"Job{n}", priority=n % 3) for n in range(7)])
    page = api.list_jobs(w, offset=2, limit=3)
    assert (names(page), page.total_count, page.has_more) == (["Job2", "Job3", "Job4"], 7, True)
    assert len(list(iter_documents(api.list_jobs, w, limit=2, offset=1))) == 6
    top = api.list_jobs(w, sort_by="priority", reverse_sort=True, limit=2)
    assert sorted(names(top)) == ["Job2", "Job5"]
    assert names(api.list_jobs(w, name="ob6", command="TRUE")) == ["Job6"]
    with refused(422, "did you mean 'priority'"):
        api.list_jobs(w, sort_by="prority")
    assert make_job_label(page.items[0], True) == "Job name=Job2 id=3 status=uninitialized"
    assert api.delete_job(3).name == "Job2"
    assert api.delete_jobs(w).count == 6


def test_rows_can_be_read_changed_and_deleted(api, w, add):
    data = api.create_user_data(m.UserDataModel(workflow_id=w, name="d", data={"p": Path("a")}))
    assert api.get_user_data(data.id).data == {"p": "a"}
    assert api.update_user_data(data.id, m.UserDataModel(workflow_id=w, name="e")).data == data.data
    data.data = None
    assert api.update_user_data(data.id, data) == data
    with refused(422, "cannot be stored as JSON"):
        api.create_user_data(m.UserDataModel(workflow_id=w, name="x", data=float("nan")))

    needs = api.create_resource_requirements(
        m.ResourceRequirementsModel(workflow_id=w, name="big", memory="2g")
    )
    user = add("a", resource_requirements_id=needs.id)
    needs.num_cpus = 8
    assert api.update_resource_requirements(needs.id, needs) == needs
    assert api.store.jobs.get(user.id).profile.requirement.num_cpus == 8
    assert names(api.list_resource_requirements(w, memory="2048m")) == ["big"]

    rules = json.dumps([{"exit_codes": [3], "max_retries": 2}])
    handler = api.create_failure_handler(
        m.FailureHandlerModel(workflow_id=w, name="h", rules=rules)
    )
    handler.name = "copy"
    assert json.loads(api.create_failure_handler(handler).rules) == json.loads(handler.rules)
    assert json.loads(handler.rules)[0]["max_retries"] == 2

    api.create_event(m.EventModel(workflow_id=w, timestamp=0, data={"category": "mine", "n": 1}))
    assert [each.data["n"] for each in api.list_events(w, category="mine").items] == [1]


def test_an_action_that_schedules_nodes(api, w):
    slurm = {"workflow_id": w, "account": "x", "nodes": 2, "walltime": "04:00:00"}
    scheduler = api.create_slurm_scheduler(m.SlurmSchedulerModel(name="s", **slurm))
    assert api.list_slurm_schedulers(w).items[0].model_dump(include=set(slurm)) == slurm
    config = {"scheduler_type": "slurm", "scheduler_id": scheduler.id, "num_allocations": 3}
    kinds = {"trigger_type": "on_workflow_start", "action_type": "schedule_nodes"}
    action = m.WorkflowActionModel(workflow_id=w, action_config=config, **kinds)
    assert api.create_workflow_action(w, action).action_config == config
    assert api.store.actions.all(w)[0].value.scheduler == "s"


def test_a_script_acts_as_a_runner(api, w, add):
    a = add("a")
    b = add("b", depends_on_job_ids=[a.id])
    api.initialize_jobs(w)
    with refused(409, "not claimed"):
        api.complete_job(a.id, "completed", 1, result(w, a.id, 0))
    assert [each.status for each in api.claim_next_jobs(w, limit=5).jobs] == ["running"]
    with refused(409, "running job"):
        api.initialize_jobs(w)
    assert api.retry_job(a.id, 1, max_retries=1).attempt_id == 2
    has = m.ComputeNodesResources(num_cpus=1, memory_gb=1, num_gpus=0, num_nodes=1)
    assert [each.id for each in api.claim_jobs_based_on_resources(w, 5, has).jobs] == [a.id]
    with refused(422, "all 1 of its retries"):
        api.retry_job(a.id, 1, max_retries=1)
    with refused(422, "not in run 2"):
        api.complete_job(a.id, "failed", 2, result(w, a.id, 4))
    assert api.complete_job(a.id, m.JobStatus.FAILED, 1, result(w, a.id, 4)).status == "failed"
    [stored] = api.list_results(w).items
    assert (stored.return_code, stored.exec_time_minutes) == (4, 2)
    assert (api.get_job(b.id).status, api.is_workflow_complete(w).is_complete) == ("canceled", True)
    assert api.get_workflow_status(w).active_compute_nodes == 0


def test_cancel_reset_and_start_again(api, w, add):
    done, _ = add("done"), add("canceled")
    api.initialize_jobs(w)
    api.manage_status_change(done.id, m.JobStatus.COMPLETED, 1)
    api.cancel_workflow(w)
    assert api.is_workflow_complete(w).is_canceled
    api.reset_workflow_status(w)
    assert api.reset_job_status(w, failed_only=True).updated_count == 1
    api.initialize_jobs(w, only_uninitialized=True)
    assert [each.status for each in api.list_jobs(w).items] == ["completed", "ready"]
    assert api.get_workflow(w).run_id == 2


def test_what_is_not_built_says_so(api, w, caplog):
    with refused(501, "each attempt's result is kept"):
        api.delete_result(1)
    assert not hasattr(api, "fly")
    create_jobs(api, [job(w, "a", lables=["x"]), job(w, "b", lables=["x"])])
    assert caplog.messages == ["JobModel has no field 'lables', which is ignored"]


def test_a_refusal_and_an_outage_are_told_apart(api):
    assert send_api_command(api.ping).status == "ok"
    with refused(404, "no job 5"):
        send_api_command(api.get_job, 5)
    assert send_api_command(api.get_job, 5, raise_on_error=False) is None
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        down = make_api(f"redis://127.0.0.1:{bound.getsockname()[1]}")
        with pytest.raises(DatabaseOffline, match="cannot reach"):
            send_api_command(down.ping)
        with pytest.raises(DatabaseOffline):
            wait_for_healthy_database(down, timeout_minutes=0.001)


def test_models_convert_and_check():
    model = m.FileModel(workflow_id=1, name="a", path="b")
    assert model.to_dict() == {"workflow_id": 1, "name": "a", "path": "b"}
    assert m.FileModel.from_json(model.to_json()) == m.FileModel.from_dict(model.to_dict()) == model
    assert set(list_model_fields(m.FileModel)) == {"id", "workflow_id", "name", "path", "st_mtime"}
    with pytest.raises(ValueError, match="command"):
        m.JobModel(workflow_id=1, name="a")


def test_logging_goes_to_a_file_by_level(tmp_path, monkeypatch, capsys):
    ours = logging.getLogger("torc")
    monkeypatch.setattr(ours, "handlers", [])
    level = ours.level
    setup_logging(tmp_path / "log", packages=["mine"])
    logging.getLogger("mine.part").debug("quiet")
    ours.info("loud")
    ours.handlers[-1].close()
    ours.setLevel(level)
    assert [line.split()[-1] for line in (tmp_path / "log").open()] == ["quiet", "loud"]
    assert capsys.readouterr().err.split()[-2:] == ["torc:", "loud"]


def test_an_api_acts_for_the_caller_that_it_is_given(api, tmp_path):
    folder = tmp_path / "of_grace"
    folder.mkdir()
    caller = Caller("grace", str(folder), CallingAttempt(job_id=1, run_id=1, attempt_id=9))
    served = DefaultApi(caller=caller, store=api.store, settings=api.client.settings)
    workflow = served.create_workflow(m.WorkflowModel(name="w", user="grace"))
    assert workflow.submission_directory == str(folder)
    served.create_job(m.JobModel(workflow_id=workflow.id, name="seed", command="true"))
    with pytest.raises(ApiException, match="attempt 9 of job 'seed' in run 1 is over"):
        served.spawn_jobs(1, {"jobs": [{"name": "next", "command": "true"}]})


def test_a_new_submission_directory_becomes_the_workflows_folder(api, w, tmp_path):
    (tmp_path / "moved").mkdir()
    api.update_workflow(w, m.WorkflowModel(name="w", user="me", submission_directory="moved"))
    assert api.client.workflow(w).settings.folder.path == str(tmp_path / "moved")
