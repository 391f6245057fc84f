"""A server that lives only as long as the commands that use it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from torc.model.errors import InvalidInput
from torc.server import embedded_home
from torc.settings import Settings

_LOCK_SECONDS = 300


@contextmanager
def standalone_server(settings: Settings, folder: str | Path) -> Iterator[Settings]:
    """Settings for a server whose data is in `folder`. The last command to leave stops it."""
    home = Path(folder).absolute()
    private = msgspec.structs.replace(settings, url="", access_file=None, home=home)
    embedded_home(private)  # Refuses Windows, where the imports below would fail.
    if home.is_file():
        raise InvalidInput(f"{home} is a file, but a standalone server keeps its data in a folder")

    from torc.server.embedded import EmbeddedServer
    from torc.server.folder import make_private
    from torc.server.locks import locked, try_lock

    server = EmbeddedServer(home, settings.server_program)
    make_private(server.folder.path)
    try:
        with locked(server.folder.users_lock, _LOCK_SECONDS, shared=True):
            yield private
    finally:
        with server.folder.users_lock.open("a+b") as users:
            if try_lock(users) and not server.folder.other_host():
                server.stop()
