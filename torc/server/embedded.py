"""Starts and stops the embedded server, so that no two ever open one data folder."""

import logging
import random
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from torc.model.errors import BrokerError, Conflict, TorcError
from torc.server import listener, process
from torc.server.folder import ServerFolder, make_private, read_if_present, this_host
from torc.server.listener import Listening
from torc.server.locks import locked
from torc.server.programs import find_program
from torc.store.connection.access import read_access
from torc.store.connection.health import product, read_info
from torc.util.replacing import write_private

# Long enough for another command to install the server program.
_LOCK_SECONDS = 600
# A running client has leases to look after, and tries again by itself.
_REVIVE_SECONDS = 2
_CLAIM_TRIES = 5

log = logging.getLogger(__name__)


class ServerStatus(msgspec.Struct, frozen=True):
    """What `torc server status` shows."""

    running: bool
    """For a server on another host: whether that host still claims the data."""
    home: str
    host: str | None = None
    pid: int | None = None
    version: str | None = None
    socket: str | None = None
    listener: str | None = None
    access_file: str | None = None
    memory_bytes: int | None = None
    uptime_seconds: int | None = None
    clients: int | None = None


class EmbeddedServer:
    """Controls the embedded server of one home."""

    def __init__(self, home: Path, program: str = "") -> None:
        self.folder = ServerFolder(home)
        self._program = program

    def start(self, *, listen: str | None = None, take_over: bool = False) -> bool:
        """Start the server on this host. Returns False if it was running already.

        `listen` opens the listener at `HOST[:PORT]`, or moves it there.
        """
        place = None if listen is None else listener.parse_address(listen)
        if take_over:
            self._take_over()
        started = self.start_if_free()
        self.require_this_host()
        if place:
            with self.changing():
                listener.turn_on(self.folder, *place)
        return started

    def start_if_free(self) -> bool:
        """Start the server, unless it runs or another host has the data, and let it load."""
        with self.changing():
            program = self.launch_if_free()
        if not self.folder.other_host():
            process.wait_until_loaded(self.folder, program)
        return program is not None

    def revive(self) -> None:
        """Start a server that died, but not one that was stopped."""
        with self.changing(_REVIVE_SECONDS):
            program = self.launch_if_free() if self.folder.is_wanted_here() else None
        if program:
            process.wait_until_loaded(self.folder, program, _REVIVE_SECONDS)

    def stop(self) -> bool:
        """Stop the server, and keep its clients from restarting it. False if it did not run."""
        if not self.folder.path.is_dir():
            return False
        with self.changing():
            self.require_this_host()
            return self.halt()

    def stop_listening(self) -> None:
        """Take no more connections from other hosts."""
        with self.changing():
            listener.turn_off(self.folder)

    def ensure_listener(self, address: str) -> Listening:
        """Return the listener as it is, or else open one at `address`."""
        folder = self.folder
        self.start_if_free()
        if self.elsewhere() and folder.access_file.exists():
            return listener.described_in(folder)
        self.require_this_host()
        with self.changing():
            if listener.is_on(folder):
                return listener.described_in(folder)
            listening = listener.turn_on(folder, *listener.parse_address(address))
        log.info(
            "The embedded server now listens at %s, with TLS and a password, for compute nodes",
            listening.url,
        )
        if listening.is_loopback and not address:
            log.warning(
                "%s resolves to a loopback address, which other hosts cannot reach; "
                "choose one with `torc server start --listen HOST`",
                this_host(),
            )
        return listening

    def status(self) -> ServerStatus:
        """Report whether and where the server runs, without starting it."""
        folder = self.folder
        other = self.elsewhere()
        status = ServerStatus(bool(other) or process.is_alive(folder), str(folder.home), other)
        if status.running and folder.access_file.exists():
            url = read_access(folder.access_file).url
            status = msgspec.structs.replace(
                status, listener=url, access_file=str(folder.access_file)
            )
        if other or not status.running:
            return status
        process.require_awake(folder)
        with process.control(folder) as connection:
            info = read_info(connection)
        return msgspec.structs.replace(
            status,
            host=this_host(),
            pid=int(info["process_id"]),
            version=product(info),
            socket=str(folder.socket),
            memory_bytes=int(info["used_memory"]),
            uptime_seconds=int(info["uptime_in_seconds"]),
            clients=int(info["connected_clients"]) - 1,
        )

    @contextmanager
    def changing(self, seconds: float = _LOCK_SECONDS) -> Iterator[None]:
        """Keep other commands from starting, stopping or reconfiguring the server."""
        make_private(self.folder.path)
        try:
            with locked(self.folder.change_lock, seconds):
                yield
        except OSError as error:
            raise BrokerError(f"the embedded server of {self.folder.home}: {error}") from None

    def elsewhere(self) -> str | None:
        """The other host that has the data. A laptop's name can change under a running server."""
        host = self.folder.other_host()
        return None if host and process.is_reachable(self.folder) else host

    def require_this_host(self) -> None:
        """Raise Conflict if another host has the data."""
        if host := self.elsewhere():
            raise Conflict(
                f"the embedded server of {self.folder.home} belongs to {host}; run the command "
                "there. If it is gone from there for good, use `torc server start --take-over`"
            )

    def halt(self) -> bool:
        """Stop the server, for a caller that is already `changing` it. False if it did not run."""
        folder = self.folder
        folder.wanted.unlink(missing_ok=True)
        was_alive = process.is_alive(folder)
        if was_alive:
            process.terminate(folder)
        folder.claim(this_host()).unlink(missing_ok=True)
        return was_alive

    def launch_if_free(self) -> str | None:
        """Launch the server unless it runs somewhere, and return its program if so.

        The caller must be `changing` the server.
        """
        folder = self.folder
        if folder.other_host() or process.keeps_running(folder):
            return None
        program = find_program(self._program, last_used=read_if_present(folder.program))
        if not self._claim():
            return None
        write_private(folder.wanted, this_host().encode())
        try:
            process.launch(folder, program)
        except (TorcError, OSError):
            if not process.is_alive(folder):
                folder.claim(this_host()).unlink(missing_ok=True)
            raise
        listener.resume(folder)
        return program

    def _claim(self) -> bool:
        """Write our claim, then look for others: of two hosts that race, one sees the other."""
        claim = self.folder.claim(this_host())
        for _ in range(_CLAIM_TRIES):
            claim.write_bytes(b"")
            if not self.folder.other_host():
                return True
            claim.unlink()
            time.sleep(random.uniform(0.02, 0.2))
        return False

    def _take_over(self) -> None:
        folder = self.folder
        with self.changing():
            while host := self.elsewhere():
                if process.is_alive(folder) or listener.answers(folder):
                    raise Conflict(f"the embedded server is still running on {host}; stop it there")
                folder.claim(host).unlink(missing_ok=True)
