"""Calls every operation that torc has, checks the answers, and prints the names of those called.

It imports only names that both clients have, so it runs in process and under the original's.
Workflow 1 must exist, with a result. Usage: tour.py URL
"""

import sys

from torc import make_api
from torc import openapi_client as m


class Noting:
    def __init__(self, api):
        self._api, self.called = api, set()

    def __getattr__(self, name):
        self.called.add(name)
        return getattr(self._api, name)


def refused(status, method, *arguments):
    try:
        method(*arguments)
    except m.ApiException as error:
        return error.status == status
    return False


def records(api, w):
    """Each kind of record is created, read, listed, changed and deleted."""
    node = {"hostname": "h", "pid": 1, "start_time": "now", "compute_node_type": "local"}
    node |= {"num_cpus": 1, "memory_gb": 1, "num_gpus": 0, "num_nodes": 1}
    slurm = {"account": "a", "nodes": 1, "walltime": "01:00:00"}
    for one, many, model in [
        ("file", "files", m.FileModel(workflow_id=w, name="f", path="f")),
        ("job", "jobs", m.JobModel(workflow_id=w, name="j", command="true")),
        ("user_data", "user_data", m.UserDataModel(workflow_id=w, name="u", data=[None])),
        ("compute_node", "compute_nodes", m.ComputeNodeModel(workflow_id=w, **node)),
        ("local_scheduler", "local_schedulers", m.LocalSchedulerModel(workflow_id=w, num_cpus=2)),
        ("slurm_scheduler", "slurm_schedulers", m.SlurmSchedulerModel(workflow_id=w, **slurm)),
        ("event", "events", m.EventModel(workflow_id=w, timestamp=0, data={"a": 1})),
    ]:
        create, get = getattr(api, f"create_{one}"), getattr(api, f"get_{one}")
        made = get(create(model).id)
        assert made.id in [each.id for each in getattr(api, f"list_{many}")(w).items]
        if one != "event":
            assert getattr(api, f"update_{one}")(made.id, made) == made
        assert getattr(api, f"delete_{one}")(made.id) == made
        assert refused(404, get, made.id)
        made = create(model)
        getattr(api, "delete_all_user_data" if one == many else f"delete_{many}")(w)
        assert refused(404, get, made.id)

    needs = api.create_resource_requirements(m.ResourceRequirementsModel(workflow_id=w, name="r"))
    needs.num_cpus = 2
    api.update_resource_requirements(needs.id, needs)
    assert api.get_resource_requirements(needs.id).num_cpus == 2
    api.delete_resource_requirement(needs.id)
    api.create_resource_requirements(needs)
    api.delete_resource_requirements(w)
    assert [each.name for each in api.list_resource_requirements(w).items] == ["default"]

    rules = '[{"exit_codes": [1]}]'
    handler = api.create_failure_handler(
        m.FailureHandlerModel(workflow_id=w, name="h", rules=rules)
    )
    assert api.list_failure_handlers(w).items == [api.get_failure_handler(handler.id)]
    api.delete_failure_handler(handler.id)

    assert api.create_remote_workers(w, ["me@a:22"]) == api.list_remote_workers(w)
    assert api.delete_remote_worker(w, "me@a:22").worker == "me@a:22"


def pipeline(api, w):
    """A writer and a reader, of a file and a record. Returns the jobs."""
    files = [m.FileModel(workflow_id=w, name=name, path=name) for name in ("in", "out")]
    source, made = (each.id for each in api.create_files(m.FilesModel(files=files)).files)
    data = m.UserDataListModel(user_data=[m.UserDataModel(workflow_id=w, name="d")])
    [record] = api.create_user_data_list(data).user_data
    first = {"input_file_ids": [source], "output_file_ids": [made]}
    second = {"input_file_ids": [made], "input_user_data_ids": [record.id]}
    jobs = [
        m.JobModel(workflow_id=w, name="write", command="true", **first),
        m.JobModel(workflow_id=w, name="read", command="true", **second),
    ]
    writer, reader = api.create_jobs(m.JobsModel(jobs=jobs)).jobs
    assert api.is_workflow_uninitialized(w).is_uninitialized
    api.initialize_jobs(w)
    assert api.list_job_ids(w).job_ids == [writer.id, reader.id]
    assert api.list_required_existing_files(w).files == [source]
    assert api.list_missing_user_data(w).user_data == [record.id]
    assert [each.job_id for each in api.list_job_dependencies(w).items] == [reader.id]
    links = api.list_job_file_relationships(w).items
    assert [(each.producer_job_id, each.consumer_job_id) for each in links] == [
        (None, writer.id),
        (writer.id, reader.id),
    ]
    assert api.list_job_user_data_relationships(w).items[0].consumer_job_name == "read"
    return writer, reader


def as_a_runner(api, w, writer, reader):
    def result(job):
        ids = {"workflow_id": w, "job_id": job.id, "run_id": 1, "compute_node_id": 1}
        times = {"completion_time": "now", "exec_time_minutes": 1}
        return m.ResultModel(**ids, **times, return_code=0, status="completed")

    start = {"trigger_type": "on_workflow_start", "action_type": "run_commands"}
    action = m.WorkflowActionModel(workflow_id=w, **start, action_config={"commands": ["true"]})
    action = api.create_workflow_action(w, action)
    assert api.get_pending_actions(w, trigger_type=["on_workflow_start", "x"]) == [action]
    assert api.claim_action(w, action.id, m.ClaimActionRequest()).success
    assert refused(409, api.claim_action, w, action.id, m.ClaimActionRequest())
    assert api.get_workflow_actions(w)[0].executed

    assert api.get_ready_job_requirements(w).num_jobs == 1
    assert api.claim_next_jobs(w).jobs[0].id == writer.id
    assert api.retry_job(writer.id, 1, 1).status == "ready"
    has = m.ComputeNodesResources(num_cpus=1, memory_gb=1, num_gpus=0, num_nodes=1)
    assert api.claim_jobs_based_on_resources(w, 5, has).jobs[0].attempt_id == 2
    assert api.start_job(writer.id, 1, 1).status == "running"
    assert [each.job_name for each in api.get_running_jobs(w).items] == ["write"]
    api.complete_job(writer.id, m.JobStatus.COMPLETED, 1, result(writer))
    api.claim_next_jobs(w)
    spawn = m.SpawnJobsRequest(jobs=[m.SpawnJobModel(name="more", command="true")])
    [more] = api.spawn_jobs(reader.id, spawn).spawned_job_ids
    entries = [
        m.JobCompletionEntry(job_id=job.id, run_id=1, status="completed", result=result(job))
        for job in (writer, reader)
    ]
    ended = api.batch_complete_jobs(w, m.BatchCompleteJobsRequest(completions=entries))
    assert (ended.completed, ended.errors[0].job_id) == ([reader.id], writer.id)
    assert api.manage_status_change(more, m.JobStatus.FAILED, 1).status == "failed"
    stats = m.SlurmStatsModel(workflow_id=w, job_id=writer.id, run_id=1, attempt_id=1)
    assert [api.create_slurm_stats(stats)] == api.list_slurm_stats(w, job_id=writer.id).items


def tour(api):
    assert api.ping().status == "ok" and api.get_version().version
    [odd] = api.list_workflows().items
    assert api.list_compute_nodes(odd.id).total_count
    [result] = api.list_results(odd.id).items
    assert api.get_result(result.id) == result

    workflow = api.create_workflow(m.WorkflowModel(name="tour", user="alice"))
    w = workflow.id
    assert api.update_workflow(w, api.get_workflow(w)) == workflow
    records(api, w)
    as_a_runner(api, w, *pipeline(api, w))

    assert api.is_workflow_complete(w).is_complete
    assert api.get_workflow_status(w).jobs_by_status.completed == 2
    assert (
        api.get_slurm_job_correlations(w).items == api.list_scheduled_compute_nodes(w).items == []
    )
    assert refused(404, api.get_scheduled_compute_node, 1)
    assert api.get_active_task_for_workflow(w).task is None
    assert api.reload_auth().user_count == 4
    assert not api.check_workflow_access(w, "bob").has_access
    api.process_changed_job_inputs(w, dry_run=True)
    assert api.reset_job_status(w, failed_only=True).updated_count == 1
    api.cancel_workflow(w)
    api.reset_workflow_status(w)
    assert api.archive_workflow(w, m.ArchiveWorkflowRequest(is_archived=True)).is_archived
    api.delete_workflow(w)


if __name__ == "__main__":
    tour(noting := Noting(make_api(sys.argv[1])))
    print(*sorted(noting.called))
