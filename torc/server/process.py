"""The server process: its configuration, launch, control connection and end."""

import hashlib
import os
import secrets
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from redis import exceptions
from redis.connection import AbstractConnection

from torc.model.errors import BrokerError, BrokerUnavailable
from torc.server.endpoint import local_access
from torc.server.folder import ServerFolder, read_text, this_host
from torc.server.locks import is_held, locked, wait_for
from torc.store.access import write_private
from torc.store.addresses import parse_url
from torc.store.sockets import Dialer, call, close, explain

_START_SECONDS = 60
_STOP_SECONDS = 120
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

# The append-only file is the only copy on disk. A killed server loses nothing that it
# acknowledged, and a host that loses power loses about a second.
appendonly yes
appendfsync everysec
save ""
auto-aof-rewrite-min-size 128mb

# Histograms are updated for each command inside a script, and nothing reads them.
latency-tracking no
lazyfree-lazy-user-del yes
"""


def is_alive(folder: ServerFolder) -> bool:
    return is_held(folder.life_lock)


def process_id(folder: ServerFolder) -> int | None:
    text = read_text(folder.claim(this_host()))
    return int(text) if text.isdigit() else None


def launch(folder: ServerFolder, program: str) -> None:
    """Start the server, and return once it answers. It may still be loading its data."""
    _write_config(folder)
    if folder.log.exists() and folder.log.stat().st_size > _LONGEST_LOG:
        folder.log.replace(folder.log.with_suffix(".log.old"))
    # Without a job's variables, the server is not taken for a process of that job.
    environment = {name: value for name, value in os.environ.items() if name[:5] != "TORC_"}
    with locked(folder.life_lock, _START_SECONDS) as life, folder.log.open("ab") as log:
        subprocess.run(
            [program, folder.config.name],
            cwd=folder.path,
            env=environment | {"LC_ALL": "C"},
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            pass_fds=[life.fileno()],
            start_new_session=True,
            umask=0o077,
        )
    if not wait_for(lambda: _answers(folder) or not is_alive(folder), _START_SECONDS):
        raise BrokerUnavailable(f"the embedded server does not answer; see {folder.log}")
    _require_alive(folder)


def wait_until_loaded(folder: ServerFolder) -> None:
    """Wait however long the data takes to load; a server that cannot read it exits."""

    def settled() -> bool:
        with suppress(BrokerUnavailable), control(folder) as connection:
            return b"\nloading:0" in call(connection, "INFO", "persistence")
        return True

    wait_for(settled, float("inf"))
    if not wait_for(lambda: _answers(folder) or not is_alive(folder), 1):
        return
    _require_alive(folder)


def terminate(folder: ServerFolder) -> None:
    """Have the server write its data and exit."""
    import psutil

    with suppress(psutil.Error, OSError):
        # In a container that shares the folder, the same id means another process.
        process = psutil.Process(process_id(folder) or os.getpid())
        if process.pid != os.getpid() and os.path.samefile(process.cwd(), folder.path):
            process.terminate()
            process.resume()
            if not wait_for(lambda: not is_alive(folder), _STOP_SECONDS):
                raise BrokerError(f"the embedded server has not stopped; see {folder.log}")
    if not wait_for(lambda: not is_alive(folder), 2):
        raise BrokerError(f"the embedded server of {folder.home} is not a process of this system")


@contextmanager
def control(folder: ServerFolder) -> Iterator[AbstractConnection]:
    """A connection for INFO and CONFIG, which work while the data loads."""
    access = local_access(folder)
    address, _ = parse_url(access.url)
    try:
        connection = Dialer(address, access).open(None, "", access.password, db=0)
        try:
            yield connection
        finally:
            close(connection)
    except exceptions.RedisError as error:
        raise explain(error, address, has_password=True) from None


def _answers(folder: ServerFolder) -> bool:
    with suppress(BrokerUnavailable), control(folder):
        return True
    return False


def _require_alive(folder: ServerFolder) -> None:
    if not is_alive(folder):
        lines = folder.log.read_text(errors="replace").strip().splitlines() or ["no output"]
        reason = lines[-1].rpartition(" # ")[2]
        raise BrokerError(f"the embedded server did not start: {reason} (see {folder.log})")


def _write_config(folder: ServerFolder) -> None:
    if not read_text(folder.password):
        write_private(folder.password, secrets.token_hex(32).encode())
    config = _CONFIG.format(
        pid_file=_quoted(Path(folder.claim(this_host()).name)),
        log=folder.log.name,
        socket=_quoted(folder.socket),
        password_hash=hashlib.sha256(read_text(folder.password).encode()).hexdigest(),
    )
    write_private(folder.config, config.encode())


def _quoted(path: Path) -> str:
    plain = set(range(32, 127)) - set(b'"\\')
    text = "".join(chr(byte) if byte in plain else f"\\x{byte:02x}" for byte in os.fsencode(path))
    return f'"{text}"'
