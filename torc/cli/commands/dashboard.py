"""Defines the command `torc dashboard`."""

from contextlib import suppress

from torc.cli import context
from torc.cli.render.output import show_record, warn
from torc.cli.serving import Host, Port, read_token

_TOKEN = "TORC_DASHBOARD_TOKEN"


def command(host: Host = "127.0.0.1", port: Port = 8090) -> None:
    """Serve the web dashboard, and /metrics for Prometheus.

    The link that it prints carries a new token, unless TORC_DASHBOARD_TOKEN gives one.

    Examples:
        torc dashboard
        torc dashboard --port 0
    """
    import secrets

    from torc.http.dashboard.app import make_app
    from torc.http.serving import address_of, is_loopback, listen, make_server

    given, metrics_token = read_token(_TOKEN), read_token("TORC_METRICS_TOKEN")
    token = given or secrets.token_urlsafe(24)
    context.set_flag("force", True)  # A request cannot answer a question on this terminal.
    server = make_server(make_app(context.client(), token, metrics_token))
    with listen(host, port) as listener:
        if not is_loopback(listener):
            warn("this is plain HTTP on the network; use an SSH tunnel or a TLS proxy in front")
        # A given token is never printed: the output of a service ends up in logs.
        url = address_of(listener) + ("" if given else f"#token={token}")
        hint = f" (sign in with {_TOKEN})" if given else ""
        show_record({"url": url}, f"Dashboard: {url}{hint}")
        with suppress(KeyboardInterrupt):
            server.run([listener])
