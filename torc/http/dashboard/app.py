"""Routes the dashboard's requests, and checks that the caller may make them."""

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
from torc.http.access import Gate, is_same, token_of
from torc.http.dashboard import (
    actions,
    deadlines,
    failures,
    graph,
    jobs,
    overview,
    results,
    timeline,
)
from torc.http.dashboard.backend import Backend
from torc.http.dashboard.metrics import Metrics
from torc.http.messages import read_body, status_of
from torc.model.errors import TorcError
from torc.services.access.identity import Identity

Handler = Callable[[Backend, Any], overview.Document]

VIEWS: Mapping[str, Handler] = {
    "heartbeat": deadlines.heartbeat,
    "workflows": overview.workflows,
    "workflow": overview.workflow,
    "routing": overview.routing,
    "runners": overview.runners,
    "jobs": jobs.jobs,
    "graph": graph.graph,
    "job": jobs.job,
    "log": jobs.log,
    "samples": jobs.samples,
    "timeline": timeline.timeline,
    "results": results.results,
    "failures": failures.failures,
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
"""Each but those `_FOR_ADMINS` changes only the workflow whose `id` its request has."""
_FOR_ADMINS = {actions.drain}

_LONGEST_BODY = 4 * 1024 * 1024
"""Enough for the packed positions of any of the largest workflow's jobs."""


def make_app(client: Client, token: str, metrics_token: str | None = None) -> Starlette:
    """Make the application of `torc dashboard`, which has one token in place of users."""
    return dashboard_app(Gate(client, token), metrics_token)


def dashboard_app(gate: Gate, metrics_token: str | None) -> Starlette:
    """Make the dashboard for those whom a gate admits. `metrics_token` opens only /metrics."""
    backend, registry = Backend(gate.client), CollectorRegistry()
    registry.register(Metrics(backend))

    def user_of(request: Request) -> Identity:
        identity = gate.identify(request)
        identity.require_user()
        return identity

    def view(request: Request) -> Response:
        """Answer a view, and add the `cpu_ms` by which the page paces its refreshes."""
        began, user = time.thread_time(), user_of(request)
        handler = _find(VIEWS, request)
        with gate.acting_for(user) as client:
            found = handler(backend.with_client(client), _parse(handler, request.query_params))
        cpu_ms = 1000 * (time.thread_time() - began)
        signed_in = {"name": user.name, "role": user.role}
        more = {"namespace": backend.namespace, "signed_in": signed_in, "cpu_ms": cpu_ms}
        return _json(found | more)

    async def action(request: Request) -> Response:
        user = await run_in_threadpool(user_of, request)
        handler = _find(ACTIONS, request)
        fields = msgspec.json.decode(await read_body(request, _LONGEST_BODY), type=dict[str, Any])
        return _json(await run_in_threadpool(act, user, handler, fields))

    def act(user: Identity, handler: Handler, fields: Mapping[str, Any]) -> overview.Document:
        query, deadline = _parse(handler, fields), msgspec.convert(fields, deadlines.Deadline)
        with gate.acting_for(user) as client:
            if handler in _FOR_ADMINS:
                user.require_admin()
            else:
                user.require_owner(client.store, query.id)
            deadlines.refuse_late(backend, deadline)
            backend.cache.clear()
            try:
                return handler(backend.with_client(client), query)
            finally:
                backend.cache.clear()

    def metrics(request: Request) -> Response:
        is_scraper = is_same(token_of(request), metrics_token)
        encode, content_type = choose_encoder(request.headers.get("accept", ""))
        with gate.acting_for(Identity("metrics", "viewer") if is_scraper else user_of(request)):
            return Response(encode(registry), headers={"Content-Type": content_type})

    routes = [
        Route("/healthz", _health),
        Route("/metrics", metrics),
        Route("/api/{name}", view),
        Route("/api/{name}", action, methods=["POST"]),
        Mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True)),
    ]
    handlers = dict.fromkeys((TorcError, HTTPException, msgspec.DecodeError), _error)
    return Starlette(routes=routes, exception_handlers=handlers)


async def _health(request: Request) -> Response:
    """Answer without a thread, since all of them may be waiting for the broker."""
    return PlainTextResponse("ok\n")


def _find(handlers: Mapping[str, Handler], request: Request) -> Handler:
    if handler := handlers.get(request.path_params["name"]):
        return handler
    raise HTTPException(404)


def _parse(handler: Handler, fields: Mapping[str, Any]) -> Any:
    """Check a request against the type of its handler's last parameter."""
    *_, parameter = inspect.signature(handler).parameters.values()
    return msgspec.convert(dict(fields), parameter.annotation, strict=False)


def _json(document: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(msgspec.json.encode(document), status, headers, "application/json")


def _error(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return _json({"error": error.detail}, error.status_code, error.headers)
    return _json({"error": str(error)}, status_of(error, 400))
