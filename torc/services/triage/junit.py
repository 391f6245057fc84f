"""Writes a workflow's results as JUnit XML, in the form that Jenkins and GitLab read."""

from collections import Counter
from collections.abc import Iterable
from html import escape

from torc.model.attempts import Measures
from torc.model.failures import COLOUR, failure_message
from torc.model.states import JobStatus
from torc.services.results.reading import JobResult
from torc.services.triage.failures import NO_RESULT
from torc.services.triage.verdicts import verdicts
from torc.services.views import timestamp
from torc.services.workflows.lifecycle import get_workflow
from torc.store import Store
from torc.util.text import printable

OUTPUT_BYTES = 10_000_000
"""Once a report is this large, failures get no more output. GitLab takes files of under 30 MB."""

_ELEMENTS = {
    JobStatus.COMPLETED: None,
    JobStatus.FAILED: "failure",
    JobStatus.PENDING_FAILED: "failure",
    JobStatus.TERMINATED: "error",
}
_FLAKY = "<system-out>Flaky: it passed only on a retry.</system-out>"


def junit_report(
    store: Store, workflow_id: int, results: Iterable[JobResult] | None = None
) -> bytes:
    """Return JUnit XML with a test case for each job of a workflow, or for each of `results`.

    A job that has neither passed nor failed is a skipped test.
    """
    workflow = get_workflow(store, workflow_id)
    suite = _Suite(workflow.settings.name)
    if results is None:
        for job, measures in verdicts(store, workflow_id):
            suite.add(job.name, job.status, measures, job.is_flaky)
    else:
        chosen = list(results)
        attempts = Counter(result.job_id for result in chosen)
        for each in chosen:
            # GitLab keeps only one test of a name.
            which = f" (run {each.run_id}, result {each.number})" * (attempts[each.job_id] > 1)
            suite.add(each.job_name + which, each.status, each.measures, each.is_flaky)
    return suite.document(workflow.first_claim_at or workflow.created_at)


class _Suite:
    """Collects test cases as text, so that a large report needs no tree of elements."""

    def __init__(self, name: str) -> None:
        self._name = _xml(name)
        self._cases: list[bytes] = []
        self._counts: Counter[str | None] = Counter()
        self._seconds = 0.0
        self._size = 0

    def add(self, name: str, status: JobStatus, measures: Measures | None, is_flaky: bool) -> None:
        element = _ELEMENTS.get(status, "skipped")
        if element is None:
            body = _FLAKY * is_flaky
        elif element == "skipped":
            body = f'<skipped message="{status}">The job is {status}.</skipped>'
        else:
            body = self._failure(element, measures)
        seconds = measures.exec_seconds if measures else 0
        start = f'<testcase classname="{self._name}" name="{_xml(name)}" time="{seconds:.3f}"'
        case = (f"{start}>{body}</testcase>\n" if body else f"{start}/>\n").encode()
        self._cases.append(case)
        self._counts[element] += 1
        self._seconds += seconds
        self._size += len(case)

    def document(self, started_at: float) -> bytes:
        counts = self._counts
        totals = (
            f'name="{self._name}" tests="{len(self._cases)}" failures="{counts["failure"]}" '
            f'errors="{counts["error"]}" time="{self._seconds:.3f}"'
        )
        head = (
            f'<?xml version="1.0" encoding="UTF-8"?>\n<testsuites {totals}>\n'
            f'<testsuite {totals} skipped="{counts["skipped"]}" '
            f'timestamp="{timestamp(started_at)}">\n'
        )
        return b"".join([head.encode(), *self._cases, b"</testsuite>\n</testsuites>\n"])

    def _failure(self, element: str, measures: Measures | None) -> str:
        if measures is None:
            return f'<{element} message="{NO_RESULT}">{NO_RESULT}</{element}>'
        message = text = _xml(failure_message(measures))
        # GitLab shows only the element's text, so that repeats the message.
        if measures.tail and self._size < OUTPUT_BYTES:
            text += "\n\n" + _xml(COLOUR.sub("", measures.tail), multiline=True)
        kind = f"exit code {measures.return_code}"
        return f'<{element} message="{message}" type="{kind}">{text}</{element}>'


def _xml(text: str, *, multiline: bool = False) -> str:
    """Escape text, and spell out the characters that XML 1.0 cannot hold in any form."""
    text = escape(printable(text, multiline=multiline))
    return text.replace("\ufffe", r"\ufffe").replace("\uffff", r"\uffff")
