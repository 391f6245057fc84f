"""Copying the embedded server's data to one RDB file, and back."""

import math
import shutil
import tempfile
from pathlib import Path

from redis.connection import AbstractConnection

from torc.model.errors import BrokerError, Conflict, InvalidInput
from torc.server import process
from torc.server.embedded import EmbeddedServer
from torc.server.locks import wait_for
from torc.store.connection.health import read_info
from torc.store.connection.sockets import call
from torc.util.replacing import replacement

_SIGNATURES = (b"REDIS", b"VALKEY")
# A server with an append-only file ignores dump.rdb, so the snapshot must become that file's base.
_BASE = "appendonly.aof.1.base.rdb"
_MANIFEST = "appendonly.aof.manifest"


def back_up(server: EmbeddedServer, target: Path) -> None:
    """Write a snapshot of every namespace while the server goes on working."""
    folder = server.folder
    if not folder.data.is_dir():
        raise Conflict(f"{folder.home} holds no data to back up")
    if target.is_dir() or not target.parent.is_dir():
        raise InvalidInput(f"{target} must name a file in a folder that exists")
    server.start()
    with server.changing(), process.control(folder) as connection:
        _wait_for_writers(connection)
        call(connection, "BGSAVE")
        if _wait_for_writers(connection)["rdb_last_bgsave_status"] != "ok":
            raise BrokerError(f"the embedded server could not write a snapshot; see {folder.log}")
        with folder.snapshot.open("rb") as snapshot, replacement(target) as copy:
            shutil.copyfileobj(snapshot, copy)
        folder.snapshot.unlink()


def restore(server: EmbeddedServer, source: Path) -> Path | None:
    """Start the stopped server on a snapshot. Returns the folder that keeps its earlier data."""
    folder = server.folder
    with source.open("rb") as file:
        if not file.read(6).startswith(_SIGNATURES):
            raise InvalidInput(f"{source} is not a backup: it is no Redis or Valkey RDB file")
    with server.changing():
        server.require_this_host()
        if process.is_alive(folder):
            raise Conflict("the embedded server is running; end it with `torc server stop` first")
        earlier = None
        if folder.data.exists():
            earlier = Path(tempfile.mkdtemp(prefix="replaced-", dir=folder.path))
            folder.data.replace(earlier)
        try:
            folder.data.mkdir(mode=0o700)
            shutil.copyfile(source, folder.data / _BASE)
            (folder.data / _MANIFEST).write_text(f"file {_BASE} seq 1 type b\n")
            process.wait_until_loaded(folder, server.launch_if_free())
        except BaseException:
            server.halt()
            shutil.rmtree(folder.data, ignore_errors=True)
            if earlier:
                earlier.replace(folder.data)
            raise
    return earlier


def _wait_for_writers(connection: AbstractConnection) -> dict[str, str]:
    """The state of persistence, once no child of the server is writing."""
    info: dict[str, str] = {}

    def is_quiet() -> bool:
        info.update(read_info(connection))
        return info["rdb_bgsave_in_progress"] == info["aof_rewrite_in_progress"] == "0"

    wait_for(is_quiet, math.inf)
    return info
