"""An executor across lost replies, outages and a broker that forgets."""

import concurrent.futures
import random
import threading

import pytest

from tests.executor.functions import add, same
from tests.faults.conftest import far, proxy, redis_url, server, store  # noqa: F401
from tests.store.helpers import Player, create, job
from tests.support import TIMEOUT, wait_until
from torc import Client, Executor, JobStatus
from torc.model.graph import DEFAULT_PROFILE
from torc.services.calls.entry import Entry
from torc.services.calls.tracker import CallTracker

# ruff: noqa: F811


def results(futures):
    return [future.result(TIMEOUT) for future in futures]


def test_lost_replies_store_no_call_twice(client, far, proxy):
    dice = random.Random(1)
    with Executor(2, client=Client(store=far)) as executor:
        executor.submit(add, 0).result()
        proxy.drop_replies(lambda request: dice.random() < 0.2)
        assert [executor.submit(add, n).result(TIMEOUT) for n in range(30)] == [*range(1, 31)]
        proxy.heal()
    assert client.workflow(executor.workflow_id).total_jobs == 31


def test_a_batch_whose_fate_is_unknown_is_stored_once(client, far, proxy, caplog):
    far.broker.timeout = 0
    with Executor(runner="daemons", client=Client(store=far)) as executor:
        proxy.drop_replies(lambda request: b"python-call" in request)
        future = executor.submit(add, 1)
        wait_until(lambda: "Waiting for the broker" in caplog.text)
        proxy.heal()
        assert [job.id for job in client.jobs(executor.workflow_id)] == [future.job_id]
        assert future.cancel()


def test_calls_that_the_broker_forgot_are_stored_again(client, server, store, occupy, tmp_path):
    with Executor(2) as executor:
        kept = executor.submit(add, 0)
        kept.result()
        with server.forgetting():
            ended = [executor.submit(add, 100 + number) for number in range(5)]
            results(ended)
            [held] = occupy(executor, 1)
            waiting = [executor.submit(lambda *given: given, held, each, kept) for each in ended]
            assert waiting[-1].job_id
        later = [executor.submit(same, each) for each in (*ended, *waiting)]
        (tmp_path / "go").touch()
        assert results(waiting) == [("held0", 101 + number, 1) for number in range(5)]
        assert results(later) == results(ended + waiting)


def test_a_forgotten_call_is_not_mistaken_for_another_clients(store, server):
    workflow = create(store, job("first"))
    ours = CallTracker(store, workflow)

    def add_call(tracker, data):
        tracker.unsent.append(entry := Entry("call", DEFAULT_PROFILE, 0, data, (), ()))
        entry.command = "true"
        while tracker.unsent:
            tracker.flush()
        return entry

    with server.forgetting():
        forgotten = add_call(ours, b"ours")
    other = add_call(CallTracker(store, workflow), b"theirs")
    assert (other.index, other.job_id) == (forgotten.index, forgotten.job_id)
    Player(store, workflow).run_all()
    ours.check()
    assert (list(ours.ended), list(ours.unsent)) == ([], [forgotten])


def test_two_executors_can_add_to_one_workflow(client, store):
    with Executor(2) as first, Executor.attach(first.workflow_id) as second:
        first.submit(add, 0).result()

        def chain(executor, start):
            link = executor.submit(same, start)
            for _ in range(40):
                link = executor.submit(add, link)
                assert link.job_id
            return link.result(TIMEOUT)

        with concurrent.futures.ThreadPoolExecutor() as threads:
            assert list(threads.map(chain, (first, second), (0, 1000))) == [40, 1040]
    assert client.workflow(first.workflow_id).counts[JobStatus.COMPLETED] == 83


@pytest.mark.parametrize("ending", ["done", "canceled"])
def test_an_end_is_seen_without_its_event(client, server, store, ending):
    with Executor(1) as executor:
        is_released = threading.Event()
        executor.submit(add, 0).add_done_callback(lambda _: is_released.wait(TIMEOUT))
        wait_until(lambda: client.workflow(1).counts[JobStatus.COMPLETED])
        future = executor.options(labels=["none"] * (ending == "canceled")).submit(add, 1)
        if ending == "canceled":
            client.cancel_jobs([future.job_id])
        wait_until(lambda: future.job_id and client.workflow(1).is_complete)
        server.client.xtrim(f"{store.broker.key.prefix}wf:1:events", 0, approximate=False)
        is_released.set()
        assert concurrent.futures.wait([future], TIMEOUT).done
        assert future.cancelled() if ending == "canceled" else future.result() == 2
