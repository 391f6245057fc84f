"""Prints torc's documented Python names as JSON, each with its parameters or fields."""

import inspect
import json
from pkgutil import resolve_name
from typing import Unpack, get_args, get_origin

import torc
import torc.openapi_client

OTHERS = [
    *(f"api.{name}" for name in ("DefaultApi", "list_model_fields", "wait_for_healthy_database")),
    *(f"testing.{name}" for name in ("MemoryBroker", "RunnerLost")),
    *(f"openapi_client.{name}" for name in torc.openapi_client.__all__),
]
TABLES = ["files", "user_data", "requirements", "failure_handlers"]


def parameters(thing):
    """The names that a call takes, and the positions of those that have one."""
    try:
        every = inspect.signature(thing).parameters.values()
    except (TypeError, ValueError):
        return {}
    by_position = [each.name for each in every if each.kind is each.POSITIONAL_OR_KEYWORD]
    named = [each.name for each in every if each.kind is each.KEYWORD_ONLY]
    for each in every:
        if each.kind is each.VAR_KEYWORD and get_origin(each.annotation) is Unpack:
            named += get_args(each.annotation)[0].__annotations__
    positions = {f"argument {position}": name for position, name in enumerate(by_position)}
    return positions | dict.fromkeys(by_position + named, "taken")


def describe(thing):
    members = [name for name in dir(thing) if not name.startswith("_")]
    return {
        "parameters": parameters(thing),
        "members": {name: parameters(getattr(thing, name, None)) for name in members},
    }


if __name__ == "__main__":
    names = {name: describe(resolve_name(f"torc.{name}")) for name in [*torc.__all__, *OTHERS]}
    with torc.Client() as client:
        names |= {f"client.{table}": describe(getattr(client, table)) for table in TABLES}
    print(json.dumps(names))
