import pytest

from tests.cluster.helpers import count, jobs
from torc import Client
from torc.model.attempts import Measures, Offer, Outcome, Report
from torc.model.resources import GIB, Capacity
from torc.spec import spec_from_data

SMALL = {"name": "small", "num_cpus": 1, "memory": "2g", "runtime": "PT10M"}
AFTER = {"name": "after", "command": "true", "depends_on": ["job0"]}


def fail(store, measures, **fields):
    """Make a workflow whose first job has failed, and has canceled the second."""
    tree = {"name": "w", "jobs": [*jobs(1, **fields), AFTER], "resource_requirements": [SMALL]}
    store.workflows.create(spec_from_data(tree).graph)
    session = store.runners.join(Offer(Capacity()))
    [claim] = session.exchange([]).claims
    session.exchange([Report(claim, Outcome.FAILED, measures)])
    session.leave()
    store.maintain()


@pytest.mark.parametrize(
    ("measures", "fields", "change"),
    [
        (Measures(137, cause="memory"), {"resource_requirements": "small"}, "memory 2g -> 3g"),
        (
            Measures(137, peak_memory_bytes=4 * GIB),
            {"resource_requirements": "small"},
            "memory 2g -> 6g",
        ),
        (
            Measures(152, 1200, cause="end_time"),
            {"resource_requirements": "small"},
            "runtime 10m -> 30m",
        ),
        (Measures(152, 60, cause="timeout"), {"timeout": "1m"}, "timeout 1m -> 1m 30s"),
        (Measures(152, 7200, cause="end_time"), {}, "runtime 1m -> 3h"),
        (Measures(137), {}, "memory 1m -> 1g, runtime 1m -> 1h"),
    ],
)
def test_a_job_gets_more_of_what_it_ran_out_of(store, measures, fields, change):
    fail(store, measures, **fields)
    [remedy] = Client(store=store).recover(1).remedies
    assert remedy.change == change
    first, second = store.jobs.read(1)
    assert (first.status, first.profile, second.status) == ("ready", remedy.profile, "blocked")


def test_other_failures_run_again_only_when_asked_and_after_the_hook(torc, store):
    fail(store, Measures(3))
    assert "none of the failed jobs" in torc("recover", 1, code=1).stderr
    assert "exited with 1" in torc("recover", 1, "--recovery-hook", "false", code=1).stderr
    torc("recover", 1, "--retry-unknown", "--dry-run")
    assert count(store, "failed") == 1
    torc("recover", 1, "--recovery-hook", "echo $TORC_RUN_ID > hook")
    assert ((torc.cwd / "hook").read_text(), count(store, "ready")) == ("1 1\n", 1)


@pytest.mark.slow
def test_watch_recovers_until_the_job_has_enough_time(torc, scheduler, store):
    torc("submit", torc.spec([*jobs(1, "sleep 1.5", timeout="0.3s"), AFTER]))
    limited = torc("watch", 1, "--recover", "--max-retries", 1, code=1)
    assert "1 recoveries are used up" in limited.stderr
    torc("watch", 1, "--recover", "--runtime-multiplier", 50)
    assert count(store, "completed") == 2


@pytest.mark.slow
def test_recover_submits_again_unless_no_node_is_large_enough(torc, scheduler, store):
    command = "[ -e once ] || { touch once; exit 137; }"
    torc(
        "submit",
        torc.spec(jobs(1, command, resource_requirements="small"), resource_requirements=[SMALL]),
    )
    torc("watch", 1, code=1)
    assert "no partition can run" in torc("recover", 1, "--memory-multiplier", 50, code=1).stdout
    torc("recover", 1)
    torc("watch", 1)
    assert "--mem=3328M" in scheduler.jobs["102"]["words"]
