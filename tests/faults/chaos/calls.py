"""Keeps the fleet supplied with function calls, whatever strikes, and judges their futures."""

import concurrent.futures
import random
from collections import defaultdict

from tests.faults.chaos.traced import TRACE, traced
from tests.faults.proxy import Proxy
from torc import Client, Executor
from torc.services.caller import Caller
from torc.store import Store
from torc.store.connection.endpoints import endpoint_from_url

_CALLS_AT_ONCE = 40


class Calls:
    """An executor behind a network that loses replies. It goes on submitting during power cuts."""

    def __init__(self, server, namespace, folder, seed):
        self._folder, self._rng, dice = folder, random.Random(seed), random.Random(seed)
        self._proxy = Proxy(server.port)
        self._proxy.drop_replies(lambda request: dice.random() < 0.05)
        store = Store(endpoint_from_url(self._proxy.url), namespace)
        self._client = Client(store=store, caller=Caller("chaos", str(folder)))
        self._executor = Executor(runner="daemons", client=self._client).options(retries=1)
        self.workflow_id = self._executor.workflow_id
        self.futures, self._expected = [], []
        (folder / TRACE).touch()

    def supply(self, is_over):
        while not is_over.wait(0.5):
            if sum(not each.done() for each in self.futures[-10 * _CALLS_AT_ONCE :]) < 10:
                is_burst = self._rng.random() < 0.5
                for _ in range(_CALLS_AT_ONCE):
                    self._submit(is_burst)

    def finish(self, seconds):
        assert not concurrent.futures.wait(self.futures, seconds).not_done

    def violations(self):
        outcomes = [each.exception() or each.result() for each in self.futures]
        self._executor.shutdown()
        return call_violations(self._expected, outcomes, (self._folder / TRACE).read_text())

    def _submit(self, is_short):
        """A burst is claimed ahead. Other calls may be long, fail once, wait or be large."""
        rng, number = self._rng, len(self.futures)
        ticks, failures, padding, upstream = 0, 0, b"", []
        if not is_short:
            ticks = rng.choices([0, 2, 70], [60, 39, 1])[0]
            failures, padding = int(rng.random() < 0.05), rng.randbytes(rng.choice([0, 9000]))
            recent = range(max(number - 100, 0), number)
            upstream = rng.sample(recent, min(rng.randrange(3), number))
        inputs = [self.futures[each] for each in upstream]
        self._expected.append((number + sum(self._expected[each][0] for each in upstream), padding))
        self.futures.append(
            self._executor.submit(traced, number, ticks, failures, padding, *inputs)
        )

    def __enter__(self):
        return self

    def __exit__(self, kind, *error):
        if kind:
            self._client.delete(self.workflow_id)  # Or the process would wait for the calls.
            self._executor.shutdown()
        self._client.close()
        self._proxy.__exit__()


def call_violations(expected, outcomes, trace):
    """Each call must give the right value, from its last attempt, and never run twice at once."""
    lives = defaultdict(list)
    for kind, number, token in map(str.split, trace.splitlines()):
        lives[int(number)].append((kind, token))
    for number, (wanted, outcome) in enumerate(zip(expected, outcomes, strict=True)):
        if isinstance(outcome, BaseException):
            yield f"call {number} raised {outcome!r}"
            continue
        if outcome[1:] != wanted:
            yield f"call {number} gave a wrong value"
        if lives[number][-1:] != [("end", outcome[0])]:
            yield f"call {number} has the value of {outcome[0]}, which is not the last to end"
        started = []
        for kind, token in lives[number]:
            if (token in started) if kind == "start" else (started[-1:] != [token]):
                yield f"call {number} had two attempts at once, or one twice: {started} and {token}"
                break
            started += [token] * (kind == "start")
