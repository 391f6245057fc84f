"""One chaos run. The seed fixes the graphs and the faults; timing decides what each one hits."""

import random
import threading
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from typing import NamedTuple

from tests.faults.broker import FrailRedis
from tests.faults.chaos import faults, workload
from tests.faults.chaos.calls import Calls
from tests.faults.chaos.files import FileTraffic
from tests.faults.chaos.fleet import LEASE_SECONDS, Machine
from tests.faults.chaos.user import User
from tests.faults.chaos.verdict import violations
from tests.store.audit import audit
from tests.support import wait_until
from torc.store import Store
from torc.store.connection.endpoints import endpoint_from_url
from torc.store.layout.keys import Key

ROUND_TRIPS = (0, 0.01, 0.03)
"""Of each machine, in seconds. Behind a slower link, a runner claims further ahead."""
_BURST_WAIT_SECONDS = 2
_FAULTS_AT_ONCE = 3
_FINISH_SECONDS = 120


class Outcome(NamedTuple):
    faults: Counter
    faults_on_claims_ahead: int
    jobs: int
    starts: int
    calls: int
    results: Counter
    violations: list[str]


def run_chaos(folder, fault_count, seed):
    """A store whose counters or keys are wrong raises AssertionError."""
    with ExitStack() as cleanup:
        site = Site(folder, seed, cleanup)
        struck = site.strike(fault_count, random.Random(seed))
        site.finish()
        outcome = site.judge(struck)
        site.clear()
        return outcome


class Site:
    def __init__(self, folder, seed, cleanup):
        workload.prepare(folder)
        self._folder = folder
        self.server = cleanup.enter_context(FrailRedis())
        self.store = cleanup.enter_context(closing(Store(endpoint_from_url(self.server.url))))
        self.user = cleanup.enter_context(User(self.server, self.store.namespace, seed))
        self.calls = cleanup.enter_context(Calls(self.server, self.store.namespace, folder, seed))
        self.machines = [
            cleanup.enter_context(Machine(self.server, self.store, folder, round_trip))
            for round_trip in ROUND_TRIPS
        ]
        apart = cleanup.enter_context(closing(Store(self.store.endpoint, "files")))
        self.traffic = FileTraffic(self.server, apart, folder, cleanup)
        self._brokers_turn = threading.Lock()
        self._struck_claims_ahead = []
        for machine in self.machines + self.traffic.machines:
            machine.start()

    def strike(self, count, rng):
        """Faults overlap, but for those that strike the same thing."""
        deck = []
        while len(deck) < count:
            deck += rng.sample(faults.ALL, len(faults.ALL))
        is_over, threads = threading.Event(), ThreadPoolExecutor(_FAULTS_AT_ONCE + 2)
        supplies = [threads.submit(each.supply, is_over) for each in (self.user, self.calls)]
        blows = []
        for fault in deck[:count]:
            # Either well within a lease, or past the moment when a runner is given up.
            seconds = LEASE_SECONDS * rng.choice([rng.uniform(0.1, 0.9), rng.uniform(1.4, 2)])
            aim = self._aim(fault, rng.choice(self.machines))
            dice = random.Random(rng.random())
            blows.append(threads.submit(self._inflict, fault, *aim, seconds, dice))
        try:
            for blow in blows:
                blow.result()
        finally:
            is_over.set()
            threads.shutdown(cancel_futures=True)
        for supply in supplies:
            supply.result()
        return Counter(fault.__name__ for fault in deck[:count])

    def await_runners(self):
        """Until each has reasserted its attempts. Any new connection records the restart."""
        stores = self.store, self.traffic.store
        for store in stores:
            store.now()
        unheard = [store.broker.key(Key.UNHEARD) for store in stores]
        wait_until(lambda: not self.server.client.exists(*unheard))

    def finish(self):
        def is_done():
            return not any(workflow.unfinished_jobs for workflow in self.store.workflows.all())

        self.calls.finish(_FINISH_SECONDS)
        wait_until(is_done, _FINISH_SECONDS)
        for machine in self.machines + self.traffic.machines:
            assert machine.process.poll() is None, "a runner ended by itself; see runners.log"
            machine.process.terminate()
            machine.process.wait()

    def judge(self, struck):
        of_calls = list(self.calls.violations())
        audit(self.store)
        audit(self.traffic.store)
        specs, results = self.user.specs, defaultdict(list)
        assert self.store.workflows.ids() == [self.calls.workflow_id, *specs]
        for workflow_id, jobs in specs.items():
            for result in self.store.results.read(workflow_id):
                results[workflow_id, jobs[result.index]["name"]].append(result)
        harms = {id: spans for machine in self.machines for id, spans in machine.harms.items()}
        trace = workload.read_trace(self._folder)
        return Outcome(
            struck,
            len(self._struck_claims_ahead),
            sum(map(len, specs.values())),
            sum(sign.kind == "start" for sign in trace),
            len(self.calls.futures),
            Counter(result.outcome for own in results.values() for result in own),
            [*violations(specs, trace, results, harms), *self.traffic.violations, *of_calls],
        )

    def clear(self):
        for workflow_id in (*self.user.specs, self.calls.workflow_id):
            self.store.workflows.delete(workflow_id)
        audit(self.store)

    def _aim(self, fault, machine):
        if fault in faults.OF_MACHINES:
            return machine, [machine.turn]
        if fault in faults.OF_THE_BROKER:
            return self.server, [self._brokers_turn]
        if fault in faults.OF_FILES:
            return self.traffic, [self.traffic.turn]
        if fault is faults.cancel_and_rerun:
            return self.user, [self.user.turn]
        turns = [self.traffic.turn, self._brokers_turn, self.user.turn]
        return self, [*turns, *(each.turn for each in self.machines)]

    def _await_claims_ahead(self, target):
        """Ask for short jobs. Say whether the target, or else any machine, soon claims ahead."""
        machines = [target] if target in self.machines else self.machines
        self.user.wants_burst, deadline = True, time.monotonic() + _BURST_WAIT_SECONDS
        while time.monotonic() < deadline:
            if any(machine.holds_claims_ahead() for machine in machines):
                return True
            time.sleep(0.01)
        return False

    def _inflict(self, fault, target, turns, seconds, dice):
        time.sleep(dice.uniform(0, 1))
        aims_at_claims_ahead = dice.random() < 0.5
        with ExitStack() as held, (self._folder / "faults.log").open("a", buffering=1) as log:
            for turn in turns:
                if turn is self.user.turn and aims_at_claims_ahead:
                    self._await_claims_ahead(target)  # No burst comes while that turn is held.
                held.enter_context(turn)
            if aims_at_claims_ahead and self._await_claims_ahead(target):
                self._struck_claims_ahead.append(fault)
            what = f"{fault.__name__} {getattr(target, 'runner_id', '')}"
            print(f"{time.time():.2f} {what} for {seconds:.1f} s", file=log)
            fault(target, seconds, dice)
            print(f"{time.time():.2f} {what} is over", file=log)
