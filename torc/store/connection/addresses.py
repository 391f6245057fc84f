"""Parses and formats broker URLs. No message here repeats one, because it may hold a password.

redis-py's parser knows neither lists of hosts nor Sentinel, and accepts misspelled options.
"""

import os
import re
from urllib.parse import parse_qsl, quote, unquote, urlencode

import msgspec

from torc.model.errors import BrokerError, suggestion

Node = tuple[str, int]

SCHEMES = (
    "redis",
    "rediss",
    "unix",
    "redis+sentinel",
    "rediss+sentinel",
    "redis+cluster",
    "rediss+cluster",
)
_REDIS_PORT = 6379
_SENTINEL_PORT = 26379
_FILE_OPTIONS = ("ssl_ca_certs", "ssl_certfile", "ssl_keyfile")


class Options(msgspec.Struct, frozen=True, omit_defaults=True):
    """What may follow the `?` of a URL, apart from credentials."""

    db: int = 0
    socket_timeout: float = 10.0
    allow_eviction: bool = False
    ssl_ca_certs: str = ""
    ssl_certfile: str = ""
    ssl_keyfile: str = ""

    def __post_init__(self) -> None:
        if not 0 < self.socket_timeout <= 3600:
            raise ValueError("socket_timeout must be above 0 and at most 3600 seconds")


class Address(msgspec.Struct, frozen=True):
    """A URL without its passwords."""

    scheme: str
    nodes: tuple[Node, ...] = ()
    path: str = ""
    """The socket's path, or the name under which Sentinel knows the primary."""
    username: str = ""
    options: Options = Options()

    @property
    def tls(self) -> bool:
        """Whether connections use TLS."""
        return self.scheme.startswith("rediss")

    @property
    def sentinel(self) -> bool:
        """Whether the nodes are Sentinels, which name the present primary."""
        return self.scheme.endswith("+sentinel")

    def __str__(self) -> str:
        user = f"{quote(self.username, safe='')}@" if self.username else ""
        nodes = ",".join(map(format_node, self.nodes))
        path = quote(f"/{self.path}" if self.sentinel else self.path)
        query = urlencode(msgspec.to_builtins(self.options), safe="/")
        return f"{self.scheme}://{user}{nodes}{path}{'?' if query else ''}{query}"


def parse_url(url: str) -> tuple[Address, dict[str, str]]:
    """Split a URL into its address and the `password` and `sentinel_password` that it holds."""
    scheme, rest = _split_scheme(url.strip())
    # Split from the outside in, so that a password with a bare @, / or # still stays in one piece.
    rest, *query = re.split(r"\?(?=\w+=)", rest, maxsplit=1)
    credentials, _, place = ("", "", rest) if rest.startswith("/") else rest.rpartition("@")
    username, _, password = map(unquote, credentials.partition(":"))
    options = dict(parse_qsl("".join(query)))
    username = options.pop("username", username)
    passwords = {
        "password": options.pop("password", password),
        "sentinel_password": options.pop("sentinel_password", ""),
    }
    nodes: tuple[Node, ...] = ()
    if scheme == "unix":
        path = os.path.abspath(unquote(place))
    else:
        nodes, path, db = _parse_place(place, sentinel=scheme.endswith("+sentinel"))
        options = {"db": db or "0"} | options
    address = Address(scheme, nodes, path, username, _parse_options(options))
    return address, {name: value for name, value in passwords.items() if value}


def parse_node(text: str, default_port: int) -> Node:
    """Read `host`, `host:port` or `[ipv6]:port`. Raises ValueError."""
    match = re.fullmatch(r"(?:\[([\w:.%]+)\]|([\w.-]+))(?::([0-9]{1,5}))?", text)
    if not match or int(match[3] or 0) > 65535:
        raise ValueError("expected HOST:PORT, with an IPv6 address in brackets")
    return match[1] or match[2], int(match[3] or default_port)


def format_node(node: Node) -> str:
    """Write a node as `parse_node` reads it."""
    host, port = node
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def _split_scheme(url: str) -> tuple[str, str]:
    scheme, separator, rest = url.partition("://")
    scheme = scheme.lower()
    if scheme in ("http", "https"):
        raise BrokerError(
            f"the broker URL starts with {scheme}://, but commands do not speak HTTP: give a "
            "redis:// URL, or none for the embedded server. It comes from --url, TORC_API_URL or "
            "a settings file, as `torc config show` tells"
        )
    if not separator or scheme not in SCHEMES:
        schemes = ", ".join(f"{known}://" for known in SCHEMES)
        raise BrokerError(f"the broker URL must start with one of {schemes}")
    return scheme, rest


def _parse_place(place: str, sentinel: bool) -> tuple[tuple[Node, ...], str, str]:
    """The nodes, Sentinel's name for the primary, and the database number."""
    hosts, _, db = place.partition("/")
    name = ""
    if sentinel:
        name, _, db = db.partition("/")
        if not name:
            raise BrokerError(
                "a Sentinel URL ends with the primary's name: redis+sentinel://HOST,HOST/NAME"
            )
    port = _SENTINEL_PORT if sentinel else _REDIS_PORT
    try:
        return tuple(parse_node(host, port) for host in hosts.split(",")), unquote(name), db
    except ValueError as error:
        raise BrokerError(f"the broker URL has a bad host or port: {error}") from None


def _parse_options(options: dict[str, str]) -> Options:
    known = Options.__struct_fields__
    for name, value in options.items():
        if name not in known:
            raise BrokerError(
                f"the broker URL has an unknown option {name!r}{suggestion(name, known)}"
            )
        if name in _FILE_OPTIONS:
            options[name] = os.path.abspath(value)  # Jobs get the URL in other folders.
    try:
        return msgspec.convert(options, Options, strict=False)
    except msgspec.ValidationError as error:
        raise BrokerError(f"the broker URL has a bad option: {error}") from None
