"""Calls on a runner that works outside the workflow's folder."""

import os

import numpy as np

from tests.executor.functions import fail
from tests.support import TIMEOUT, wait_until
from torc import Executor


def test_large_values_travel_and_a_shared_one_is_sent_once(torc, client, tmp_path_factory):
    far = tmp_path_factory.mktemp("far")
    daemon = torc.start("run", "--persistent", "--label", "far", "--workdir", far, "-j", 2, cwd=far)
    big = np.random.default_rng(1).random(500_000)

    def received():
        stats = client.store.broker.call("INFO", "stats").decode()
        return int(stats.partition("total_net_input_bytes:")[2].split()[0])

    with Executor(1) as here:
        there, before = here.options(labels=["far"]), received()
        assert there.submit(os.getcwd).result(TIMEOUT) == str(far)
        picks = [there.submit(np.take, big, at) for at in range(10)]
        assert [each.result(TIMEOUT) for each in picks] == list(big[:10])
        assert big.nbytes < received() - before < 1.5 * big.nbytes

        doubled = there.submit(np.add, here.submit(np.negative, big), -big)
        back = here.submit(np.divide, there.submit(np.copy, doubled), -2)
        np.testing.assert_array_equal(back.result(TIMEOUT), big)
        error = there.submit(fail, ValueError(big)).exception(TIMEOUT)
        np.testing.assert_array_equal(error.args[0], big)
    daemon.terminate()
    wait_until(lambda: daemon.poll() is not None)
    assert not list(far.glob("torc_output/values/*/*"))
