"""Writes a spec's tree back as text. Comments and anchors are not kept."""

from typing import Any, Literal

import msgspec
import yaml

from torc.parsing.scalars import Spelled, as_json
from torc.spec.formats.yaml import read_plain

_FREE_FORM = ("data", "metadata")


def dump_spec(tree: Any, format: Literal["yaml", "json"]) -> str:
    """The text of a spec that loads as this tree does."""
    if format == "json":
        encoded = msgspec.json.encode(_for_json(tree))
        return msgspec.json.format(encoded, indent=2).decode() + "\n"
    return _dump_yaml(tree)


def _for_json(value: Any) -> Any:
    """A number that JSON cannot spell the same becomes text, which the schema reads either way."""
    if isinstance(value, Spelled):
        return msgspec.Raw(value.text) if value.is_json else value.text
    if isinstance(value, dict):
        return {
            key: as_json(item, keep_spelling=True) if key in _FREE_FORM else _for_json(item)
            for key, item in value.items()
        }
    return list(map(_for_json, value)) if isinstance(value, list | tuple) else value


def _dump_yaml(tree: Any) -> str:
    class Dumper(yaml.SafeDumper):
        def unquoted(self, text: str) -> yaml.ScalarNode:
            tag = self.resolve(yaml.ScalarNode, text, (True, False))
            return self.represent_scalar(tag, text)

        def text(self, text: str) -> yaml.ScalarNode:
            style = "|" if "\n" in text else None if read_plain(text) is text else "'"
            return self.represent_scalar("tag:yaml.org,2002:str", text, style)

        def ignore_aliases(self, data: Any) -> bool:
            return not isinstance(data, list) or len(data) < 100

    Dumper.add_representer(str, Dumper.text)
    Dumper.add_representer(Spelled, lambda dumper, value: dumper.unquoted(value.text))
    Dumper.add_representer(float, lambda dumper, value: dumper.unquoted(repr(value)))
    return yaml.dump(tree, Dumper=Dumper, sort_keys=False, allow_unicode=True, width=1000)
