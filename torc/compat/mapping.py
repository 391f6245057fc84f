"""Makes one job for each call of a Python function. Arguments and results are user data."""

from __future__ import annotations

import os
import pickle
import sys
from collections.abc import Callable, Iterable
from functools import cache, partial
from typing import TYPE_CHECKING, Any

from torc.client.client import Client
from torc.compat import models
from torc.compat.connection import endpoint
from torc.compat.function_source import describe_source, load_function
from torc.model.calls import Function, Python
from torc.model.errors import TorcError
from torc.services.jobs.job_data import read_inputs, write_outputs

if TYPE_CHECKING:
    from torc.compat.default_api import DefaultApi
    from torc.model.records import Job

_FUNCTION, _POSTPROCESS = "pytorc run-function", "pytorc run-postprocess"
_POSTPROCESS_CALL = "input_postprocess"


def map_function_to_jobs(
    api: DefaultApi,
    workflow_id: int,
    module: str,
    func: str,
    params: Iterable[dict[str, Any]],
    postprocess_func: str | None = None,
    module_directory: str | None = None,
    resource_requirements_id: int | None = None,
    scheduler_id: int | None = None,
    start_index: int = 1,
    name_prefix: str = "",
    depends_on_job_ids: list[int] | None = None,
) -> list[models.JobModel]:
    """Add a job that calls `func(job_name, params)` for each dict, and return the jobs.

    `postprocess_func` is then called once, with the list of what they returned.
    """
    functions = filter(None, (func, postprocess_func))
    settings = endpoint(api.client.workflow)(workflow_id).settings
    folder = settings.folder.path if settings.folder else settings.submission_dir
    source = describe_source(module, module_directory, functions, folder)

    records: list[tuple[str, Any]] = []
    names = []
    for number, arguments in enumerate(params, start_index):
        names.append(name := f"{name_prefix}{number}")
        call = source | {"func": func, "params": arguments, "job_name": name}
        records += (f"input_{name}", call), (f"output_{name}", {})
    if postprocess_func:
        records.append((_POSTPROCESS_CALL, source | {"func": postprocess_func}))
        records.append(("postprocess_result", {}))
    user_data = [
        models.UserDataModel(workflow_id=workflow_id, name=name, data=data)
        for name, data in records
    ]
    stored = api.create_user_data_list(models.UserDataListModel(user_data=user_data)).user_data
    ids: list[Any] = [record.id for record in stored]

    def job(name: str, command: str, reads: list[int], writes: int) -> models.JobModel:
        return models.JobModel(
            workflow_id=workflow_id,
            name=name,
            command=command,
            input_user_data_ids=reads,
            output_user_data_ids=[writes],
            resource_requirements_id=resource_requirements_id,
            scheduler_id=scheduler_id,
            depends_on_job_ids=depends_on_job_ids,
        )

    inputs, outputs = ids[::2], ids[1::2]
    jobs = [job(name, _FUNCTION, [inputs[at]], outputs[at]) for at, name in enumerate(names)]
    if postprocess_func:
        jobs.append(job("postprocess", _POSTPROCESS, [inputs[-1], *outputs[:-1]], outputs[-1]))
    python = Python(os.urandom(8).hex(), sys.executable)
    steps = [
        Function(python, command, pickle.dumps(partial(_run_in_worker, step)))
        for command, step in ((_FUNCTION, run_function), (_POSTPROCESS, run_postprocess))
    ]
    try:
        return endpoint(api._create_jobs)(workflow_id, jobs, steps)
    except models.ApiException:
        api.client.user_data.delete(ids)
        raise


def run_function(client: Client, job: Job) -> None:
    """Call a mapped job's function, and store what it returns."""
    call: Any = next((each.data for each in read_inputs(client.store, job)), None)
    _store_result(client, job, load_function(call)(job.name, call.get("params")))


def run_postprocess(client: Client, job: Job) -> None:
    """Call the function that gathers the results of mapped jobs, and store what it returns."""
    records = read_inputs(client.store, job)
    call = next((each.data for each in records if each.name == _POSTPROCESS_CALL), None)
    results = [each.data for each in records if each.name != _POSTPROCESS_CALL]
    _store_result(client, job, load_function(call)(results))


def _run_in_worker(step: Callable[[Client, Job], None]) -> None:
    """Do in a warm worker what the job's command would do in a process of its own."""
    client = _workers_client()
    try:
        step(client, client.job(int(os.environ["TORC_JOB_ID"])))
    except TorcError as error:
        sys.exit(f"Error: {error}")


_workers_client = cache(Client)


def _store_result(client: Client, job: Job, result: Any) -> None:
    """None leaves the record as it was made, and not with an earlier run's result."""
    write_outputs(client.store, job, {} if result is None else result)
