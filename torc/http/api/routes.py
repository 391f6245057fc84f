"""Answers the API's requests: finds the caller, checks the request, and calls `DefaultApi`."""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Mapping
from functools import cache, partial

import msgspec
from pydantic_core import to_json
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import compile_path
from starlette.types import Receive, Scope, Send

from torc.compat.connection import Shared
from torc.compat.default_api import DefaultApi
from torc.compat.models.exceptions import ApiException, error_body
from torc.http.access import Gate
from torc.http.api.event_stream import STREAM_PATH, stream_events
from torc.http.api.openapi import openapi_document
from torc.http.api.operations import Operation, operations
from torc.http.api.permissions import check_permission
from torc.http.messages import read_body, status_of
from torc.model.errors import TorcError
from torc.model.resources import MIB
from torc.services.access.identity import Identity

Handler = Callable[[Request], Awaitable[Response]]

MAX_BODY_BYTES = 64 * MIB

_MOST_WARNINGS = 10
_LONGEST_WARNING = 200


class Api:
    """The ASGI application of the API, whose paths start after /torc-service/v1."""

    def __init__(self, gate: Gate) -> None:
        self._gate = gate
        self._shared = Shared()
        self._document = cache(lambda: msgspec.json.encode(openapi_document()))
        self._handlers: dict[str, dict[str, Handler]] = {
            "/openapi.json": {"GET": self._describe},
            STREAM_PATH: {"GET": partial(stream_events, gate)},
        }
        for each in operations():
            self._handlers.setdefault(each.path, {})[each.verb] = partial(self._answer, each)
        # Trying every pattern in turn would cost a tenth of a small request.
        self._patterns = defaultdict(list)
        for path in self._handlers:
            self._patterns[_shape(path)].append((compile_path(path)[0], path))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            response = await self._route(Request(scope, receive))
        except HTTPException as error:
            response = _error(error.status_code, error.detail, error.headers)
        except ApiException as error:
            response = _error(error.status or 500, error.message)
        except TorcError as error:
            response = _error(status_of(error, 422), str(error))
        await response(scope, receive, send)

    async def _route(self, request: Request) -> Response:
        asked = request.scope["path"]
        for pattern, path in self._patterns.get(_shape(asked), ()):
            if found := pattern.fullmatch(asked):
                request.scope["path_params"], handlers = found.groupdict(), self._handlers[path]
                if handler := handlers.get(request.method):
                    return await handler(request)
                allowed = ", ".join(handlers)
                raise HTTPException(405, f"this path takes {allowed}", {"Allow": allowed})
        raise HTTPException(404, "the API has no such path; /openapi.json lists them")

    async def _describe(self, request: Request) -> Response:
        await run_in_threadpool(self._gate.identify, request)
        return Response(await run_in_threadpool(self._document), media_type="application/json")

    async def _answer(self, operation: Operation, request: Request) -> Response:
        if not operation.body_name:
            return await run_in_threadpool(self._call, operation, request)
        # A stranger's body is never read.
        identity = await run_in_threadpool(self._gate.identify, request)
        body = await read_body(request, MAX_BODY_BYTES)
        return await run_in_threadpool(self._call, operation, request, identity, body)

    def _call(
        self,
        operation: Operation,
        request: Request,
        identity: Identity | None = None,
        body: bytes = b"",
    ) -> Response:
        identity, arguments = identity or self._gate.identify(request), {}
        with self._gate.acting_for(identity) as client:
            if operation.method:
                arguments = operation.arguments(request, body)
                check_permission(client, identity, operation, arguments)
            api = DefaultApi.serving(client, self._shared)
            answer = getattr(api, operation.name)(**arguments)
        content = to_json(answer, inf_nan_mode="null", context="http")
        response = Response(content, media_type="application/json")
        unknown = operation.unknown_parameters(request)
        warnings = [f"there is no parameter {name!r}, which is ignored" for name in unknown]
        for warning in (warnings + api.warnings)[:_MOST_WARNINGS]:
            text = warning[:_LONGEST_WARNING].encode("unicode_escape").decode()
            response.headers.append("Torc-Warning", text.strip())
        return response


def _shape(path: str) -> tuple[str, int]:
    return path.split("/", 2)[1], path.count("/")


def _error(status: int, message: str, headers: Mapping[str, str] | None = None) -> Response:
    return Response(error_body(status, message), status, headers, "application/json")
