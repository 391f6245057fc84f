"""Reads and writes the user data that a job has as its inputs and outputs."""

from typing import Any

from msgspec.structs import replace

from torc.model.records import Job
from torc.model.workflow import UserData
from torc.services.plain_json import plain_json
from torc.store import Store


def read_inputs(store: Store, job: Job) -> list[UserData]:
    """Return the records that a job reads, oldest first."""
    return [row.value for row in store.user_data.read(job.workflow_id, job.details.input_user_data)]


def write_outputs(store: Store, job: Job, result: Any) -> None:
    """Make a job's result the data of each record that it writes."""
    data = plain_json(result, f"the result of job {job.name!r}")
    rows = store.user_data.read(job.workflow_id, job.details.output_user_data)
    store.user_data.update([row._replace(value=replace(row.value, data=data)) for row in rows])
