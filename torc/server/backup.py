"""Copies a broker's data to one RDB file, and starts the embedded server on such a file."""

import shutil
import tempfile
from contextlib import closing
from pathlib import Path

from torc.model.errors import Conflict, InvalidInput
from torc.server import embedded_home, open_store, process
from torc.server.embedded import EmbeddedServer
from torc.server.folder import ServerFolder
from torc.settings import Settings
from torc.util.replacing import replacement

_SIGNATURES = (b"REDIS", b"VALKEY")
# A server with an append-only file ignores dump.rdb, so the snapshot must become that file's base.
_BASE = "appendonly.aof.1.base.rdb"
_MANIFEST = "appendonly.aof.manifest"


def back_up(settings: Settings, target: Path) -> None:
    """Write a snapshot of the broker that the settings name, while it goes on working."""
    home = embedded_home(settings)
    if home and not ServerFolder(home).data.is_dir():
        raise Conflict(f"{home} holds no data to back up")
    if target.is_dir() or not target.parent.is_dir():
        raise InvalidInput(f"{target} must name a file in a folder that exists")
    store = open_store(settings)
    with closing(store), replacement(target) as copy:
        copy.writelines(store.snapshot())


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
