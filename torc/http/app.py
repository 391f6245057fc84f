"""Puts the API, the dashboard and the metrics behind one port."""

import re

from starlette.types import ASGIApp, Receive, Scope, Send

from torc.client.client import Client
from torc.http.access import Gate
from torc.http.api.routes import Api
from torc.http.dashboard.app import dashboard_app
from torc.model.http_servers import API_PATH

_IN_API = re.compile(f"(?:/t/([^/]+))?{API_PATH}(/.*)", re.DOTALL)


def make_app(client: Client, metrics_token: str | None = None) -> ASGIApp:
    """Make the application of `torc serve`. `metrics_token` opens only /metrics."""
    gate = Gate(client)
    api, dashboard = Api(gate), dashboard_app(gate, metrics_token)

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        if found := _IN_API.fullmatch(scope["path"]):
            # The token leaves the path here, so that no message or log can repeat it.
            own = {"path_token": found[1], "path": found[2], "raw_path": None}
            await api({**scope, **own}, receive, send)
        else:
            await dashboard(scope, receive, send)

    return app
