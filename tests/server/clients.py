"""Small steps that the tests of this folder share."""

import os
import signal

from tests.support import wait_until
from torc.server import find_endpoint, process
from torc.settings import load_settings
from torc.store.sockets import call, close


def client(**flags):
    """The endpoint of a new command."""
    return find_endpoint(load_settings(**flags))


def ask(endpoint, *words):
    connection = endpoint.connect("torc:{default}:test")
    try:
        return call(connection, *words)
    finally:
        close(connection)


def crash(server):
    os.kill(server.status().pid, signal.SIGKILL)
    wait_until(lambda: not process.is_alive(server.folder))


def one_line(result):
    """The only line that a failed command printed."""
    assert result.stdout == ""
    [line] = result.stderr.splitlines()
    return line
