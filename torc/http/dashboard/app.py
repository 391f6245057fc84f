"""Routes the dashboard's requests, and checks their token.

The token travels in a header that the page's own script adds, and never in a cookie. So a browser
holds nothing that another site could make it send, whatever name it reaches this server by.
"""

import hmac
import inspect
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import msgspec
from prometheus_client import CollectorRegistry
from prometheus_client.exposition import choose_encoder
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from torc.client.client import Client
from torc.http.dashboard import actions, jobs, overview, timeline
from torc.http.dashboard.backend import Backend
from torc.http.dashboard.metrics import Metrics
from torc.model.errors import BrokerError, Conflict, NotFound, TorcError
from torc.services.broker import without_retries

Handler = Callable[[Backend, Any], overview.Document]

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",
}
"""For every response."""

VIEWS: Mapping[str, Handler] = {
    "workflows": overview.workflows,
    "workflow": overview.workflow,
    "routing": overview.routing,
    "runners": overview.runners,
    "jobs": jobs.jobs,
    "graph": jobs.graph,
    "job": jobs.job,
    "log": jobs.log,
    "samples": jobs.samples,
    "timeline": timeline.timeline,
}
ACTIONS: Mapping[str, Handler] = {
    "start": actions.start,
    "cancel": actions.cancel,
    "cancel-jobs": actions.cancel_jobs,
    "rerun": actions.rerun,
    "relabel": actions.relabel,
    "prioritize": actions.prioritize,
    "drain": actions.drain,
}

_LONGEST_BODY = 64 * 1024
_STATUS_CODES = ((NotFound, 404), (BrokerError, 503), (Conflict, 409))


def make_app(client: Client, token: str, metrics_token: str | None = None) -> Starlette:
    """Make the web application. `metrics_token` opens only /metrics."""
    backend, registry = Backend(client), CollectorRegistry()
    registry.register(Metrics(backend))

    async def view(request: Request) -> Response:
        _check_token(request, token)
        handler = _find(VIEWS, request)
        return _json(await run_in_threadpool(look, handler, _parse(handler, request.query_params)))

    async def action(request: Request) -> Response:
        _check_token(request, token)
        handler = _find(ACTIONS, request)
        return _json(await run_in_threadpool(act, handler, _parse(handler, await _body(request))))

    def look(handler: Handler, query: Any) -> overview.Document:
        """Answer a view, and add the `cpu_ms` by which the page paces its refreshes."""
        began = time.thread_time()
        with without_retries(backend.store):
            found = handler(backend, query)
        cpu_ms = 1000 * (time.thread_time() - began)
        return found | {"namespace": backend.namespace, "cpu_ms": cpu_ms}

    def act(handler: Handler, query: Any) -> overview.Document:
        backend.cache.clear()
        try:
            return handler(backend, query)
        finally:
            backend.cache.clear()

    def metrics(request: Request) -> Response:
        _check_token(request, token, metrics_token)
        encode, content_type = choose_encoder(request.headers.get("accept", ""))
        return Response(encode(registry), headers={"Content-Type": content_type})

    routes = [
        Route("/healthz", lambda request: PlainTextResponse("ok\n")),
        Route("/metrics", metrics),
        Route("/api/{name}", view),
        Route("/api/{name}", action, methods=["POST"]),
        Mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True)),
    ]
    handlers = dict.fromkeys((TorcError, HTTPException, msgspec.DecodeError), _error)
    return Starlette(routes=routes, exception_handlers=handlers)


def _check_token(request: Request, *accepted: str | None) -> None:
    scheme, _, given = request.headers.get("authorization", "").partition(" ")
    matches = (hmac.compare_digest(given.encode(), own.encode()) for own in accepted if own)
    if scheme.lower() != "bearer" or not any(matches):
        raise HTTPException(401, "the token is missing or wrong", {"WWW-Authenticate": "Bearer"})


def _find(handlers: Mapping[str, Handler], request: Request) -> Handler:
    if handler := handlers.get(request.path_params["name"]):
        return handler
    raise HTTPException(404)


def _parse(handler: Handler, fields: Mapping[str, Any]) -> Any:
    """Check a request against the type of its handler's last parameter."""
    *_, parameter = inspect.signature(handler).parameters.values()
    return msgspec.convert(dict(fields), parameter.annotation, strict=False)


async def _body(request: Request) -> dict[str, Any]:
    body = b""
    async for piece in request.stream():
        if len(body := body + piece) > _LONGEST_BODY:
            raise HTTPException(413)
    return msgspec.json.decode(body, type=dict[str, Any])


def _json(document: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(msgspec.json.encode(document), status, headers, "application/json")


def _error(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return _json({"error": error.detail}, error.status_code, error.headers)
    status = next((code for kind, code in _STATUS_CODES if isinstance(error, kind)), 400)
    return _json({"error": str(error)}, status)
