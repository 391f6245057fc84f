"""Serves the dashboard over HTTP."""

import mimetypes
import socket

import uvicorn
from starlette.applications import Starlette

from torc.http.dashboard.app import HEADERS
from torc.model.errors import InvalidInput


def listen(host: str, port: int) -> socket.socket:
    """Open the listening socket first, so that the printed link is true and port 0 works."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family)
    except (OSError, TypeError) as error:
        cause = str(getattr(error, "strerror", error)).partition(" (while")[0]
        raise InvalidInput(
            f"cannot listen on {host} port {port}: {cause}; choose with --host and --port"
        ) from None


def address_of(listener: socket.socket) -> str:
    """Return the URL at which a browser reaches a socket."""
    host, port = listener.getsockname()[:2]
    if host in ("0.0.0.0", "::"):
        host = socket.gethostname()
    return f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/"


def make_server(app: Starlette) -> uvicorn.Server:
    """Make the server, which adds the security headers to every response."""
    # Windows's registry may say otherwise, and a browser runs no module of another type.
    mimetypes.add_type("text/javascript", ".js")
    config = uvicorn.Config(
        app,
        headers=list(HEADERS.items()),
        server_header=False,
        log_level="warning",
        ws="none",
        lifespan="off",
        timeout_graceful_shutdown=2,
    )
    return uvicorn.Server(config)
