"""Refuses what DV Flow's `dfm` would read differently, in a task file that it can load too."""

import re
from collections.abc import Iterator
from typing import Any

import yaml

from torc.parsing import yaml_tree
from torc.parsing.errors import Place, SpecError

ADVICE = "`dfm run --runner torc` runs this file with DV Flow's own rules"

_DATAFLOW = re.compile(
    r"\b(?:dfm-out|DFM_(?:ENV|PATH|OUTPUT|INPUTS|PARAMS|MARKERS|MEMENTO(?:_OUT)?|CORES"
    r"|RUN_ID|OUT_DIR|SERVER_SOCKET|SESSION_RUNDIR|BASE_RUNDIR))\b"
)
_RESOLVER: Any = yaml.resolver.Resolver()


class _Respelled(str):
    """An unquoted value that `dfm` gives to a script in another spelling."""


def differs(what: str, *place: str | int) -> SpecError:
    """The error for something that torc does not do as DV Flow does."""
    return SpecError(f"{what}; {ADVICE}", *place)


def check_script(script: str) -> None:
    """Refuse a script that uses the files and commands by which DV Flow passes data on."""
    if found := _DATAFLOW.search(script):
        raise differs(f"{found[0]} is not supported")


def check_spellings(text: str) -> None:
    """Refuse parameters such as `010` or `yes`, which reach a script of `dfm` as 8 and true."""
    for place, value in _scalars(yaml_tree.parse(text, _read_plain), ()):
        if isinstance(value, _Respelled) and "with" in place:
            raise differs(f"DV Flow does not keep the spelling of {value}; quote it", *place)


def _read_plain(text: str) -> str:
    kind = _RESOLVER.resolve(yaml.ScalarNode, text, (True, False)).rpartition(":")[2]
    if kind not in ("int", "float", "bool"):
        return text
    spelling = str(yaml.safe_load(text))
    return text if text == (spelling.lower() if kind == "bool" else spelling) else _Respelled(text)


def _scalars(tree: Any, place: Place) -> Iterator[tuple[Place, Any]]:
    if isinstance(tree, dict | list):
        for key, item in tree.items() if isinstance(tree, dict) else enumerate(tree):
            yield from _scalars(item, (*place, key))
    else:
        yield place, tree
