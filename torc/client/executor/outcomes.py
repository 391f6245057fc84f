"""Turns the end of a call's job into the outcome of its future."""

from signal import Signals
from typing import Any

from torc.client.executor.future import CallFailed, Future
from torc.model.states import JobStatus
from torc.services.calls.entry import Entry

_SIGNAL_NAMES = {128 + number: number.name for number in Signals}


def settle(future: Future[Any]) -> None:
    """End a future as its call ended. Without its inputs, it ends as the one that failed did."""
    entry = future.entry
    if entry.status is JobStatus.COMPLETED and entry.value:
        if entry.inputs:
            for each in future.upstream:
                each.is_read = True
            entry.inputs = future.upstream = ()
        future.settle(entry.value, has_raised=False)
        return
    if entry.status is JobStatus.CANCELED:
        upstream = (each.origin or each for each in entry.inputs if isinstance(each, Entry))
        entry.origin = next((each for each in upstream if _has_failed(each)), None)
    entry.inputs = future.upstream = ()
    failed = entry.origin or entry
    if not _has_failed(failed):
        if future.reason and entry.status is JobStatus.CANCELED:
            future.set_exception(future.reason)
        elif entry.status is JobStatus.COMPLETED and entry.command:
            future.set_result(None)
        elif entry.status is JobStatus.COMPLETED:
            future.set_exception(CallFailed(f"job {entry.job_id} completed without a value"))
        else:
            future.settle_as_canceled()
    elif failed.value and not (failed.measures and failed.measures.cause):
        future.settle(failed.value, has_raised=True)
    else:
        future.set_exception(_failure(failed))


def _has_failed(entry: Entry) -> bool:
    return entry.status in (JobStatus.FAILED, JobStatus.TERMINATED)


def _failure(entry: Entry) -> CallFailed:
    subject = f"the call of {entry.name} (job {entry.job_id})"
    if not (measures := entry.measures):
        return CallFailed(f"{subject} was marked as {entry.status}")
    code = measures.return_code
    how = measures.cause or _SIGNAL_NAMES.get(code)
    message = f"{subject} ended with code {code}" + f" ({how})" * bool(how)
    return CallFailed(message + f":\n{measures.tail}" * bool(measures.tail), measures.cause, code)
