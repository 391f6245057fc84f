"""One job for each call of a Python function. Arguments and results travel as user data."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterable
from importlib import import_module
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from torc import openapi_client as models
from torc.model.errors import InvalidInput
from torc.services.plain_json import plain_json

if TYPE_CHECKING:
    from torc.compat.default_api import DefaultApi
    from torc.model.records import Job, Row
    from torc.model.workflow import UserData
    from torc.store import Store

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
    source = {"module": module}
    if module_directory is not None:
        source["module_directory"] = os.fspath(module_directory)
    for name in filter(None, (func, postprocess_func)):
        _function(source | {"func": name})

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

    def job(name: str, step: str, reads: list[int], writes: int) -> models.JobModel:
        return models.JobModel(
            workflow_id=workflow_id,
            name=name,
            command=f"pytorc run-{step}",
            input_user_data_ids=reads,
            output_user_data_ids=[writes],
            resource_requirements_id=resource_requirements_id,
            scheduler_id=scheduler_id,
            depends_on_job_ids=depends_on_job_ids,
        )

    inputs, outputs = ids[::2], ids[1::2]
    jobs = [job(name, "function", [inputs[at]], outputs[at]) for at, name in enumerate(names)]
    if postprocess_func:
        jobs.append(job("postprocess", "postprocess", [inputs[-1], *outputs[:-1]], outputs[-1]))
    try:
        return api.create_jobs(models.JobsModel(jobs=jobs)).jobs
    except models.ApiException:
        api.client.user_data.delete(ids)
        raise


def run_function(store: Store, job: Job) -> None:
    call: Any = next((row.value.data for row in _inputs(store, job)), None)
    _store_result(store, job, _function(call)(job.name, call.get("params")))


def run_postprocess(store: Store, job: Job) -> None:
    records = [row.value for row in _inputs(store, job)]
    call = next((each.data for each in records if each.name == _POSTPROCESS_CALL), None)
    results = [each.data for each in records if each.name != _POSTPROCESS_CALL]
    _store_result(store, job, _function(call)(results))


def _inputs(store: Store, job: Job) -> list[Row[UserData]]:
    return store.user_data.read(job.workflow_id, job.details.input_user_data)


def _function(call: Any) -> Callable[..., Any]:
    if not (isinstance(call, dict) and {"module", "func"} <= call.keys()):
        raise InvalidInput("this job names no function; `map_function_to_jobs` makes such jobs")
    # A console script, unlike `python script.py`, does not look beside the user's files.
    folder = os.path.abspath(call.get("module_directory") or "")
    if folder not in sys.path:
        sys.path.append(folder)
    function: Callable[..., Any] = getattr(import_module(call["module"]), call["func"])
    return function


def _store_result(store: Store, job: Job, result: Any) -> None:
    """None leaves the record as it was made, and not with an earlier run's result."""
    data = {} if result is None else plain_json(result, "the function's result")
    rows = store.user_data.read(job.workflow_id, job.details.output_user_data)
    store.user_data.update([row._replace(value=replace(row.value, data=data)) for row in rows])
