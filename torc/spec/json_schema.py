"""Writes the JSON Schema of specs and task files, for editors."""

from typing import Any

import msgspec

from torc.spec import schema
from torc.spec.tags import RESOURCE_TAG
from torc.spec.tasks import schema as tasks

# A number or flag may stand for text, and text such as "{cpus}" for a number or flag.
_TEXT = ["string", "number", "boolean"]
_PLACEHOLDER = {"type": "string", "pattern": r"\{.+\}"}
_SUBSCHEMAS = ("items", "additionalProperties")


def json_schema() -> dict[str, Any]:
    """Build the schema, loosened to allow what `conform` converts."""
    (spec, wrapped, package, tag), definitions = msgspec.json.schema_components(
        (schema.Spec, tasks.Wrapped, tasks.Package, schema.ResourceTag),
        schema_hook=lambda _: msgspec.json.schema(list[str]),
    )
    tags = {"type": ["string", "object"], "maxProperties": 1, "properties": {RESOURCE_TAG: tag}}
    for definition in definitions.values():
        for key, field in definition["properties"].items():
            _loosen(field)
            if key == "tags":
                field["items"] = tags
    definitions["Spec"]["properties"]["$schema"] = {"type": "string"}
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "A torc spec or task file",
        "if": {"required": ["package"]},
        "then": wrapped,
        "else": {"if": {"required": ["tasks"]}, "then": package, "else": spec},
        "$defs": definitions,
    }


def _loosen(field: dict[str, Any]) -> None:
    for inner in [*field.get("anyOf", ()), *(field[key] for key in _SUBSCHEMAS if key in field)]:
        _loosen(inner)
    if field.get("type") == "string":
        field["type"] = _TEXT
    elif field.get("type") in ("integer", "number", "boolean"):
        strict = {key: field.pop(key) for key in list(field) if key != "default"}
        field["anyOf"] = [strict, _PLACEHOLDER]
    elif field.get("type") == "array" and field.get("items", {}).get("type") == _TEXT:
        field["type"] = ["array", "string", "null"]
