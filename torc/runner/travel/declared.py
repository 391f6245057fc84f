"""Lists the declared files of jobs that can travel."""

import re
from collections.abc import Iterable

from torc.files.transfer.names import names_of
from torc.model.attempts import Claim
from torc.model.records import Job
from torc.model.states import JobStatus
from torc.runner.workers.inputs import read_inputs
from torc.store import Store

_ADMITTED = JobStatus.READY, JobStatus.RUNNING
"""A call in another state may lack the values of its futures."""


def workdir_of(job: Job | Claim) -> str | None:
    """Return a job's own working directory, from which its paths count."""
    return job.details.workdir or job.profile.workdir


def input_names(store: Store, workflow_id: int, jobs: Iterable[Job]) -> list[str]:
    """Return the names of all that these jobs read, and of the outputs that they may keep."""
    by_workdir: dict[str | None, tuple[set[int], set[int]]] = {}
    names: set[str] = set()
    for job in jobs:
        if call := job.details.call:
            given = read_inputs(store, workflow_id, call) if job.status in _ADMITTED else ()
            names.update(names_of(call.all_files(given), None))
        inputs, outputs = by_workdir.setdefault(workdir_of(job), (set(), set()))
        inputs.update(job.details.input_files)
        outputs.update(job.details.output_files)
    for workdir, (inputs, outputs) in by_workdir.items():
        rows = store.files.read(workflow_id, inputs | outputs)
        needed = (row for row in rows if row.position in inputs or row.value.allow_unchanged)
        names.update(names_of((row.value.path for row in needed), workdir))
    return sorted(names)


def output_names(store: Store, job: Job, sent: Iterable[str] = ()) -> list[str]:
    """Return the names of all that a job writes. A call's result is one of those `sent`."""
    if (function := job.profile.function) and function.python.values:
        # It is named by its attempt's token, and so can replace no argument.
        pattern = re.escape(function.python.values) + r"/\w+\.\d+"
        return names_of((name for name in sent if re.fullmatch(pattern, name)), None)
    rows = store.files.read(job.workflow_id, job.details.output_files)
    return names_of((row.value.path for row in rows), workdir_of(job))
