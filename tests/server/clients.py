"""Small steps that the tests of this folder share."""

import os
import signal

from tests.support import wait_until
from torc.server import find_endpoint, process
from torc.settings import load_settings
from torc.store.connection.sockets import call, close


def client(**flags):
    """The endpoint of a new command."""
    return find_endpoint(load_settings(**flags))


def ask(endpoint, *words):
    connection = endpoint.connect(f"torc:{{{endpoint.environment()['TORC_NAMESPACE']}}}:test")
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


def gated_jobs():
    """A chain that notes each start in `started`. Each job ends once a file has its name."""
    command = "echo {0} >> started; until [ -e {0} ]; do sleep 0.02; done"
    names = ["first", "second", "third"]
    return [
        {"name": name, "command": command.format(name), "depends_on": names[:number]}
        for number, name in enumerate(names)
    ]


def started(folder):
    path = folder / "started"
    return path.read_text().split() if path.exists() else []


def let_finish(folder, *names):
    for name in names:
        (folder / name).touch()


def completed(torc, workflow, *flags):
    return torc.json("status", workflow, *flags)["jobs_by_status"]["completed"]
