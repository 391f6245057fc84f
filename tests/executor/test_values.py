"""What can be sent and returned, and how it travels."""

import concurrent.futures
import dataclasses
import gc
import math
import os
import threading
from functools import lru_cache, partial
from pathlib import Path

import numpy as np
import pytest

from tests.executor.functions import add, fail, hold, same
from tests.store.audit import audit
from tests.support import TIMEOUT, wait_until
from torc import CallFailed, Executor, JobStatus


def value_files(client, executor):
    folder = Path(client.caller.folder, "torc_output/values")
    return list(folder.glob(f"wf{executor.workflow_id}-*/*"))


def stored_bytes(client, executor):
    broker = client.store.broker
    keys = broker.call("KEYS", f"{broker.key.prefix}wf:{executor.workflow_id}:*")
    keys = [key for key in keys if not key.endswith(b":events")]  # They are capped.
    return sum(broker.call("MEMORY", "USAGE", key, "SAMPLES", 0) or 0 for key in keys)


def test_a_function_is_called_as_it_was_when_it_was_submitted(executor):
    namespace = {"__name__": "__main__", "scale": 2, "items": [1]}
    exec("def inner(x): return x * scale\ndef scaled(x): return inner(x)", namespace)
    exec("def counted(): return len(items)", namespace)
    offset = 0
    functions = [partial(namespace["scaled"], 1), namespace["counted"], lambda: offset]
    futures = []
    for _ in range(3):
        for _ in range(3):  # A function is shared from its second call on.
            futures.append([executor.submit(each) for each in functions])
            futures[-1].append(executor.submit(namespace["scaled"], 1))
        namespace["scale"] += 1
        namespace["items"].append(1)
        offset += 10
    expected = [[2 + n, 1 + n, 10 * n, 2 + n] for n in range(3) for _ in range(3)]
    assert [[each.result() for each in row] for row in futures] == expected


def test_no_call_sees_what_another_did_to_its_closure(executor):
    count, items = 0, []

    def counting():
        nonlocal count
        count += 1
        return count

    def appending():
        items.append(1)
        return len(items)

    assert {executor.submit(f).result() for f in (counting, appending) for _ in range(5)} == {1}


def test_values_come_back_as_they_were(executor):
    arrays = [
        np.array([1.5, np.nan, np.inf], dtype="f4"),
        np.asfortranarray(np.arange(40_000).reshape(200, 200)),
        np.arange(100_000)[::3],
        np.array([(1, "a")], dtype=[("n", "i2"), ("s", "U3")]),
        np.array(["2020-01-01"], dtype="M8[D]"),
        np.float16(3),
    ]
    for sent, got in zip(
        arrays * 2,
        [*executor.map(same, arrays), *executor.submit(same, arrays).result()],
        strict=True,
    ):
        np.testing.assert_array_equal(got, sent, strict=True)
        assert type(got) is type(sent) and got.flags.writeable == sent.flags.writeable
        assert np.isfortran(got) == np.isfortran(sent)
    assert math.isnan(executor.submit(same, math.nan).result())
    plain = [10**20_000, "\udc80 é", b"\0" * 5000, {1: {2j}}, "x" * 3000]
    assert (
        list(executor.map(same, plain))
        == executor.submit(lambda *a: list(a), *plain).result()
        == plain
    )
    big = list(range(5000))
    assert executor.submit(lambda a, b: a is b, big, b=big).result()


def test_an_object_of_a_local_class_comes_back_and_leaves_the_class_alone(executor):
    @dataclasses.dataclass
    class Point:
        x: int

        def moved(self):
            return Point(self.x + 1)

    method = Point.moved
    assert executor.submit(Point(1).moved).result() == Point(2)
    assert Point.moved is method


def test_an_exception_with_its_own_arguments_comes_back_as_itself(executor):
    class Picky(Exception):
        def __init__(self, what, limit=None):
            super().__init__(f"{what} is over {limit}")
            self.what, self.lock = what, threading.Lock()

    def check():
        raise Picky("size", 3)

    error = executor.submit(check).exception()
    assert (type(error), str(error), error.what) == (Picky, "size is over 3", "size")
    assert str(executor.submit(fail, ValueError("x" * 9000)).exception()) == "x" * 9000


def test_a_large_value_is_a_file_that_is_shared_and_then_removed(own_client):
    big = np.arange(500_000)
    with Executor(1, client=own_client) as executor:
        sums = [executor.submit(lambda a, n: int(a.sum()) + n, big, n) for n in range(10)]
        sums += [
            executor.submit(lambda d: int(d["a"].sum()) + d["n"], {"n": n, "a": big})
            for n in range(10)
        ]
        assert [each.result() - big.sum() for each in sums] == [*range(10)] * 2
        assert len(value_files(own_client, executor)) == 1
        big[0] = 7
        read, unread = executor.submit(same, big), executor.submit(np.ones, 100_000)
        assert read.result()[0] == 7
        concurrent.futures.wait([unread])
        assert len(value_files(own_client, executor)) == 4
        assert stored_bytes(own_client, executor) < 100_000
        del read
        wait_until(lambda: len(value_files(own_client, executor)) == 3)
    assert len(value_files(own_client, executor)) == 1
    assert unread.result().sum() == 100_000
    del unread
    assert value_files(own_client, executor) == []


def test_a_future_is_a_dependency_and_arrives_as_its_value(executor, own_client, occupy, tmp_path):
    [held] = occupy(executor, 1)
    large = executor.submit(np.ones, 50_000)
    large.exception()
    joined = executor.submit(lambda a, b: a + str(b["deep"][0].sum()), held, b={"deep": [large]})
    assert own_client.job(joined.job_id).status is JobStatus.BLOCKED
    assert f"job {held.job_id}" in own_client.why(joined.job_id).text
    (tmp_path / "go").touch()
    assert joined.result() == "held050000.0"

    link = executor.submit(add, 0)
    for _ in range(150):
        link = executor.submit(add, link)
    total = executor.submit(sum, [executor.submit(add, link, n) for n in range(300)])
    assert total.result(TIMEOUT) == 151 * 300 + sum(range(300))


def test_a_call_without_its_input_ends_as_that_did(executor, tmp_path, occupy):
    [held] = occupy(executor, 1)
    bad = executor.submit(lambda name: {}[name], held)
    withdrawn = executor.submit(same, held)
    after_bad = executor.submit(same, executor.submit(same, bad))
    after_withdrawn = executor.submit(same, withdrawn)
    assert after_withdrawn.job_id and withdrawn.cancel()
    (tmp_path / "go").touch()
    for future in (after_bad, bad, None):
        with pytest.raises(KeyError, match="held0"):
            (future or executor.submit(same, bad)).result(TIMEOUT)
    concurrent.futures.wait([after_withdrawn])
    assert after_withdrawn.cancelled()
    unpicklable = executor.submit(same, threading.Lock())
    assert isinstance(executor.submit(same, unpicklable).exception(TIMEOUT), TypeError)
    crashed = executor.submit(lambda: __import__("os")._exit(3))
    assert isinstance(executor.submit(same, crashed).exception(TIMEOUT), CallFailed)


def test_the_future_of_another_executor_is_waited_for(executor, tmp_path):
    with concurrent.futures.ThreadPoolExecutor() as threads:
        first = executor.submit(
            add, threads.submit(hold, tmp_path), threads.submit(str, "!" * 5000)
        )
        second = executor.submit(len, first)
        bad = executor.submit(same, threads.submit(divmod, 1, 0))
        (tmp_path / "go").touch()
        assert second.result(TIMEOUT) == 5004
        assert isinstance(bad.exception(TIMEOUT), ZeroDivisionError)


def test_memory_is_given_back_as_results_are_dropped(own_client, monkeypatch):
    monkeypatch.setattr("torc.client.executor.dispatcher._KEPT_CALLS", 10)
    monkeypatch.setattr("torc.client.executor.dispatcher._DROPPED_AT_ONCE", 10)
    with Executor(2, client=own_client) as executor:
        failed, unread = executor.submit(fail, ValueError()), executor.submit(add, 1).job_id
        futures = [executor.submit(same, b"x" * 1000) for _ in range(1000)]
        assert all(each.result() for each in futures) and failed.exception()
        kept, full = futures[500], stored_bytes(own_client, executor)
        del futures
        gc.collect()
        wait_until(lambda: stored_bytes(own_client, executor) < full / 10)
        assert executor.submit(len, kept).result() == 1000
    workflow_id = executor.workflow_id
    assert own_client.workflow(workflow_id).counts[JobStatus.COMPLETED] == 1002
    left = {job.id for job in own_client.jobs(workflow_id)}
    assert {failed.job_id, unread, kept.job_id} < left and len(left) < 30
    audit(own_client.store)
    assert own_client.export_workflow(workflow_id, results=True)
    assert list(own_client.dependencies(workflow_id))
    assert len(own_client.rerun(workflow_id).reasons) == 1
    own_client.delete(workflow_id)
    audit(own_client.store)


def test_a_traceback_names_the_file_and_line_of_a_local_function(executor):
    def divide():
        return sum(1 / zero for zero in [0])

    for _ in range(3):  # A function that is called again is sent in another way.
        future = executor.submit(divide)
        concurrent.futures.wait([future])
        assert repr(future).endswith("finished raised>")
        text = str(future.exception().__cause__)
        assert text.count(__file__) == 2 and "1 / zero" in text


def test_a_cached_function_can_be_called(executor):
    @lru_cache(50)
    def fibonacci(n):
        return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)

    assert executor.submit(fibonacci, 80).result(TIMEOUT) == fibonacci(80)
    assert executor.submit(lambda: fibonacci.cache_info().maxsize).result() == 50


def test_calls_import_from_a_folder_that_is_added_later(executor, tmp_path, monkeypatch):
    executor.submit(add, 1).result()
    (tmp_path / "added_later.py").write_text("def answer(): return 42")
    monkeypatch.syspath_prepend(tmp_path)
    assert executor.submit(__import__("added_later").answer).result() == 42


def test_an_executor_stays_in_its_process(executor):
    assert "make its own" in str(executor.submit(same, executor).exception())
    if not (child := os.fork()):
        try:
            executor.submit(add, 1)
        except RuntimeError:
            os._exit(0)
        finally:
            os._exit(1)
    assert os.waitpid(child, 0)[1] == 0
