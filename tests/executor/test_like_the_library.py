"""Every test here runs against `ProcessPoolExecutor` too, which knows the right answer."""

import asyncio
import concurrent.futures as library
import multiprocessing
import pickle
import sys
import threading
from functools import partial

import pytest

from tests.executor.functions import add, fail, hold, same, touch
from tests.support import TIMEOUT, wait_until
from torc import Executor


@pytest.fixture(scope="module", params=["library", "torc"])
def make(request, own_client):
    if request.param == "torc":
        return partial(Executor, client=own_client)
    return partial(library.ProcessPoolExecutor, mp_context=multiprocessing.get_context("spawn"))


@pytest.fixture(scope="module")
def pool(make):
    with make(2) as started:
        yield started


def test_a_call_returns_its_value(pool):
    assert isinstance(pool, library.Executor)
    future = pool.submit(add, 2, b=3)
    assert isinstance(future, library.Future)
    assert (future.result(), future.exception()) == (5, None)
    assert (future.done(), future.running(), future.cancel()) == (True, False, False)
    assert pool.submit(dict, fn=1, self=2).result() == {"fn": 1, "self": 2}
    assert pool.submit(same, None).result() is None


@pytest.mark.parametrize(
    "error", [KeyError("k"), OSError(2, "gone", "name"), SystemExit(3), KeyboardInterrupt()]
)
def test_an_exception_comes_back_with_its_traceback(pool, error):
    future = pool.submit(fail, error)
    with pytest.raises(type(error)) as raised:
        future.result()
    assert raised.value is future.exception() and str(raised.value) == str(error)
    assert "in fail\n    raise error" in str(raised.value.__cause__)


def test_what_cannot_be_pickled_fails_only_its_future(pool):
    for future in (pool.submit(same, threading.Lock()), pool.submit(threading.Lock)):
        assert isinstance(future.exception(), TypeError | pickle.PicklingError)
    assert pool.submit(add, 1).result() == 2


def test_map_keeps_the_order_and_stops_at_an_exception(pool):
    assert list(pool.map(add, range(300), range(200), chunksize=7)) == list(range(0, 400, 2))
    assert list(pool.map(add, [])) == []
    results = pool.map(divmod, [4, 4, 4], [2, 0, 1])
    assert next(results) == (2, 0)
    with pytest.raises(ZeroDivisionError):
        next(results)
    with pytest.raises(ValueError, match="chunksize must be >= 1"):
        pool.map(add, [1], chunksize=0)


def test_waiting_can_time_out(pool, occupy, tmp_path):
    [held] = occupy(pool, 1)
    wait_until(held.running)
    assert not held.cancel()
    results = pool.map(hold, [tmp_path], timeout=0.02)
    for waiting in (
        partial(held.result, 0.01),
        partial(held.exception, 0),
        partial(next, results),
        partial(next, library.as_completed([held], 0.01)),
    ):
        with pytest.raises(TimeoutError):
            waiting()
    assert library.wait([held], 0.01) == (set(), {held})
    (tmp_path / "go").touch()
    assert held.result(TIMEOUT) == "held0"


def test_wait_and_as_completed_return_what_ends_first(pool, occupy, tmp_path):
    [held] = occupy(pool, 1)
    quick = pool.submit(add, 1)
    assert library.wait([held, quick], return_when=library.FIRST_COMPLETED) == ({quick}, {held})
    bad = pool.submit(fail, ValueError())
    for _ in range(2):  # While it is pending, and when it has ended.
        waited = library.wait([held, quick, bad], return_when=library.FIRST_EXCEPTION)
        assert waited == ({quick, bad}, {held})
    completed = library.as_completed([held, quick])
    assert next(completed) is quick
    (tmp_path / "go").touch()
    assert list(completed) == [held]


def test_a_canceled_call_never_runs(pool, occupy, tmp_path):
    occupy(pool)
    waiting = [pool.submit(touch, tmp_path / f"ran{number}") for number in range(8)]
    last, told = waiting[-1], []
    last.add_done_callback(told.append)
    assert not last.running() and last.cancel() and last.cancel()
    assert last.cancelled() and last.done() and told == [last]
    with pytest.raises(library.CancelledError):
        last.result()
    (tmp_path / "go").touch()
    assert not library.wait(waiting, TIMEOUT).not_done
    assert sorted(each.name for each in tmp_path.glob("ran*")) == [f"ran{n}" for n in range(7)]


def test_callbacks_run_once_and_may_raise_or_submit(pool):
    later = []
    future = pool.submit(add, 1)
    future.add_done_callback(lambda done: 1 / 0)
    future.add_done_callback(lambda done: later.append(pool.submit(add, done.result())))
    assert [each.result() for each in wait_until(lambda: later)] == [3]


def test_many_threads_can_submit_and_wait(pool):
    with library.ThreadPoolExecutor(4) as threads:
        shared = pool.submit(add, 0)
        sums = threads.map(lambda n: pool.submit(add, n).result() + shared.result(), range(100))
        assert list(sums) == list(range(2, 102))


async def test_asyncio_awaits_and_cancels_calls(pool, occupy, tmp_path):
    run = partial(asyncio.get_running_loop().run_in_executor, pool)
    assert await asyncio.gather(*(run(add, number) for number in range(3))) == [1, 2, 3]
    with pytest.raises(ZeroDivisionError):
        await run(divmod, 1, 0)
    occupy(pool)
    *others, last = [run(touch, tmp_path / f"ran{number}") for number in range(8)]
    last.cancel()
    await asyncio.sleep(0)
    (tmp_path / "go").touch()
    await asyncio.gather(*others, run(add, 1))
    assert not (tmp_path / "ran7").exists()


def test_shutdown_waits_cancels_and_refuses(make, occupy, tmp_path):
    with make(1) as pool:
        [held] = occupy(pool, 1)
        waiting = [pool.submit(add, number) for number in range(6)]
        pool.shutdown(wait=False, cancel_futures=True)
        with pytest.raises(RuntimeError, match="cannot schedule new futures after shutdown"):
            pool.submit(add, 1)
        wait_until(waiting[-1].cancelled)
        assert not held.done()
        (tmp_path / "go").touch()
    assert held.result(TIMEOUT) == "held0"


def test_leaving_a_with_block_waits_for_the_calls(make):
    with make(1) as pool:
        futures = [pool.submit(sys.getrecursionlimit) for _ in range(20)]
    assert all(future.done() and future.result() for future in futures)
    pool.shutdown()


def test_there_must_be_a_worker(make):
    with pytest.raises(ValueError, match="max_workers"):
        make(0)
