"""A real Redis of a test's own, which it may kill and start again."""

import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from tests.support import wait_until
from torc.server.programs import find_program


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def connect(port, **options):
    """A client that reconnects, because Sentinel cuts off every client of a server it promotes."""
    again = {"retry": Retry(NoBackoff(), 3), "retry_on_error": [redis.ConnectionError]}
    return redis.Redis("127.0.0.1", port, protocol=2, **again, **options)


class RedisServer:
    """Listens on loopback, with the append-only file on. `TORC_TEST_SERVER` picks the program."""

    def __init__(self, *options):
        self.options = options
        self.folder = Path(tempfile.mkdtemp(prefix="torc-redis-"))
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}"
        self.client = connect(self.port)

    def start(self):
        program = find_program(os.environ.get("TORC_TEST_SERVER", ""))
        place = ["--bind", "127.0.0.1", "--port", str(self.port), "--dir", str(self.folder)]
        self.process = subprocess.Popen(
            [program, *place, "--appendonly", "yes", "--save", "", *self.options],
            stdout=subprocess.DEVNULL,
        )
        wait_until(self._answers)

    def kill(self):
        self.client.close()
        self.process.kill()
        self.process.wait()

    def _answers(self):
        assert self.process.poll() is None, "the test's Redis did not start"
        try:
            with socket.create_connection(("127.0.0.1", self.port)) as connection:
                connection.sendall(b"PING\r\n")
                return connection.recv(100).startswith((b"+PONG", b"-NOAUTH"))
        except OSError:
            return False

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *error):
        self.kill()
        shutil.rmtree(self.folder)
