"""Defines the command `torc schema`."""

from torc.cli.render import output


def command() -> None:
    """Print the JSON Schema of specs and task files, for an editor to check and complete them.

    Example:
        torc schema > torc.schema.json
    """
    from torc.spec.json_schema import json_schema

    output.show_json(json_schema())
