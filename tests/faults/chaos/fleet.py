"""The machines of a chaos run. Each has a daemon, and a network that can fail on its own."""

import subprocess
import threading
import time
from collections import defaultdict
from contextlib import contextmanager

import psutil

from tests.faults.proxy import Proxy
from tests.support import Torc, wait_until
from torc.store.layout.keys import Key

LEASE_SECONDS = 3
SLOTS = 4


class Machine:
    def __init__(self, server, store, folder, round_trip, label=None, wrapper=()):
        self.turn = threading.Lock()
        """Held by the fault that is at work here."""
        self.proxy = Proxy(server.port, round_trip)
        self.harms = defaultdict(list)
        """By runner id, the spans of time in which it may rightly have lost attempts."""
        self._store = store
        self._folder = folder
        self._flags = ["--label", label] if label else []
        # Short enough for a stall to cause replays, of which the first copy arrives late.
        url = f"{self.proxy.url}?socket_timeout=2"
        self._torc = Torc(folder, TORC_API_URL=url, TORC_NAMESPACE=store.namespace)
        self._torc.program, *self._opening = *wrapper, Torc.program

    def start(self):
        """As a service manager would: again and again while the broker is out of reach."""
        self.process = None
        self.runner_id = wait_until(self._try_to_start).id
        # From its first renewal on, its watchdog knows whose it is.
        wait_until(lambda: (record := self._record()) and record.seen_at > record.started_at + 0.1)

    def watchdog(self):
        for child in psutil.Process(self.process.pid).children():
            try:
                if "torc.runner.watchdog.process" in " ".join(child.cmdline()):
                    return child
            except psutil.Error:
                continue
        return None

    def holds_claims_ahead(self):
        broker = self._store.broker
        attempts = broker.call("HVALS", broker.key(Key.ATTEMPTS, self.runner_id))
        return any(b"+ " in attempt for attempt in attempts)

    @contextmanager
    def harmed(self):
        """Ends once a runner is serving here again."""
        runner_id, began = self.runner_id, time.time()
        yield
        healed = time.time()
        if self.process.returncode is None:
            wait_until(lambda: (record := self._record()) and record.seen_at > healed)
        self.harms[runner_id].append((began, time.time()))

    def replace(self, signal):
        with self.harmed():
            # An idle runner's watchdog gives up in a long outage, and leaves the rest to the lease.
            is_idle = set(psutil.Process(self.process.pid).children()) <= {self.watchdog()}
            ends = ("dead", "left", "lost") if is_idle else ("dead", "left")
            self.process.send_signal(signal)
            self.process.wait()
            wait_until(lambda: self._store.runners.get(self.runner_id).status in ends)
        self.start()

    def _try_to_start(self):
        if self.process is None or self.process.poll() is not None:
            with (self._folder / "runners.log").open("a") as log:
                self.process = self._torc.start(
                    *self._opening,
                    *("run", "--persistent", "--workdir", self._folder, *self._flags),
                    *("--max-parallel-jobs", SLOTS, "--lease", LEASE_SECONDS),
                    stdout=subprocess.DEVNULL,
                    stderr=log,
                )
        return self._record()

    def _record(self):
        own = (each for each in self._store.runners.active() if each.offer.pid == self.process.pid)
        return next(own, None)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.proxy.heal()
        self._torc.close()
        self.proxy.__exit__()
