"""`torc dashboard`."""

import os
import re
from contextlib import suppress
from typing import Annotated

import typer

from torc.cli import context
from torc.cli.render.output import show_record, warn
from torc.model.errors import InvalidInput

_TOKEN = "TORC_DASHBOARD_TOKEN"


def command(
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="The address to listen on.")
    ] = "127.0.0.1",
    port: Annotated[
        int, typer.Option(min=0, max=65535, metavar="N", help="0 takes any free one.")
    ] = 8090,
) -> None:
    """Serve the web dashboard, and /metrics for Prometheus.

    The link that it prints carries a new token, unless TORC_DASHBOARD_TOKEN gives one.

    Examples:
        torc dashboard
        torc dashboard --port 0
    """
    import ipaddress
    import secrets

    from torc.http.dashboard.app import make_app
    from torc.http.dashboard.serving import address_of, listen, make_server

    given, metrics_token = _read_token(_TOKEN), _read_token("TORC_METRICS_TOKEN")
    token = given or secrets.token_urlsafe(24)
    server = make_server(make_app(context.client(), token, metrics_token))
    with listen(host, port) as listener:
        if not ipaddress.ip_address(listener.getsockname()[0]).is_loopback:
            warn("this is plain HTTP on the network; use an SSH tunnel or a TLS proxy in front")
        # A given token is never printed: the output of a service ends up in logs.
        url = address_of(listener) + ("" if given else f"#token={token}")
        hint = f" (sign in with {_TOKEN})" if given else ""
        show_record({"url": url}, f"Dashboard: {url}{hint}")
        with suppress(KeyboardInterrupt):
            server.run([listener])


def _read_token(variable: str) -> str | None:
    token = os.environ.get(variable, "").strip()
    if token and not re.fullmatch("[!-~]{8,}", token):
        raise InvalidInput(f"{variable} must be at least 8 ASCII characters, without spaces")
    return token or None
