"""Configures, launches, inspects and ends the embedded server's process."""

import hashlib
import math
import os
import secrets
import socket
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, TYPE_CHECKING

from redis import exceptions
from redis.connection import AbstractConnection

from torc.model.errors import BrokerError, BrokerUnavailable
from torc.server.folder import ServerFolder, local_access, read_if_present, this_host
from torc.server.locks import is_held, locked, wait_for
from torc.store.connection.addresses import parse_url
from torc.store.connection.errors import connection_error
from torc.store.connection.health import read_info
from torc.store.connection.sockets import Dialer, call, close
from torc.util.replacing import write_private

if TYPE_CHECKING:
    import psutil

_START_SECONDS = 60
_STOP_SECONDS = 120
_EXIT_SECONDS = 5
_LONGEST_LOG = 1024 * 1024
_CONFIG = """\
# torc writes this file at every start.
daemonize yes
dir .
pidfile {pid_file}
logfile {log}
port 0
bind 127.0.0.1
unixsocket {socket}
unixsocketperm 600
user default on #{password_hash} ~* &* +@all
databases 1
maxmemory-policy noeviction
tcp-keepalive 60

# The append-only file is the only copy on disk. A crash loses at most the last two seconds,
# which runners replay from their journals.
appendonly yes
appendfsync everysec
save ""
auto-aof-rewrite-min-size 128mb

# A backup connects as a replica for a moment. It need not wait for others, nor leave a backlog.
repl-diskless-sync yes
repl-diskless-sync-delay 0
repl-backlog-ttl 1

# Histograms are updated for each command inside a script, and nothing reads them.
latency-tracking no
lazyfree-lazy-user-del yes
"""


def is_alive(folder: ServerFolder) -> bool:
    """Whether the server's process exists, answering or not."""
    return is_held(folder.life_lock)


def is_reachable(folder: ServerFolder) -> bool:
    """Whether the socket takes connections, which shows that the server is on this machine."""
    with socket.socket(socket.AF_UNIX) as probe:
        probe.settimeout(1)
        return probe.connect_ex(os.fsencode(folder.socket)) == 0


def keeps_running(folder: ServerFolder) -> bool:
    """Whether the server's process exists, once any start or exit under way has finished."""
    wait_for(lambda: not is_alive(folder) or is_reachable(folder), _EXIT_SECONDS)
    return is_alive(folder)


def require_awake(folder: ServerFolder) -> None:
    """Raise BrokerUnavailable if the server is suspended, as a call would wait out its timeout."""
    import psutil

    with suppress(psutil.Error):
        if (server := _own_process(folder)) and server.status() == psutil.STATUS_STOPPED:
            raise BrokerUnavailable(
                f"the embedded server of {folder.home} is suspended; resume it with "
                f"`kill -CONT {server.pid}`, or end it with `torc server stop`"
            )


def launch(folder: ServerFolder, program: str) -> None:
    """Start the server, and return once it takes connections. It may still be loading its data."""
    _write_config(folder)
    # A server whose folder was deleted under it may still answer there.
    folder.socket.unlink(missing_ok=True)
    if folder.log.exists() and folder.log.stat().st_size > _LONGEST_LOG:
        folder.log.replace(folder.log.with_suffix(".log.old"))
    reading, writing = os.pipe()
    with (
        open(reading, "rb") as ending,
        open(writing, "wb"),
        locked(folder.life_lock, _START_SECONDS) as life,
    ):
        watched = (folder.claim(this_host()), folder.life_lock, folder.users_lock, folder.wanted)
        guard = [sys.executable, "-I", "-S", str(Path(__file__).with_name("guard.py"))]
        _daemonize(folder, [*guard, *(path.name for path in watched)], stdin=ending)
        _daemonize(folder, [program, folder.config.name], inherited=[life.fileno(), writing])
    if not wait_for(lambda: not is_alive(folder) or is_reachable(folder), _START_SECONDS):
        raise BrokerUnavailable(f"the embedded server does not answer; see {folder.log}")
    if not is_alive(folder):
        raise _failed_start(folder)


def wait_until_loaded(
    folder: ServerFolder, launched: str | None, seconds: float = math.inf
) -> None:
    """Wait until the server has read its data, and note the `launched` program as able to."""
    if not launched:
        require_awake(folder)
    try:
        with control(folder) as connection:
            loaded = wait_for(lambda: read_info(connection)["loading"] == "0", seconds)
    except BrokerUnavailable:
        if not keeps_running(folder):
            raise _failed_start(folder) from None
        raise BrokerUnavailable(
            f"the embedded server of {folder.home} runs, but does not answer at {folder.socket}; "
            "end it with `torc server stop`, and try again"
        ) from None
    if launched and loaded:
        write_private(folder.program, os.fsencode(launched))


def terminate(folder: ServerFolder) -> None:
    """Have the server write its data and exit."""
    if not (_send_signal(folder) or _send_shutdown(folder)) and keeps_running(folder):
        raise BrokerError(f"the embedded server of {folder.home} is not a process of this system")
    if not wait_for(lambda: not is_alive(folder), _STOP_SECONDS):
        raise BrokerError(f"the embedded server has not stopped; see {folder.log}")


@contextmanager
def control(folder: ServerFolder) -> Iterator[AbstractConnection]:
    """Open a connection for INFO and CONFIG, which work while the data loads."""
    access = local_access(folder)
    address, _ = parse_url(access.url)
    try:
        connection = Dialer(address, access).open(None, "", access.password, db=0)
        try:
            yield connection
        finally:
            close(connection)
    except exceptions.RedisError as error:
        raise connection_error(error, address, has_password=True) from None


def _daemonize(
    folder: ServerFolder,
    command: list[str],
    stdin: IO[bytes] | int = subprocess.DEVNULL,
    inherited: Sequence[int] = (),
) -> None:
    """Run a program that puts itself in the background."""
    # Without a job's variables, it is not taken for a process of that job.
    environment = {name: value for name, value in os.environ.items() if name[:5] != "TORC_"}
    with folder.log.open("ab") as log:
        subprocess.run(
            command,
            cwd=folder.path,
            env=environment | {"LC_ALL": "C"},
            stdin=stdin,
            stdout=log,
            stderr=log,
            pass_fds=inherited,
            start_new_session=True,
            umask=0o077,
        )


def _own_process(folder: ServerFolder) -> "psutil.Process | None":
    import psutil

    with suppress(psutil.Error, OSError, ValueError):
        server = psutil.Process(int(read_if_present(folder.claim(this_host()))))
        # In a container that shares the folder, the same id means another process.
        if os.path.samefile(server.cwd(), folder.path):
            return server
    return None


def _send_signal(folder: ServerFolder) -> bool:
    """Stop the server with a signal, which works even if it is suspended or lost its socket."""
    import psutil

    with suppress(psutil.Error):
        if server := _own_process(folder):
            server.terminate()
            server.resume()
            return True
    return False


def _send_shutdown(folder: ServerFolder) -> bool:
    """Stop the server with a command, which works in a container or on a renamed host."""
    if not is_reachable(folder):
        return False
    with suppress(BrokerUnavailable), control(folder) as connection:
        call(connection, "SHUTDOWN")
    return True


def _failed_start(folder: ServerFolder) -> BrokerError:
    lines = folder.log.read_text(errors="replace").strip().splitlines() or ["no output"]
    reason = lines[-1].rpartition(" # ")[2]
    return BrokerError(f"the embedded server did not start: {reason} (see {folder.log})")


def _write_config(folder: ServerFolder) -> None:
    if not read_if_present(folder.password):
        write_private(folder.password, secrets.token_hex(32).encode())
    config = _CONFIG.format(
        pid_file=_quoted(Path(folder.claim(this_host()).name)),
        log=folder.log.name,
        socket=_quoted(folder.socket),
        password_hash=hashlib.sha256(read_if_present(folder.password).encode()).hexdigest(),
    )
    write_private(folder.config, config.encode())


def _quoted(path: Path) -> str:
    plain = set(range(32, 127)) - set(b'"\\')
    text = "".join(chr(byte) if byte in plain else f"\\x{byte:02x}" for byte in os.fsencode(path))
    return f'"{text}"'
