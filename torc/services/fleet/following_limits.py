"""A limit that follows a command's output, for licences that are also used outside torc."""

import subprocess

from torc.client.client import Client
from torc.model.errors import InvalidInput
from torc.model.records import Limit
from torc.model.states import JobStatus
from torc.store import Store
from torc.store.connection.endpoints import child_environment

_SECONDS_TO_ANSWER = 60


def follow_once(
    client: Client, name: str, command: str, ceiling: int | None, checkout_seconds: float
) -> Limit:
    """Set the total to what the command says is free, plus what torc's jobs have checked out.

    What a job holds but may not have checked out yet is still among the free, and so is what a
    job gave back while the command ran. Adding either would give it out twice.
    """
    claimed_by = client.store.now() - checkout_seconds
    try:
        free = _ask(client.store, command)
    except InvalidInput:
        if any(limit.name == name for limit in client.limits()):
            client.set_limit(name, 0)
        raise
    total = free + _held(client, name, claimed_by)
    return client.set_limit(name, total if ceiling is None else min(total, ceiling))


def _held(client: Client, name: str, claimed_by: float) -> int:
    return sum(
        dict(job.profile.shape.limits).get(name, 0)
        for workflow in client.workflows()
        if workflow.counts[JobStatus.RUNNING]
        for job in client.store.jobs.running(workflow.id)
        if job.started_at and job.started_at <= claimed_by
    )


def _ask(store: Store, command: str) -> int:
    try:
        done = subprocess.run(
            command,
            shell=True,
            env=child_environment(store.endpoint),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            timeout=_SECONDS_TO_ANSWER,
        )
    except subprocess.TimeoutExpired:
        raise InvalidInput(f"{command!r} took more than {_SECONDS_TO_ANSWER} s") from None
    answer = done.stdout.strip()
    if done.returncode:
        raise InvalidInput(f"{command!r} exited with {done.returncode}")
    if not (answer.isdigit() and len(answer) < 9):
        shown = answer[:80].decode(errors="replace")
        raise InvalidInput(f"{command!r} must print one whole number, but printed {shown!r}")
    return int(answer)
