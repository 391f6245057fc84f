"""Opens the port, and runs an application on it."""

import ipaddress
import mimetypes
import socket
from pathlib import Path

import uvicorn
from starlette.types import ASGIApp

from torc.model.errors import InvalidInput
from torc.model.http_servers import HttpServer

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",
}
_LOOPBACK_OF = {"0.0.0.0": "127.0.0.1", "::": "::1"}


def listen(host: str, port: int) -> socket.socket:
    """Open the listening socket first, so that the printed link is true and port 0 works."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except (OSError, TypeError) as error:
        cause = str(getattr(error, "strerror", error)).partition(" (while")[0]
        raise InvalidInput(
            f"cannot listen on {host} port {port}: {cause}; choose with --host and --port"
        ) from None
    # Connections inherit this. Without it, a body waits 40 ms for its headers to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def is_loopback(listener: socket.socket) -> bool:
    """Tell whether only this machine can reach a socket."""
    return ipaddress.ip_address(listener.getsockname()[0]).is_loopback


def address_of(listener: socket.socket, *, is_secure: bool = False) -> str:
    """Return the URL at which a browser reaches a socket."""
    host, port = listener.getsockname()[:2]
    return _url(socket.gethostname() if host in _LOOPBACK_OF else host, port, is_secure) + "/"


def address_for_jobs(
    listener: socket.socket, public_url: str | None, *, is_secure: bool
) -> HttpServer:
    """Say where jobs reach a socket. None is told to send its token unencrypted to another host."""
    if public_url:
        return HttpServer(public_url.rstrip("/"))
    if is_secure and not is_loopback(listener):
        return HttpServer(address_of(listener, is_secure=True).rstrip("/"))
    host, port = listener.getsockname()[:2]
    return HttpServer(_url(_LOOPBACK_OF.get(host, host), port, is_secure), socket.gethostname())


def make_server(app: ASGIApp, cert: Path | None = None, key: Path | None = None) -> uvicorn.Server:
    """Make the server, which adds the security headers to every response, and logs no request."""
    # Windows's registry may say otherwise, and a browser runs no module of another type.
    mimetypes.add_type("text/javascript", ".js")
    config = uvicorn.Config(
        app,
        headers=list(_HEADERS.items()),
        server_header=False,
        proxy_headers=False,
        log_level="warning",
        access_log=False,
        ws="none",
        lifespan="off",
        timeout_graceful_shutdown=2,
        ssl_certfile=cert,
        ssl_keyfile=key,
    )
    try:
        config.load()
    except OSError as error:
        files = " and ".join(str(each) for each in (cert, key) if each)
        raise InvalidInput(
            f"cannot read a PEM certificate and its key from {files}: {error.strerror}"
        ) from None
    return uvicorn.Server(config)


def _url(host: str, port: int, is_secure: bool) -> str:
    return f"{'https' if is_secure else 'http'}://{f'[{host}]' if ':' in host else host}:{port}"
