"""The scaler's steps against stand-in commands that misbehave. No allocation starts."""

import os
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from msgspec.structs import replace

from tests.cluster import stand_in
from tests.cluster.helpers import WHOLE_NODE, count, jobs, states
from tests.cluster.sites import site
from torc.autoscale.allocations import updates
from torc.autoscale.allocations.ledger import Ledger, read_ledger, update_ledger
from torc.autoscale.allocations.progress import recent_ledger
from torc.autoscale.manager import AllocationManager
from torc.autoscale.scaler import Scaler, cancel_allocations
from torc.model.attempts import Offer
from torc.model.resources import Capacity
from torc.spec import spec_from_data
from torc.store import Edit

pytestmark = pytest.mark.slow

AT_ONCE = 1e-6
BOTH = pytest.mark.parametrize("kind", ["slurm", "lsf"])


@pytest.fixture
def scaler_for(store, scheduler, tmp_path, monkeypatch):
    for name, value in scheduler.env.items():
        monkeypatch.setenv(name, value)
    scheduler.behave(hold=True)

    def make(number, kind="slurm", runner=None, **fields):
        listed = jobs(number, resource_requirements="node", **fields)
        tree = {"name": "w", "jobs": listed, "resource_requirements": [WHOLE_NODE]}
        workflow_id = store.workflows.create(spec_from_data(tree).graph)
        runner = {"query_interval": AT_ONCE} | (runner or {})
        place = site(
            kind=kind, runner=runner, workdir=str(tmp_path), output_dir=str(tmp_path / "out")
        )
        update_ledger(store, workflow_id, lambda _: Ledger(place))
        return Scaler(store, workflow_id)

    return make


def steps(scaler, number):
    return [scaler.step("all") for _ in range(number)][-1]


def set_state(scheduler, id, state):
    with stand_in.queue(scheduler.folder) as queued:
        queued[id]["state"] = state


def claim_in(store, allocation):
    """A runner that takes a job and then says nothing more."""
    offer = Offer(Capacity(8, 2048), workflow_id=1, lease_seconds=None, allocation=allocation)
    session = store.runners.join(offer)
    assert session.exchange([]).claims
    return session


@BOTH
def test_it_asks_once_and_records_the_reason_for_the_wait(scaler_for, scheduler, kind):
    step = steps(scaler_for(3, kind), 3)
    assert scheduler.states == ["PENDING"] * 3
    reason = "Priority" if kind == "slurm" else "New job is waiting for scheduling"
    assert {one.reason for one in step.ledger.live} == {reason}


def test_labeled_jobs_ask_for_nothing(scaler_for, scheduler):
    scaler_for(5, labels=["windows"]).step("all")
    assert not scheduler.jobs


def test_racing_scalers_submit_each_allocation_once(scaler_for, scheduler, store):
    scaler_for(6)
    with ThreadPoolExecutor() as threads:
        list(threads.map(lambda _: steps(Scaler(store, 1), 3), range(3)))
    Scaler(store, 1).step("all")
    assert scheduler.states == ["PENDING"] * 6


def test_all_scalers_share_one_question_an_interval(scaler_for, scheduler, store):
    scaler_for(10, runner={"query_interval": 600}).step("all")
    with ThreadPoolExecutor() as threads:
        list(threads.map(lambda _: steps(Scaler(store, 1), 5), range(4)))
    assert len(scheduler.calls("squeue")) == 1


def test_one_process_asks_once_for_all_of_its_workflows(scaler_for, scheduler, store):
    for _ in range(3):
        scaler_for(1, runner={"query_interval": 600}).step("all")
    listings = {}
    ledgers = [Scaler(store, number, listings).step("all").ledger for number in (1, 2, 3)]
    assert [ledger.live[0].reason for ledger in ledgers] == ["Priority"] * 3
    assert len(scheduler.calls("squeue")) == 1


@BOTH
def test_pending_allocations_that_are_not_needed_are_canceled(scaler_for, scheduler, store, kind):
    scaler = scaler_for(3, kind)
    scaler.step("all")
    store.jobs.edit(1, [0, 1], Edit(profile=lambda profile: replace(profile, labels=("windows",))))
    steps(scaler, 2)
    assert scheduler.states == ["PENDING", "CANCELLED", "CANCELLED"]
    set_state(scheduler, "101", "COMPLETED")
    assert cancel_allocations(store, 1) == 1
    assert states(store) == ["canceled"] * 3


@pytest.mark.parametrize(
    ("kind", "answer"),
    [
        ("slurm", {"delay": 30}),
        ("slurm", {"code": 1, "err": "slurm_load_jobs error: Socket timed out on send/recv"}),
        ("slurm", {"out": "101|SOMETHING_NEW|None||x\n"}),
        ("lsf", {}),
        ("lsf", {"code": 255, "err": "LSF is down. Please wait..."}),
        ("lsf", {"code": 255, "out": "101^UNKWN^x^-^-\n", "err": "Job <7> is not found"}),
    ],
)
def test_a_question_without_a_clear_answer_changes_nothing(
    scaler_for, scheduler, store, monkeypatch, kind, answer
):
    monkeypatch.setattr(updates, "SILENCE_SECONDS", 0)
    scaler = scaler_for(1, kind)
    scaler.step("all")
    claim_in(store, "101")
    if "delay" in answer:
        hasty = site(runner={"query_interval": AT_ONCE, "command_timeout": 0.1})
        update_ledger(store, 1, lambda ledger: replace(ledger, site=hasty))
    scheduler.behave(hold=True, answer=answer)
    steps(scaler, 4)
    assert (states(store), count(store, "running"), len(scheduler.jobs)) == (["active"], 1, 1)


@pytest.mark.parametrize(
    ("kind", "answer", "misses"),
    [
        ("slurm", {"code": 1, "err": "slurm_load_jobs error: Invalid job id specified"}, 1),
        ("lsf", {"err": "No unfinished job found"}, 3),
    ],
)
def test_a_forgotten_allocation_is_replaced_once_its_runner_is_silent(
    scaler_for, scheduler, store, monkeypatch, kind, answer, misses
):
    scaler = scaler_for(1, kind)
    scaler.step("all")
    claim_in(store, "101")
    scheduler.behave(hold=True, answer=answer)
    steps(scaler, 4)
    assert count(store, "running") == 1
    monkeypatch.setattr(updates, "SILENCE_SECONDS", 0)
    steps(scaler, misses)
    assert (states(store), count(store, "ready")) == (["failed", "pending"], 1)


def test_a_job_is_released_only_when_its_allocation_is_final(scaler_for, scheduler, store):
    scaler = scaler_for(1)
    scaler.step("all")
    claim_in(store, "101")
    set_state(scheduler, "101", "COMPLETING")
    scaler.step("none")
    assert count(store, "running") == 1
    set_state(scheduler, "101", "NODE_FAIL")
    assert scaler.step("none").ledger.allocations[0].reason == "NODE_FAIL"
    assert count(store, "ready") == 1


@pytest.mark.parametrize(
    ("kind", "words"),
    [
        ("slurm", "sbatch: error: Socket timed out on send/recv operation"),
        ("slurm", "sbatch: error: Batch job submission failed"),
        ("lsf", "Request from non-LSF host rejected"),
    ],
)
def test_a_submission_that_fails_but_is_queued_is_adopted(scaler_for, scheduler, kind, words):
    scaler = scaler_for(1, kind)
    scheduler.behave(hold=True, queue_but_say=words)
    ledger = steps(scaler, 3).ledger
    assert ([one.id for one in ledger.allocations], len(scheduler.jobs)) == (["101"], 1)
    assert not ledger.failures


def test_an_unanswered_submission_that_never_arrived_is_made_again(scaler_for, scheduler, store):
    scaler = scaler_for(1)
    scheduler.behave(refuse="sbatch: error: Unable to contact slurm controller")
    scaler.step("all")
    assert states(store) == ["submitting"]
    scheduler.behave(hold=True)
    steps(scaler, 2)
    assert (states(store), len(scheduler.jobs)) == (["failed", "pending"], 1)


def test_a_site_limit_brings_a_delay_and_no_pause(scaler_for, scheduler):
    scaler = scaler_for(10, runner={"query_interval": 600})
    scheduler.behave(hold=True, limit=3)
    step = steps(scaler, 3)
    assert "QOSMaxSubmitJob" in step.ledger.failures["batch"].message
    assert (len(step.ledger.live), step.problems, step.is_unfinished) == (3, [], True)
    assert len(scheduler.calls("sbatch")) <= 5


@pytest.mark.parametrize(
    ("kind", "words"),
    [
        ("slurm", "sbatch: error: Invalid account or account/partition combination specified"),
        ("lsf", "rhel7: No such queue. Job not submitted."),
    ],
)
def test_repeated_refusals_pause_with_the_schedulers_words(
    scaler_for, scheduler, tmp_path, kind, words
):
    scaler = scaler_for(10, kind)
    scheduler.behave(refuse=words)
    step = steps(scaler, 8)
    assert len(scheduler.calls("sbatch") + scheduler.calls("bsub")) == 3
    assert words in step.problems[0] and not step.is_unfinished
    assert not step.ledger.allocations and not os.listdir(tmp_path / "out")


def test_a_job_that_keeps_outgrowing_its_lsf_worker_pauses_the_pool(scaler_for, scheduler, store):
    scaler = scaler_for(1, "lsf")
    for id in ("101", "102", "103"):
        scaler.step("all")
        claim_in(store, id)
        scaler.step("all")
        set_state(scheduler, id, "OUT_OF_MEMORY")
    step = steps(scaler, 2)
    assert "allocation 103 ran out of memory" in step.problems[0]
    assert len(scheduler.jobs) == 3


def test_a_queue_that_refuses_spare_time_gets_the_bare_runtime(scaler_for, scheduler):
    scaler = scaler_for(1, "lsf")
    scheduler.behave(hold=True, most_hours=0.3)
    steps(scaler, 4)
    assert stand_in.option(scheduler.jobs["101"]["words"], "-W") == "0:30"


def test_an_idle_worker_without_time_for_its_jobs_makes_way(scaler_for, store):
    scaler = scaler_for(1, "lsf")
    scaler.step("all")
    offer = Offer(Capacity(8, 2048), workflow_id=1, lease_seconds=None, allocation="101")
    runner_id = store.runners.join(offer).id
    [worker] = scaler.step("all").ledger.live
    assert not store.runners.get(runner_id).is_draining
    short = replace(worker, request=replace(worker.request, walltime_seconds=600))
    update_ledger(store, 1, lambda ledger: ledger.with_allocations(short))
    scaler.step("all")
    assert store.runners.get(runner_id).is_draining


def test_counted_limits_bound_the_nodes(scaler_for, scheduler, store):
    store.limits.set("vcs", 2)
    scaler = scaler_for(10, limits={"vcs": 1})
    scaler.step("all")
    claim_in(store, "101")
    steps(scaler, 2)
    assert len(scheduler.jobs) == 2


def test_an_outer_jobs_variables_do_not_reach_the_scheduler(scaler_for, scheduler, monkeypatch):
    outer = {"SLURM_MEM_PER_CPU": "1", "SLURM_CPU_BIND": "x", "SLURM_CONF": "/kept"}
    for name, value in (outer | {"BSUB_QUIET": "y", "TORC_PASSWORD": "hunter2"}).items():
        monkeypatch.setenv(name, value)
    scaler_for(1).step("all")
    scaler_for(1, "lsf").step("all")
    [sbatch], [bsub] = scheduler.calls("sbatch"), scheduler.calls("bsub")
    assert set(outer) & set(sbatch["env"]) == {"SLURM_CONF"}
    assert "BSUB_QUIET" not in bsub["env"] and "LSB_NTRIES" in bsub["env"]
    assert "hunter2" not in str([sbatch, bsub, scheduler.jobs])


def test_the_ledger_forgets_old_allocations_but_no_live_one(scaler_for, store):
    scaler_for(1).step("all")
    ledger = read_ledger(store, 1)
    old = (
        replace(ledger.live[0], number=n, state="complete", ended_at=time.time())
        for n in range(2, 999)
    )
    trimmed = ledger.with_allocations(*old)
    assert (len(trimmed.allocations), trimmed.live) == (201, ledger.live)


def test_a_lost_lsf_host_is_warned_of_and_its_job_freed_only_after_its_walltime(
    scaler_for, scheduler, store, monkeypatch, caplog
):
    monkeypatch.setattr(updates, "SILENCE_SECONDS", 0)
    scaler_for(1, "lsf").step("all")
    claim_in(store, "101")
    set_state(scheduler, "101", "UNKNOWN")
    manager = AllocationManager(store, 1)
    [worker] = manager.step("all").ledger.live
    assert "lost contact with allocation 101 (UNKWN)" in caplog.text
    assert count(store, "running") == 1
    monkeypatch.setattr(updates, "LATEST_KILL_SECONDS", -worker.request.walltime_seconds)
    manager.step("all")
    assert (states(store), count(store, "ready")) == (["failed", "pending"], 1)
    assert scheduler.calls("bkill")


def test_a_look_from_another_host_does_not_take_a_missing_job_for_ended(
    scaler_for, scheduler, store
):
    [asked] = scaler_for(1).step("all").submitted
    scheduler.behave(hold=True, answer={"out": "101|COMPLETED|None||another-clusters-job\n"})
    update_ledger(store, 1, lambda ledger: ledger.with_allocations(replace(asked, host="other")))
    assert recent_ledger(store, store.workflows.get(1)).live
    assert len(scheduler.calls("squeue")) == 1
