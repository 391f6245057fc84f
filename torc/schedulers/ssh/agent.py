"""Serves one request on a host: runs a runner while the link lasts, or sends or deletes logs."""

import fcntl
import os
import shutil
import signal
import socket
import subprocess
import sys
import tarfile
import tempfile
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import IO
from urllib.parse import quote

import msgspec

from torc.model.errors import InvalidInput, TorcError
from torc.schedulers.ssh import LINK_VARIABLE
from torc.schedulers.ssh.link import Link, LinkLost
from torc.schedulers.ssh.messages import GREETING, DeleteLogs, Exited, Request, Run, Started, Stop

_LOOK_SECONDS = 0.05
_LOCK_FILE = "agent.lock"
_LOG_PATTERNS = ("job_stdio", "resource_utilization", "job_runner_*.log", "action_*.log")
_LONGEST_SOCKET_FOLDER = 70


def serve() -> None:
    """Answer the request on stdin."""
    # Copies, since Python aborts if it exits while a thread reads sys.stdin.
    reader, writer = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    writer.write(GREETING)
    writer.flush()
    if not (line := reader.readline()):
        return
    try:
        request = msgspec.json.decode(line, type=Request)
    except msgspec.DecodeError:
        raise InvalidInput("this command is for `torc run --runner ssh` to call") from None
    folder = Path.home() / os.path.expanduser(request.folder)
    try:
        if isinstance(request, Run):
            _run(request, folder, Link(reader, writer, request.silence_seconds))
        elif isinstance(request, DeleteLogs):
            for path in _logs(folder):
                (shutil.rmtree if path.is_dir() else os.remove)(path)
        else:
            _send_logs(folder, writer)
    except OSError as error:
        raise TorcError(f"cannot use {error.filename or folder}: {error.strerror}") from None


def _run(request: Run, folder: Path, link: Link) -> None:
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with suppress(LinkLost), _only_agent(folder, link), _broker_socket(link) as path:
        env = {name: value for name, value in os.environ.items() if name != "TORC_PASSWORD"}
        env |= {"TORC_API_URL": f"unix://{quote(path)}", "TORC_NAMESPACE": request.namespace}
        command = [sys.executable, "-P", "-m", "torc", "run", *request.arguments]
        command.append(f"--remote-folder={folder}")
        # The runner stops when its input closes, so also if this process is killed.
        with (
            subprocess.Popen(
                command, stdin=subprocess.PIPE, env=env | {LINK_VARIABLE: path}
            ) as runner,
            closing(link),
        ):
            link.send(Started(socket.gethostname(), runner.pid))
            link.send(Exited(_supervise(runner, link)))
            # The runner's watchdog may still have results to deliver.
            while True:
                link.receive(1)


def _supervise(runner: "subprocess.Popen[bytes]", link: Link) -> int:
    assert runner.stdin
    while (code := runner.poll()) is None:
        if isinstance(message := link.receive(_LOOK_SECONDS), Stop):
            runner.stdin.close()
            if message.force:
                runner.kill()
    return code


@contextmanager
def _only_agent(folder: Path, link: Link) -> Iterator[None]:
    """Wait until the runner of a link that was cut has noticed that, and has left."""
    with open(folder / _LOCK_FILE, "w") as lock:
        while not _try_lock(lock):
            if link.receive(_LOOK_SECONDS):
                raise LinkLost("it was asked to stop")
        yield


def _try_lock(file: IO[str]) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        return not isinstance(error, BlockingIOError)  # Some file systems have no locks.
    return True


@contextmanager
def _broker_socket(link: Link) -> Iterator[str]:
    """Listen in a folder that only this user can enter, and forward each client over the link."""
    parent = "/tmp" if len(tempfile.gettempdir()) > _LONGEST_SOCKET_FOLDER else None
    with (
        tempfile.TemporaryDirectory(prefix="torc-link-", dir=parent) as private,
        socket.socket(socket.AF_UNIX) as server,
    ):
        server.bind(path := os.path.join(private, "broker"))
        server.listen(socket.SOMAXCONN)

        def accept() -> None:
            with suppress(OSError):
                while True:
                    link.forward(server.accept()[0])

        threading.Thread(target=accept, daemon=True).start()
        yield path


def _logs(folder: Path) -> list[Path]:
    return [path for pattern in _LOG_PATTERNS for path in folder.glob(pattern)]


def _send_logs(folder: Path, writer: IO[bytes]) -> None:
    with writer, tarfile.open(fileobj=writer, mode="w|gz") as archive:
        for path in _logs(folder):
            archive.add(path, path.name)
