"""Fetches the values of the futures that a call has among its arguments."""

import time

from torc.model.attempts import Outcome
from torc.model.calls import Call, Pickled
from torc.model.errors import BrokerError, NotFound
from torc.runner.background_task import RETRY_SECONDS
from torc.runner.jobs.attempt import Attempt
from torc.runner.jobs.attempt_result import AttemptResult, of_launch_failure
from torc.store import Store


class CallInputs:
    """The file step that reads a call's inputs from the broker, off the loop's thread."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def before_start(self, attempt: Attempt) -> AttemptResult | None:
        """Set the attempt's `call_inputs`, or fail it if one of them is gone."""
        call = attempt.claim.details.call
        while call and call.inputs and not attempt.stop:
            try:
                with self._store.without_retries():
                    attempt.call_inputs = read_inputs(self._store, attempt.workflow.id, call)
                break
            except BrokerError:
                time.sleep(RETRY_SECONDS)
            except NotFound as error:
                return of_launch_failure(ValueError(str(error)))
        return None

    def after_end(self, attempt: Attempt, result: AttemptResult) -> AttemptResult:
        """Leave the result as it is."""
        return result


def read_inputs(store: Store, workflow_id: int, call: Call) -> tuple[Pickled, ...]:
    """Read the values of a call's futures. Raises NotFound if one has none."""
    indexes = [each for each in call.inputs if isinstance(each, int)]
    values = {
        index: last.measures.value
        for index, last in zip(indexes, store.calls.newest(workflow_id, indexes), strict=True)
        if last and last.outcome == Outcome.COMPLETED
    }
    inputs = [values.get(each) if isinstance(each, int) else each for each in call.inputs]
    found = tuple(each for each in inputs if each and (each.data or each.file))
    if len(found) < len(inputs):
        raise NotFound("a future among its arguments has no value any more")
    return found
