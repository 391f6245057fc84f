"""Real Redis servers on loopback: alone, under Sentinel, and as a Cluster."""

import os
import shlex
import subprocess
from contextlib import ExitStack

from tests.redis_server import RedisServer, connect, free_port
from tests.support import wait_until
from torc.server.programs import find_program


def server_program():
    return find_program(os.environ.get("TORC_TEST_SERVER", ""))


class Broker(RedisServer):
    """Takes its settings as the lines of a redis.conf."""

    def __init__(self, lines, password=None):
        self.lines = [*lines, f"requirepass {password}"] if password else lines
        super().__init__(*(word for line in self.lines for word in shlex.split(f"--{line}")))
        self.address = f"127.0.0.1:{self.port}"
        self.client = connect(self.port, password=password, decode_responses=True)

    def __call__(self, *words):
        """The plain reply to a command."""
        pool = self.client.connection_pool
        connection = pool.get_connection()
        try:
            connection.send_command(*words)
            return connection.read_response()
        finally:
            pool.release(connection)


class Sentinel(Broker):
    def start(self):
        config = self.folder / "sentinel.conf"
        config.write_text("\n".join([f"port {self.port}", "bind 127.0.0.1", *self.lines]))
        command = [server_program(), config, "--sentinel"]
        self.process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        wait_until(self._answers)


class Brokers(ExitStack):
    """Starts servers, and ends them all."""

    def start(self, *lines, password=None):
        return self.enter_context(Broker(lines, password))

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
        sentinels = [self.enter_context(Sentinel(watch)) for _ in range(3)]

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
