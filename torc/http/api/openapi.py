"""Writes the OpenAPI document from the signatures of the methods that are served."""

import inspect
from importlib.metadata import version
from typing import Any

from pydantic import TypeAdapter

from torc.compat import models
from torc.http.api.event_stream import LEVELS, STREAM_PATH
from torc.http.api.operations import Operation, operations
from torc.model.http_servers import API_PATH

Schema = dict[str, Any]

_REFERENCE = "#/components/schemas/{model}"
_MODE: Any = "validation"


def openapi_document() -> Schema:
    """Describe every operation but those that torc leaves out."""
    served = [each for each in operations() if each.method]
    adapters = {"error": TypeAdapter[Any](models.ErrorResponse)}
    for each in served:
        adapters[f"{each.name} answer"] = each.answer
        if each.body_name:
            adapters[f"{each.name} body"] = each.body
    inputs = [(key, _MODE, adapter) for key, adapter in adapters.items()]
    found, definitions = TypeAdapter.json_schemas(inputs, ref_template=_REFERENCE)
    schemas = {key: schema for (key, _), schema in found.items()}

    paths: dict[str, Schema] = {STREAM_PATH: {"get": _stream(schemas)}}
    for each in served:
        paths.setdefault(each.path, {})[each.verb.lower()] = _operation(each, schemas)
    security = {scheme: {"type": "http", "scheme": scheme} for scheme in ("bearer", "basic")}
    return {
        "openapi": "3.1.0",
        "info": {"title": "torc", "version": version("torc-dispatch")},
        "servers": [{"url": API_PATH}],
        "security": [{scheme: []} for scheme in security],
        "paths": dict(sorted(paths.items())),
        "components": {"schemas": definitions["$defs"], "securitySchemes": security},
    }


def _operation(operation: Operation, schemas: dict[str, Schema]) -> Schema:
    fields = operation.fields.model_json_schema(ref_template=_REFERENCE)
    described: Schema = {
        "operationId": operation.name,
        "tags": [operation.kind.removeprefix("bulk_")],
        "description": inspect.getdoc(operation.method) or "",
        "parameters": [
            _parameter(operation.path, name, schema, name in fields.get("required", ()))
            for name, schema in fields["properties"].items()
        ],
        "responses": _responses(_json(schemas[f"{operation.name} answer"]), schemas),
    }
    if operation.body_name:
        content = _json(schemas[f"{operation.name} body"])
        described["requestBody"] = {"required": operation.needs_body, "content": content}
    return described


def _stream(schemas: dict[str, Schema]) -> Schema:
    return {
        "operationId": "stream_events",
        "tags": ["events"],
        "description": "Send a workflow's events as they happen.",
        "parameters": [
            _parameter(STREAM_PATH, "id", {"type": "integer"}, True),
            _parameter(STREAM_PATH, "level", {"enum": LEVELS, "default": "info"}, False),
        ],
        "responses": _responses({"text/event-stream": {}}, schemas),
    }


def _parameter(path: str, name: str, schema: Schema, is_required: bool) -> Schema:
    """A query cannot say null, so that leaves the type of an optional parameter."""
    if kinds := [each for each in schema.get("anyOf", ()) if each != {"type": "null"}]:
        schema = kinds[0]
    place = "path" if f"{{{name}}}" in path else "query"
    return {"name": name, "in": place, "required": is_required, "schema": schema}


def _responses(content: Schema, schemas: dict[str, Schema]) -> Schema:
    error = _json(schemas["error"])
    return {
        "200": {"description": "Done.", "content": content},
        "4XX": {"description": "Refused, for the reason in the message.", "content": error},
        "503": {"description": "The broker cannot be used now.", "content": error},
    }


def _json(schema: Schema) -> Schema:
    return {"application/json": {"schema": schema}}
