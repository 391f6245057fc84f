"""Scripts that were written for the original client, run as they are."""

import json
import os
import subprocess
import sys

import pytest

from tests.store.helpers import statuses
from tests.support import TIMEOUT
from torc import InvalidInput, map_function_to_jobs
from torc.compat.mapping import run_function
from torc.openapi_client import ApiException, WorkflowModel

BUILD = """
import getpass, json
from torc import create_jobs, make_api, setup_logging
from torc.openapi_client import FailureHandlerModel, FileModel, ResourceRequirementsModel
from torc.openapi_client.api import DefaultApi
from torc.openapi_client.api.default_api import DefaultApi
from torc.openapi_client.api.jobs_api import JobsApi
from torc.openapi_client.api_client import ApiClient
from torc.openapi_client.configuration import Configuration
from torc.openapi_client.models import SlurmSchedulerModel, UserDataModel, WorkflowActionModel
from torc.openapi_client.models.job_model import JobModel
from torc.openapi_client.models.workflow_model import WorkflowModel

setup_logging(filename="build.log")
JobsApi(ApiClient(Configuration("http://localhost:8080"))).ping()
api: DefaultApi = make_api("http://localhost:8080/torc-service/v1")
w = api.create_workflow(WorkflowModel(user=getpass.getuser(), name="diamond", env={"A": "a"})).id
seed, left, right = (
    api.create_file(FileModel(workflow_id=w, name=name, path=f"{name}.txt")).id
    for name in ("seed", "left", "right")
)
note = api.create_user_data(UserDataModel(workflow_id=w, name="note")).id
small = api.create_resource_requirements(
    ResourceRequirementsModel(workflow_id=w, name="small", memory="200m", runtime="P0DT2M")
).id
cluster = api.create_slurm_scheduler(
    SlurmSchedulerModel(workflow_id=w, name="short", account="me", nodes=1, walltime="00:10:00")
).id
retry = api.create_failure_handler(
    FailureHandlerModel(workflow_id=w, name="again", rules=json.dumps([{"exit_codes": [9]}]))
).id

def job(name, command, **fields):
    return JobModel(workflow_id=w, name=name, command=f"echo {name} >> order; {command}", **fields)

# Consumers come before their producers.
join = api.create_job(
    job("join", "cat left.txt right.txt > all.txt", input_file_ids=[left, right], priority=9)
)
create_jobs(api, [
    job("left", "echo $A$B > left.txt", env={"B": "b"}, output_file_ids=[left],
        input_user_data_ids=[note], resource_requirements_id=small, scheduler_id=cluster),
    job("right", "test $TORC_ATTEMPT_ID = 2 || exit 9; cp seed.txt right.txt", priority=1,
        input_file_ids=[seed], output_file_ids=[right], failure_handler_id=retry),
    job("noter", "true", output_user_data_ids=[note]),
    job("last", "true", depends_on_job_ids=[join.id], priority=20),
], max_transfer_size=3)
api.create_workflow_action(w, WorkflowActionModel(
    workflow_id=w, trigger_type="on_jobs_complete", action_type="run_commands", job_ids=[join.id],
    action_config={"commands": ["touch acted"]},
))
"""

FUNCTIONS = """
def square(job_name, params):
    return {job_name: params["x"] ** 2} if params["x"] else None

def gather(results):
    return results
"""


@pytest.mark.parametrize("ending", ["", "api.initialize_jobs(w)"])
def test_a_workflow_built_by_ids_runs_in_order(torc, api, tmp_path, monkeypatch, ending):
    (tmp_path / "seed.txt").write_text("seed\n")
    monkeypatch.setenv("TORC_API_URL", torc.env["TORC_API_URL"])
    subprocess.run([sys.executable, "-c", BUILD + ending], check=True)
    assert api.is_workflow_uninitialized(1).is_uninitialized == (not ending)
    torc("run", 1, "--max-parallel-jobs", 1)
    order = (tmp_path / "order").read_text().split()
    assert order == ["right", "right", "noter", "left", "join", "last"]
    assert (tmp_path / "all.txt").read_text() == "ab\nseed\n"
    assert (tmp_path / "torc_output/acted").exists()
    assert api.get_workflow_actions(1)[0].executed
    assert api.get_workflow_status(1).jobs_by_status.completed == 5
    edges = {(e.job_name, e.depends_on_job_name) for e in api.list_job_dependencies(1).items}
    assert edges == {("join", "left"), ("join", "right"), ("left", "noter"), ("last", "join")}
    results = api.list_results(1, all_runs=True, sort_by="return_code", reverse_sort=True).items
    assert [result.return_code for result in results] == [9, 0, 0, 0, 0, 0]
    assert api.get_result(results[0].id) == results[0]
    assert [node.id for node in api.list_compute_nodes(1).items] == [results[0].compute_node_id]


@pytest.fixture
def workflow(api, tmp_path, monkeypatch):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/mapped.py").write_text(FUNCTIONS)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    return api.create_workflow(WorkflowModel(name="mapped", user="me")).id


def mapped(api, workflow, *values, func="square", **options):
    params = [{"x": value} for value in values]
    return map_function_to_jobs(
        api, workflow, "mapped", func, params, "gather", module_directory="lib", **options
    )


def test_a_function_is_mapped_and_its_results_gathered(torc, api, workflow):
    jobs = mapped(api, workflow, 3, 0, name_prefix="sq", start_index=5)
    assert [(job.name, job.command) for job in jobs] == [
        ("sq5", "pytorc run-function"),
        ("sq6", "pytorc run-function"),
        ("postprocess", "pytorc run-postprocess"),
    ]
    torc("run", workflow)
    [result] = api.list_user_data(workflow, producer_job_id=jobs[-1].id).items
    assert (result.name, result.data) == ("postprocess_result", [{"sq5": 9}, {}])
    assert api.client.rerun(workflow).reasons == {}


def test_an_exception_fails_its_job_with_the_traceback(torc, api, workflow):
    mapped(api, workflow, "text")
    torc.start("run", workflow).communicate(timeout=TIMEOUT)
    assert statuses(api.store, workflow) == {"1": "failed", "postprocess": "canceled"}
    [result] = api.client.results(workflow)
    assert result.return_code == 1
    assert "TypeError: unsupported operand" in result.measures.tail


def test_mapped_jobs_share_a_worker_unless_they_are_wrapped_or_edited(api, workflow, tmp_path):
    (tmp_path / "lib/warm.py").write_text(
        "import os, sys\n"
        "def where(name, params):\n"
        "    print('in', name)\n"
        "    return sys.exit(*params['exit']) if params else [os.getpid(), os.getenv('WRAPPED')]"
    )
    params = [{}, {"exit": [3]}, {"exit": []}, {}, {}, {}]
    jobs = map_function_to_jobs(api, workflow, "warm", "where", params, module_directory="lib")
    api.client.update_job(jobs[4].id, invocation_script="env WRAPPED=yes")
    api.client.update_job(jobs[5].id, command="exit 7")
    api.client.run(workflow, max_parallel_jobs=1)
    assert [result.return_code for result in api.client.results(workflow)] == [0, 3, 0, 0, 0, 7]
    first, later, wrapped = (
        api.list_user_data(workflow, name=f"output_{name}").items[0].data for name in (1, 4, 5)
    )
    assert first == later == [first[0], None] and wrapped[0] != first[0] and wrapped[1] == "yes"
    assert [b"".join(api.client.log(job.id)) for job in jobs[3:5]] == [b"in 4\n", b"in 5\n"]


def test_a_refused_mapping_stores_nothing(api, workflow):
    with pytest.raises(AttributeError, match="cube"):
        mapped(api, workflow, 1, func="cube")
    with pytest.raises(ApiException, match="no resource requirement 99") as refused:
        mapped(api, workflow, 1, resource_requirements_id=99)
    assert "99" in json.loads(refused.value.body)["message"]
    assert api.list_user_data(workflow).total_count == api.list_jobs(workflow).total_count == 0


def test_a_function_that_now_returns_none_leaves_no_earlier_result(api, workflow):
    [job, _] = mapped(api, workflow, 0)
    [output] = api.list_user_data(workflow, producer_job_id=job.id).items
    api.client.user_data.update(output.id, data={"of": "the last run"})
    run_function(api.client, api.client.job(job.id))
    assert api.get_user_data(output.id).data == {}


MAP = """
import sys, torc, version
from torc.openapi_client import WorkflowModel

api = torc.make_api()
workflow = api.create_workflow(WorkflowModel(name="mapped", user="me")).id
torc.map_function_to_jobs(api, workflow, "version", "new", [{}], **eval(sys.argv[1]))
"""


@pytest.mark.parametrize(
    ("script_folder", "options"), [("lib", {}), (".", {"module_directory": "lib"})]
)
def test_a_mapped_job_runs_the_copy_and_the_python_that_its_script_meant(
    torc, api, tmp_path, script_folder, options
):
    for folder, function in (("lib", "new"), ("old", "old")):
        (tmp_path / folder).mkdir()
        source = f"import sys\ndef {function}(name, params): return [__file__, sys.prefix]"
        (tmp_path / folder / "version.py").write_text(source)
    (tmp_path / "old/pytorc").write_text("#!/bin/sh\nexit 0")
    (tmp_path / "old/pytorc").chmod(0o755)
    (tmp_path / script_folder / "map.py").write_text(MAP)
    torc.env["PYTHONPATH"] = str(tmp_path / "old")
    torc.env["PATH"] = f"{tmp_path / 'old'}{os.pathsep}{os.environ['PATH']}"
    script = [sys.executable, f"{script_folder}/map.py", repr(options)]
    subprocess.run(script, env=os.environ | torc.env, check=True)
    torc("run", 1)
    [output] = api.list_user_data(1, name="output_1").items
    assert output.data == [str(tmp_path / "lib/version.py"), sys.prefix]


def test_a_job_whose_module_is_gone_does_not_run_another_copy(api, workflow, tmp_path):
    [job, _] = mapped(api, workflow, 2)
    sys.path.append(str((tmp_path / "lib").rename(tmp_path / "old")))
    with pytest.raises(InvalidInput, match=f"'mapped' is not in {tmp_path / 'lib'} on this"):
        run_function(api.client, api.client.job(job.id))
