"""Connects clients to the embedded server: on this host, on another, or by starting it."""

import logging
import os
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote, unquote

from redis.connection import AbstractConnection

from torc.model.errors import BrokerError, BrokerGone, BrokerUnavailable
from torc.server.folder import ServerFolder, local_access
from torc.store.connection.access import read_access
from torc.store.connection.endpoints import UrlEndpoint

_SCHEME = "embedded://"

log = logging.getLogger(__name__)


def home_in(url: str) -> Path | None:
    """The home that an `embedded://` URL names."""
    if not url.startswith(_SCHEME):
        return None
    return Path(os.path.abspath(unquote(url.removeprefix(_SCHEME), errors="surrogateescape")))


def require_posix() -> None:
    """Raise BrokerError on Windows, which has no embedded server."""
    if sys.platform == "win32":
        raise BrokerError(
            "torc has no embedded server on Windows: run `torc server start --listen HOST:PORT` "
            "on another machine and pass its access file with --access-file, or give --url"
        )


class EmbeddedEndpoint:
    """Reaches the embedded server of a home.

    Only a new command starts a server that is stopped. Any client restarts one that died.
    """

    allow_eviction = False

    def __init__(
        self, home: Path, program: str, *, may_start: bool, variables: Mapping[str, str]
    ) -> None:
        require_posix()
        self.display = _SCHEME + quote(os.fsencode(home))
        self._folder = ServerFolder(home)
        self._program = program
        self._may_start = may_start
        self._variables = dict(variables)

    def connect(self, key: str) -> AbstractConnection:
        """Open a connection, starting or restarting the server if this client may."""
        try:
            connection = self._connect_here(key)
        except BrokerUnavailable:
            connection = self._recover(key)
        self._may_start = False
        return connection

    def environment(self) -> dict[str, str]:
        """The variables with which another process reaches this server."""
        variables = {"TORC_API_URL": self.display, "TORC_HOME": str(self._folder.home)}
        if self._folder.access_file.exists():
            variables["TORC_ACCESS_FILE"] = str(self._folder.access_file)
        return self._variables | variables

    def _connect_here(self, key: str) -> AbstractConnection:
        access = local_access(self._folder)
        if not access.password:
            raise BrokerUnavailable(f"the embedded server of {self._folder.home} is not running")
        return UrlEndpoint(access).connect(key)

    def _connect_to_listener(self, key: str) -> AbstractConnection:
        return UrlEndpoint(read_access(self._folder.access_file)).connect(key)

    def _recover(self, key: str) -> AbstractConnection:
        folder = self._folder
        if not folder.other_host():
            # A batch job on the server's own host may have a private /tmp, without the socket.
            if folder.access_file.exists() and not folder.socket.exists():
                with suppress(BrokerUnavailable):
                    return self._connect_to_listener(key)
            self._start()
        if host := folder.other_host():
            return self._connect_across(host, key)
        return self._connect_here(key)

    def _start(self) -> None:
        from torc.server.embedded import EmbeddedServer

        server = EmbeddedServer(self._folder.home, self._program)
        if self._may_start:
            is_standalone = self._folder.users_lock.exists()
            if server.start_if_free() and not is_standalone and os.isatty(2):
                log.info("Started the embedded server, which runs until `torc server stop`")
        elif self._folder.is_deleted():
            raise BrokerGone(
                f"the data of the embedded server is gone: there is no {self._folder.path}"
            )
        elif not self._folder.is_wanted_here():
            raise BrokerUnavailable(
                f"the embedded server of {self._folder.home} is stopped; start it with "
                "`torc server start`"
            )
        else:
            try:
                server.revive()
            except BrokerError as error:
                # A client that holds running jobs outwaits a full disk or a missing program.
                raise BrokerUnavailable(str(error)) from None

    def _connect_across(self, host: str, key: str) -> AbstractConnection:
        folder = self._folder
        advice = f"If it is gone from {host} for good, run `torc server start --take-over` here"
        if not folder.access_file.exists():
            kind = BrokerError if self._may_start else BrokerUnavailable
            raise kind(
                f"the embedded server of {folder.home} runs on {host} and does not listen to other "
                f"hosts: run `torc server start --listen {host}` or `torc server stop` there. "
                + advice
            )
        try:
            return self._connect_to_listener(key)
        except BrokerUnavailable as error:
            raise BrokerUnavailable(
                f"{error}. Any torc command on {host} starts it again. {advice}"
            ) from None
