"""A real Redis, and the things that can go wrong with one."""

import resource
import signal
from contextlib import contextmanager

from tests.redis_server import RedisServer
from tests.support import wait_until
from torc.store.layout.keys import Key

_SPIN = """
local function now() local time = redis.call('TIME') return time[1] + time[2] / 1e6 end
local ends = now() + ARGV[1]
while now() < ends do end
"""


class FrailRedis(RedisServer):
    """Writes its file before each reply, so that it forgets only what a test makes it forget."""

    def __init__(self):
        super().__init__(
            *("--appendfsync", "no", "--auto-aof-rewrite-percentage", "0"),
            *("--busy-reply-threshold", "100"),
        )

    def start(self):
        # It inherits the mask, and so sees an error instead of dying when its file cannot grow.
        before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGXFSZ])
        super().start()
        signal.pthread_sigmask(signal.SIG_SETMASK, before)

    @contextmanager
    def down(self):
        self.kill()
        yield
        self.start()

    @contextmanager
    def frozen(self):
        self.process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)

    @contextmanager
    def out_of_memory(self, room=0):
        used = self.client.info()["used_memory"]
        self.client.config_set("maxmemory", used + room if room else 1)
        yield
        self.client.config_set("maxmemory", 0)

    @contextmanager
    def unable_to_write(self, room=0):
        """Its file cannot grow, as on a full disk. Linux only."""
        pid, unlimited = self.process.pid, resource.RLIM_INFINITY
        resource.prlimit(pid, resource.RLIMIT_FSIZE, (self._log().stat().st_size + room, unlimited))
        yield
        resource.prlimit(pid, resource.RLIMIT_FSIZE, (unlimited, unlimited))
        wait_until(lambda: self.client.info()["aof_last_write_status"] == "ok")

    def keep_busy(self, seconds):
        """Run someone else's long script, so that all others are answered with BUSY."""
        self.client.eval(_SPIN, 0, seconds)

    def checkpoint(self):
        """Returns a function that cuts the power, and so loses every write from now on."""
        log = self._log()
        size = log.stat().st_size

        def lose_power():
            with self.down(), log.open("r+b") as file:
                file.truncate(size)

        return lose_power

    @contextmanager
    def forgetting(self):
        lose_power = self.checkpoint()
        yield
        lose_power()

    def errors(self, word):
        """How many replies have begun with this word."""
        return self.client.info("errorstats").get(f"errorstat_{word}", {"count": 0})["count"]

    def _log(self):
        (log,) = self.folder.glob("appendonlydir/*.incr.aof")
        return log


def expire_drafts(store):
    """As if the ten minutes that a silent client is given were over."""
    schedule = store.broker.key(Key.MAINTENANCE)
    for item in store.broker.call("ZRANGE", schedule, 0, -1):
        if item.startswith(b"w"):
            store.broker.call("ZADD", schedule, 0, item)
    store.maintain()
