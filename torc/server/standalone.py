"""Runs a server that lives only as long as the commands that use it."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from torc.model.errors import InvalidInput
from torc.server import embedded_server
from torc.server.folder import make_private
from torc.settings import Settings

_LOCK_SECONDS = 300


@contextmanager
def standalone_server(settings: Settings, folder: str | Path) -> Iterator[Settings]:
    """Yield settings for a server whose data is in `folder`. The last command to leave stops it."""
    home = Path(folder).absolute()
    private = msgspec.structs.replace(settings, url="", access_file=None, home=home)
    server = embedded_server(private)
    if home.is_file():
        raise InvalidInput(f"{home} is a file, but a standalone server keeps its data in a folder")

    from torc.server.locks import locked, try_lock  # Windows has been refused by now.

    make_private(server.folder.path)
    try:
        with locked(server.folder.users_lock, _LOCK_SECONDS, shared=True):
            yield private
    finally:
        # If the folder was deleted, the server's guard ends it.
        with suppress(FileNotFoundError), server.folder.users_lock.open("r+b") as users:
            if try_lock(users) and not server.elsewhere():
                server.stop()
