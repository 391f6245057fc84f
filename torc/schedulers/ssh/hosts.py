"""Reads the addresses of hosts, from flags and from files."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from torc.model.errors import InvalidInput
from torc.parsing.files import read_text

# Nothing may start with a hyphen, which ssh would take for an option.
_ADDRESS = re.compile(
    r"(?:(?P<user>\w[\w.@\\-]*)@)?"
    r"(?:(?:\[(?P<bracketed>[\w:][\w:.%]*)\]|(?P<name>\w[\w.+-]*))(?::(?P<port>[0-9]{1,5}))?"
    r"|(?P<ipv6>[0-9a-fA-F]*:[0-9a-fA-F]*:[\w:.%]*))"
)
_LONGEST_ADDRESS = 255


class Host(NamedTuple):
    """A machine, or an alias in the user's SSH configuration."""

    address: str
    """As the user wrote it."""
    name: str
    user: str = ""
    port: int = 0

    @property
    def ssh_arguments(self) -> list[str]:
        """The arguments that lead `ssh` to it."""
        user = ["-l", self.user] if self.user else []
        port = ["-p", str(self.port)] if self.port else []
        return [*user, *port, "--", self.name]

    @property
    def folder_name(self) -> str:
        """The host's address, as the name of a folder."""
        return re.sub(r"[^\w.@+-]", "_", self.address)


def parse_host(address: str) -> Host:
    """Read `[USER@]HOST[:PORT]`."""
    found = _ADDRESS.fullmatch(address) if len(address) <= _LONGEST_ADDRESS else None
    if not found or not 0 < int(found["port"] or 22) < 2**16:
        raise InvalidInput(
            f"{address[:80]!r} is not a host; write [USER@]HOST[:PORT], "
            "with an IPv6 address in brackets"
        )
    name = found["name"] or found["bracketed"] or found["ipv6"]
    return Host(address, name, found["user"] or "", int(found["port"] or 0))


def parse_hosts(texts: Iterable[str]) -> list[Host]:
    """Read addresses, which may be separated by commas. A second runner would overload a host."""
    hosts: dict[tuple[str, str, int], Host] = {}
    for address in filter(None, (part.strip() for text in texts for part in text.split(","))):
        host = parse_host(address)
        if hosts.setdefault((host.name.lower(), host.user, host.port), host) is not host:
            raise InvalidInput(f"the host {address} is listed twice")
    return list(hosts.values())


def read_hosts(path: Path) -> list[Host]:
    """Read a file with an address on each line, in which `#` starts a comment."""
    lines = [line.partition("#")[0] for line in read_text(path).splitlines()]
    try:
        hosts = parse_hosts(lines)
    except InvalidInput as error:
        raise InvalidInput(f"{path}: {error}") from None
    if not hosts:
        raise InvalidInput(f"{path} lists no host")
    return hosts
