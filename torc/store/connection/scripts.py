"""Assembles the Lua scripts from the files in lua/, and runs them."""

import hashlib
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from redis import exceptions

from torc.store.connection.linking import Library
from torc.store.layout.keys import FORMAT_VERSION, PAGE_ROWS, lua_keys
from torc.store.layout.rows import RANKS
from torc.store.layout.state_codes import lua_state_codes

_FOLDER = Path(__file__).parents[1] / "lua"
_KEEP_THE_FORMAT = {
    *("index_names", "maintain", "restarted"),  # Reads send these too.
    *("describe", "retire"),  # These end the runners of an older version.
    *("decline", "exchange", "index_queues", "reassert", "renew"),  # A join has come first.
}
"""Every other script that writes begins with lib/upgrade.lua."""


class Script(NamedTuple):
    """A script's text, and the digest by which Redis caches it."""

    source: str
    sha: str

    @classmethod
    def of(cls, source: str) -> "Script":
        """Make a script from its source, with the SHA-1 by which Redis knows it."""
        return cls(source, hashlib.sha1(source.encode(), usedforsecurity=False).hexdigest())


def evaluate(
    connection: Any,
    name: str,
    meta_key: str,
    named: bytes,
    bulk: Sequence[bytes | str] = (),
) -> Any:
    """Run lua/`name`.lua with the JSON of its named arguments, sending its text if need be."""
    source, sha = script(name)
    try:
        connection.send_command(b"EVALSHA", sha, b"1", meta_key, named, *bulk)
        return connection.read_response()
    except exceptions.NoScriptError:
        connection.send_command(b"EVAL", source, b"1", meta_key, named, *bulk)
        return connection.read_response()


@cache
def script(name: str) -> Script:
    """Assemble a script: its flags, the generated names, what it needs of lib/, the operation."""
    flags, operation = _read(_FOLDER / f"{name}.lua").split("\n", 1)
    if "no-writes" not in flags and name not in _KEEP_THE_FORMAT:
        check = f"local too_soon = upgrade.before('{name}')\nif too_soon then return too_soon end"
        operation = f"{check}\n{operation}"
    constants = f"local FORMAT_VERSION, PAGE_ROWS, RANKS = {FORMAT_VERSION}, {PAGE_ROWS}, {RANKS}"
    linked = _library().link(_read(_FOLDER / "prelude.lua"), operation)
    return Script.of("\n".join([flags, constants, lua_state_codes(), linked]))


@cache
def _library() -> Library:
    modules = {path.stem: _read(path) for path in (_FOLDER / "lib").glob("*.lua")}
    return Library(modules | {"key": lua_keys()})


def _read(path: Path) -> str:
    return path.read_text(encoding="utf-8")
