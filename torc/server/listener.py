"""Opens the embedded server to other hosts, always with TLS and a password."""

import ipaddress
import logging
import random
import socket
from pathlib import Path

import msgspec
from redis import exceptions

from torc.model.errors import BrokerError, BrokerUnavailable, InvalidInput, TorcError
from torc.server.folder import ServerFolder, read_if_present, this_host
from torc.server.process import control
from torc.store.connection.access import Access, read_access
from torc.store.connection.addresses import format_node, parse_node, parse_url
from torc.store.connection.endpoints import UrlEndpoint
from torc.store.connection.sockets import call, close
from torc.util.replacing import write_private

# Clients trust only this server's own authority, so the name need not follow the address.
_SERVER_NAME = "embedded.torc.invalid"
# Below the range of outgoing connections, so that the port is still free after a restart.
_PORTS = range(20000, 32768)
_PORT_TRIES = 20

log = logging.getLogger(__name__)


class Listening(msgspec.Struct, frozen=True):
    """The URL of an open listener, and the access file that describes it."""

    url: str
    access_file: Path

    @property
    def is_loopback(self) -> bool:
        """Whether its address is one that other hosts cannot reach."""
        host, _ = parse_url(self.url)[0].nodes[0]
        return ipaddress.ip_address(_resolve(host)).is_loopback


class _Record(msgspec.Struct, frozen=True):
    """What was asked for, so that a restarted server listens in the same place."""

    machine: str
    host: str
    port: int
    any_port: bool


def parse_address(address: str) -> tuple[str, int]:
    """The host and port of `[HOST][:PORT]`. Empty and 0 leave the choice to torc."""
    try:
        if not address or address.startswith(":"):
            return "", parse_node(f"any{address}", 0)[1]
        if address.isdigit():
            raise ValueError(f"write a port alone as :{address}")
        return parse_node(address, 0)
    except ValueError as error:
        raise InvalidInput(f"cannot listen at {address!r}: {error}") from None


def turn_on(folder: ServerFolder, host: str, port: int) -> Listening:
    """Open the listener, or move it, and write its access file. Port 0 is any free one."""
    last = _read_record(folder)
    return _open(folder, _Record(this_host(), host, port or (last.port if last else 0), not port))


def resume(folder: ServerFolder) -> None:
    """Listen where the last server did. Failing to is no reason to leave local clients out."""
    last = _read_record(folder)
    if last is None:
        return
    try:
        if last.machine != this_host():
            folder.listener.unlink()
            raise BrokerError(f"it was opened on {last.machine}")
        _open(folder, last)
    except TorcError as error:
        folder.access_file.unlink(missing_ok=True)
        log.warning("The embedded server no longer listens to other hosts: %s", error)
        return
    if _read_record(folder) != last:
        log.warning("Port %d is taken; copy %s to other hosts again", last.port, folder.access_file)


def turn_off(folder: ServerFolder) -> None:
    """Close the listener, and remove its access file."""
    folder.listener.unlink(missing_ok=True)
    folder.access_file.unlink(missing_ok=True)
    with control(folder) as connection:
        if _live_port(folder):
            call(connection, "CONFIG", "SET", "tls-port", 0)


def is_on(folder: ServerFolder) -> bool:
    """Whether the running server has a listener, and its access file exists."""
    return folder.access_file.exists() and bool(_live_port(folder))


def described_in(folder: ServerFolder) -> Listening:
    """Read the listener's address from the access file."""
    return Listening(read_access(folder.access_file).url, folder.access_file)


def answers(folder: ServerFolder) -> bool:
    """Whether the server that the access file describes can be reached from here."""
    if not folder.access_file.exists():
        return False
    try:
        close(UrlEndpoint(read_access(folder.access_file)).connect("torc"))
    except BrokerUnavailable:
        return False
    return True


def _open(folder: ServerFolder, wish: _Record) -> Listening:
    ip = _resolve(wish.host or this_host())
    _make_certificates(folder)
    port = _bind(folder, ip, wish)
    reachable = wish.host or ip
    if ipaddress.ip_address(ip).is_unspecified:
        reachable = socket.getfqdn()
    access = Access(
        f"rediss://{format_node((reachable, port))}",
        read_if_present(folder.password),
        ca_certificate=folder.authority.read_text(),
        server_name=_SERVER_NAME,
    )
    write_private(folder.listener, msgspec.json.encode(msgspec.structs.replace(wish, port=port)))
    write_private(folder.access_file, access.encode())
    return Listening(access.url, folder.access_file)


def _bind(folder: ServerFolder, ip: str, wish: _Record) -> int:
    live_port = _live_port(folder)
    ports = [wish.port] if wish.port else []
    if wish.any_port:
        ports += random.sample(_PORTS, _PORT_TRIES)
    with control(folder) as connection:
        for port in ports:
            # The server says only that it failed; binding here tells why.
            problem = None if port == live_port else _cannot_bind(ip, port)
            if problem is None:
                certificate = ("tls-cert-file", folder.identity.name)
                key = ("tls-key-file", folder.identity.name)
                place = ("tls-auth-clients", "no", "tls-port", port, "bind", ip)
                try:
                    call(connection, "CONFIG", "SET", *certificate, *key, *place)
                except exceptions.ResponseError as error:
                    problem = f"{error}; see {folder.log}"
                else:
                    return port
    where = ip if wish.any_port else format_node((ip, wish.port))
    raise BrokerError(f"cannot listen at {where}: {problem}")


def _live_port(folder: ServerFolder) -> int | None:
    """The port of the running server's listener, 0 if it is off, None if it cannot have one."""
    with control(folder) as connection:
        reply = call(connection, "CONFIG", "GET", "tls-port")
    return int(reply[1]) if reply else None


def _cannot_bind(ip: str, port: int) -> str | None:
    try:
        with socket.socket(socket.AF_INET6 if ":" in ip else socket.AF_INET) as probe:
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            probe.bind((ip, port))
    except OSError as error:
        return error.strerror
    return None


def _resolve(host: str) -> str:
    """An address of a host: one that others can reach if there is one, and IPv4 before IPv6."""
    try:
        found = [str(entry[4][0]) for entry in socket.getaddrinfo(host, None)]
    except (OSError, UnicodeError):
        raise BrokerError(
            f"cannot find the address of {host}; name one with `torc server start --listen HOST`"
        ) from None

    def drawbacks(text: str) -> tuple[bool, bool, int]:
        ip = ipaddress.ip_address(text)
        return ip.is_link_local, ip.is_loopback, ip.version

    return min(found, key=drawbacks)


def _make_certificates(folder: ServerFolder) -> None:
    """Make the listener's certificate and its authority, whose key is then thrown away."""
    if _live_port(folder) is None:
        raise BrokerError(
            "the embedded server was built without TLS, which the listener needs; name another "
            "Redis or Valkey in the server_program setting, and restart the server"
        )
    if folder.authority.exists() and folder.identity.exists():
        return
    import trustme

    authority = trustme.CA(organization_name="torc")
    identity = authority.issue_cert(_SERVER_NAME, organization_name="torc")
    folder.authority.unlink(missing_ok=True)
    write_private(folder.identity, identity.private_key_and_cert_chain_pem.bytes())
    write_private(folder.authority, authority.cert_pem.bytes())


def _read_record(folder: ServerFolder) -> _Record | None:
    try:
        return msgspec.json.decode(read_if_present(folder.listener), type=_Record)
    except msgspec.DecodeError:
        return None
