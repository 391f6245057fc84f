"""Names the files of an embedded server. Every command reads some of them, so this stays light."""

import os
import socket
import stat
import sys
from functools import cached_property
from pathlib import Path
from urllib.parse import quote, unquote

from torc.model.errors import BrokerError
from torc.store.connection.access import Access

# The limit is 104 bytes on macOS and 108 on Linux.
_LONGEST_SOCKET_PATH = 100


def this_host() -> str:
    """The name under which this host claims a server's data."""
    return socket.gethostname()


class ServerFolder:
    """The paths of one embedded server's files."""

    def __init__(self, home: Path) -> None:
        self.home = home
        self.path = home / "server"
        self.access_file = home / "access.json"
        """There while the listener is on."""
        self.data = self.path / "appendonlydir"
        self.config = self.path / "server.conf"
        self.log = self.path / "server.log"
        self.password = self.path / "password"
        self.program = self.path / "program"
        """The program that wrote the data. Another may be unable to read it."""
        self.wanted = self.path / "wanted"
        """Names the host whose clients may restart the server. `server stop` removes it."""
        self.listener = self.path / "listener.json"
        self.authority = self.path / "authority.pem"
        self.identity = self.path / "identity.pem"
        self.change_lock = self.path / "change.lock"
        """Held while the server is started, stopped or reconfigured."""
        self.life_lock = self.path / "life.lock"
        """Held by the server itself, so it is free exactly when the server is gone."""
        self.users_lock = self.path / "users.lock"
        """Shared by the commands that use a standalone server."""

    def claim(self, host: str) -> Path:
        """A host's claim on the data. It is the server's pid file, which a clean exit removes.

        Claims, not locks, keep two hosts apart: many shared filesystems lock on one host only.
        """
        return self.path / f"{quote(host, safe='')}.pid"

    def other_host(self) -> str | None:
        """Another host that has a claim on the data."""
        hosts = {unquote(claim.stem) for claim in self.path.glob("*.pid")}
        return min(hosts - {this_host()}, default=None)

    def is_deleted(self) -> bool:
        """Whether the folder is gone, and not just out of reach for now."""
        try:
            self.path.stat()
        except OSError as error:
            return isinstance(error, FileNotFoundError)
        return False

    def is_wanted_here(self) -> bool:
        """Whether this host started the server, and nobody has stopped it."""
        return read_if_present(self.wanted) == this_host()

    @cached_property
    def socket(self) -> Path:
        """The path of the server's Unix socket: in the folder, unless that would be too long."""
        inside = self.path.resolve() / "server.sock"
        if len(os.fsencode(inside)) <= _LONGEST_SOCKET_PATH:
            return inside
        import hashlib

        assert sys.platform != "win32"
        # Not TMPDIR: every client must arrive at the same path.
        folder = Path(f"/tmp/torc-{os.getuid()}")
        make_private(folder)
        return folder / f"{hashlib.sha256(os.fsencode(inside)).hexdigest()[:24]}.sock"


def local_access(folder: ServerFolder) -> Access:
    """The socket and password with which this host reaches the server."""
    return Access(f"unix://{quote(os.fsencode(folder.socket))}", read_if_present(folder.password))


def read_if_present(path: Path) -> str:
    """The content of a small file, or nothing if there is none."""
    try:
        return path.read_text("utf-8", "surrogateescape").strip()
    except (FileNotFoundError, NotADirectoryError):
        return ""
    except OSError as error:
        raise BrokerError(
            f"cannot read {path}: {error.strerror}; TORC_HOME must be a folder of your own"
        ) from None


def make_private(folder: Path) -> None:
    """Create a folder that only this user can enter, or make sure that it is one."""
    assert sys.platform != "win32"
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        status = folder.lstat()
        if status.st_uid != os.getuid():
            raise BrokerError(f"{folder} belongs to another user; set TORC_HOME to your own folder")
        if stat.S_IMODE(status.st_mode) & 0o077:
            folder.chmod(0o700)
    except OSError as error:
        raise BrokerError(
            f"cannot create {folder}: {error.strerror}; set TORC_HOME to a writable folder"
        ) from None
