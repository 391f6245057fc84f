"""Real Redis servers on loopback: alone, under Sentinel, and as a Cluster."""

import os
import random
import shutil
import socket
import subprocess
from contextlib import suppress

import redis

from tests.support import wait_until
from torc.server.programs import find_program


def server_program():
    return find_program(os.environ.get("TORC_TEST_SERVER", ""))


def free_port():
    """Below the ports of outgoing connections, and of the embedded server's listener."""
    while True:
        port = random.SystemRandom().randrange(10_000, 20_000)
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", port))
            return port


class Broker:
    def __init__(self, folder, lines, arguments, password):
        folder.mkdir()
        self.folder = folder
        self.port = free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.url = f"redis://{self.address}"
        self.client = redis.Redis("127.0.0.1", self.port, password=password, decode_responses=True)
        base = [f"port {self.port}", "bind 127.0.0.1", "logfile log"]
        secret = [f"requirepass {password}"] if password else []
        (folder / "server.conf").write_text("\n".join([*base, *secret, *lines]))
        self.process = subprocess.Popen([server_program(), "server.conf", *arguments], cwd=folder)

    def __call__(self, *words):
        """The plain reply to a command."""
        pool = self.client.connection_pool
        connection = pool.get_connection()
        try:
            connection.send_command(*words)
            return connection.read_response()
        finally:
            pool.release(connection)

    def is_up(self):
        assert self.process.poll() is None, (self.folder / "log").read_text()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def kill(self):
        self.client.close()
        self.process.kill()
        self.process.wait()


class Brokers:
    """Starts servers, and ends them all."""

    def __init__(self, folder):
        self._folder = folder
        self._started = []

    def start(self, *lines, password=None):
        return self._start(["appendonly yes", 'save ""', *lines], [], password)

    def sentinel(self, password=None):
        """A primary, its replica, and the URL of three Sentinels."""
        sync = ["repl-diskless-sync-delay 0", *([f"masterauth {password}"] if password else [])]
        primary = self.start(*sync, password=password)
        replica = self.start(*sync, f"replicaof 127.0.0.1 {primary.port}", password=password)
        wait_until(lambda: replica.client.info()["master_link_status"] == "up")
        watch = [
            f"sentinel monitor main 127.0.0.1 {primary.port} 2",
            "sentinel down-after-milliseconds main 1000",
            "sentinel failover-timeout main 2000",
            *([f"sentinel auth-pass main {password}"] if password else []),
        ]
        sentinels = [self._start(watch, ["--sentinel"], None) for _ in range(3)]

        def knows_all(sentinel):
            state = sentinel.client.sentinel_master("main")
            return (state["num-slaves"], state["num-other-sentinels"]) == (1, 2)

        wait_until(lambda: all(map(knows_all, sentinels)))
        addresses = ",".join(sentinel.address for sentinel in sentinels)
        return primary, replica, f"redis+sentinel://{addresses}/main"

    def cluster(self):
        """Three primaries that share the slots."""
        buses = [free_port() for _ in range(3)]
        nodes = [self.start("cluster-enabled yes", f"cluster-port {bus}") for bus in buses]
        for number, node in enumerate(nodes):
            node("CLUSTER", "SET-CONFIG-EPOCH", number + 1)
            first, end = (16384 * edge // 3 for edge in (number, number + 1))
            node("CLUSTER", "ADDSLOTSRANGE", first, end - 1)
        for node in nodes[1:]:
            node("CLUSTER", "MEET", "127.0.0.1", nodes[0].port, buses[0])
        wait_until(lambda: all("cluster_state:ok" in node("CLUSTER", "INFO") for node in nodes))
        return nodes

    def close(self):
        for broker in self._started:
            broker.kill()
        shutil.rmtree(self._folder, ignore_errors=True)

    def _start(self, lines, arguments, password):
        broker = Broker(self._folder / str(len(self._started)), lines, arguments, password)
        self._started.append(broker)
        wait_until(broker.is_up)
        return broker
