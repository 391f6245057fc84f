"""A short chaos run, and proof that its audit can fail."""

from types import SimpleNamespace

import pytest

from tests.faults.chaos import faults, workload
from tests.faults.chaos.calls import call_violations
from tests.faults.chaos.run import run_chaos
from tests.faults.chaos.verdict import violations
from tests.support import TIMEOUT, wait_until


@pytest.mark.slow
def test_each_kind_of_fault_once(tmp_path):
    outcome = run_chaos(tmp_path, len(faults.ALL), seed=1)
    assert outcome.violations == []
    assert len(outcome.faults) == len(faults.ALL)
    assert outcome.faults_on_claims_ahead and outcome.calls
    assert outcome.results["completed"] == outcome.jobs < outcome.starts


def test_the_audit_catches_the_overlap_that_a_mistaken_evict_causes(site, torc, proxy):
    workload.prepare(site.folder)
    jobs = [{"name": "long", "command": workload.command(ticks=1000)}]
    workflow = site.create(jobs)
    evicted = torc.start("run", workflow, "--url", proxy.url)
    site.await_lines("trace")
    proxy.cut()
    site.store.runners.lose(site.store.runners.active()[0].id, "evicted")
    site.start(workflow)

    def found():
        trace = workload.read_trace(site.folder)
        return " ".join(violations({workflow: jobs}, trace, {(workflow, "long"): []}, {}))

    wait_until(lambda: "two attempts at once" in found())
    site.close()
    proxy.heal()
    evicted.terminate()  # If it were killed, its watchdog would wait long for the broker.
    evicted.wait(TIMEOUT)


@pytest.mark.parametrize(
    ("trace", "results", "complaint"),
    [
        ("+a1 -a1 +b1 -b1 +c1 -c1", "completed", None),
        ("+a1 +a2 -a2 +b1 -b1 +c1 -c1", "retry completed", None),
        ("+a1 +a2 -a1 -a2 +b1 -b1 +c1 -c1", "retry completed", "two attempts at once"),
        ("+a1 -a1 +a1 -a1 +b1 -b1 +c1 -c1", "completed", "or one twice"),
        ("+a1 -a1 +a2 -a2 +b1 -b1 +c1 -c1", "completed completed", "2 accepted results"),
        ("+a1 -a1 +b1 -b1 +c1 -c1", "", "0 accepted results"),
        ("+a1 +b1 -b1 +c1 -c1", "completed", "not the last to end"),
        ("+a1 +b1 -a1 -b1 +c1 -c1", "completed", "before its dependency"),
        ("+a1 +a2 -a2 +b1 -b1 +c1 -c1", "lost completed", "which was well"),
        ("+c1 +a1 +b1 -a1 -b1 -c1", "completed", "3 jobs held a licence"),
    ],
)
def test_the_audit_names_each_kind_of_violation(trace, results, complaint):
    """`+a1` is the start of the first attempt of `a`, and `results` are that job's."""
    jobs = [{"name": name, "limits": {}} for name in "abc"]
    jobs[1]["depends_on"] = ["a"]
    signs = [
        workload.Sign("start" if kind == "+" else "end", 1, name, 1, int(attempt), int(attempt))
        for kind, name, attempt in trace.split()
    ]
    stored = {
        (1, name): [
            SimpleNamespace(outcome=outcome, run_id=1, attempt_id=number, runner_id=1)
            for number, outcome in enumerate(outcomes.split(), 1)
        ]
        for name, outcomes in {"a": results, "b": "completed", "c": "completed"}.items()
    }
    found = " ".join(violations({1: jobs}, signs, stored, {}))
    assert complaint in found if complaint else not found


@pytest.mark.parametrize(
    ("trace", "outcome", "complaint"),
    [
        ("+a +b -b", ("b", 5), None),
        ("+a -a", ("a", 6), "wrong value"),
        ("+a -a", KeyError(), "raised"),
        ("+a -a +b -b", ("a", 5), "not the last to end"),
        ("+a +b -a -b", ("b", 5), "two attempts at once"),
        ("+a -a +a -a", ("a", 5), "or one twice"),
    ],
)
def test_the_audit_names_each_violation_of_a_call(trace, outcome, complaint):
    lines = (f"{'start' if kind == '+' else 'end'} 0 {token}\n" for kind, token in trace.split())
    found = " ".join(call_violations([(5,)], [outcome], "".join(lines)))
    assert complaint in found if complaint else not found
