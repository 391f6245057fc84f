"""Defines the command `torc serve`."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from torc.cli import context
from torc.cli.render.output import note, show_record
from torc.cli.serving import Host, Port, read_token
from torc.model.errors import BrokerError, InvalidInput


def command(
    host: Host = "127.0.0.1",
    port: Port = 8080,
    tls_cert: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A PEM certificate chain, to speak HTTPS.")
    ] = None,
    tls_key: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Its private key, if that is a file apart.")
    ] = None,
    behind_proxy: Annotated[
        bool, typer.Option("--behind-proxy", help="A proxy provides TLS, so speak plain HTTP.")
    ] = False,
    public_url: Annotated[
        str | None,
        typer.Option(metavar="URL", help="The https:// URL by which jobs reach this server."),
    ] = None,
) -> None:
    """Serve the original Torc's HTTP API, the dashboard and /metrics, to `torc users`.

    Any address but loopback needs --tls-cert or --behind-proxy. A workflow that is created here
    runs in the current folder, unless it names another.

    Examples:
        torc serve
        torc serve --host 0.0.0.0 --tls-cert chain.pem --tls-key key.pem
    """
    from torc.http import serving
    from torc.http.app import make_app
    from torc.model.http_servers import API_PATH
    from torc.services.access.servers import announcing
    from torc.services.access.users import list_users

    if tls_key and not tls_cert:
        raise typer.BadParameter("--tls-key goes with --tls-cert")
    if public_url and not re.fullmatch(r"https://[^\s/?#@]+(/[^\s?#]*)?", public_url):
        raise InvalidInput("--public-url must look like https://HOST[:PORT][/PATH]")
    context.set_flag("force", True)  # The server checks the owner for each request itself.
    app = make_app(context.client(), read_token("TORC_METRICS_TOKEN"))
    server = serving.make_server(app, tls_cert, tls_key)
    with serving.listen(host, port) as listener:
        if not (serving.is_loopback(listener) or tls_cert or behind_proxy):
            raise InvalidInput(
                f"on {host}, tokens would cross the network unencrypted; give --tls-cert, or "
                "--behind-proxy if a proxy in front provides TLS"
            )
        url = serving.address_of(listener, is_secure=bool(tls_cert))
        api_url = url.removesuffix("/") + API_PATH
        for_jobs = serving.address_for_jobs(listener, public_url, is_secure=bool(tls_cert))
        with announcing(context.store(), for_jobs), suppress(KeyboardInterrupt):
            with suppress(BrokerError):
                if not list_users(context.store()):
                    note("Nobody can sign in yet: run `torc users add NAME`.")
            show_record({"url": url, "api_url": api_url}, f"API: {api_url}\nDashboard: {url}")
            server.run([listener])
