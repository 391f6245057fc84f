"""Assembles each Lua script: its flags, the generated names, the shared modules, the operation."""

import hashlib
from functools import cache
from pathlib import Path
from typing import NamedTuple

from torc.store.layout.keys import FORMAT_VERSION, PAGE_ROWS, lua_keys
from torc.store.layout.rows import RANKS
from torc.store.layout.state_codes import lua_state_codes

_FOLDER = Path(__file__).parents[1] / "lua"


class Script(NamedTuple):
    source: str
    sha: str


@cache
def script(name: str) -> Script:
    flags, operation = _read(_FOLDER / f"{name}.lua").split("\n", 1)
    source = "\n".join([flags, _prelude(), operation])
    return Script(source, hashlib.sha1(source.encode(), usedforsecurity=False).hexdigest())


@cache
def _prelude() -> str:
    """Each file of lib/ fills the table of its own name, and keeps its locals to itself."""
    modules = sorted((_FOLDER / "lib").glob("*.lua"))
    return "\n".join(
        [
            f"local FORMAT_VERSION, PAGE_ROWS, RANKS = {FORMAT_VERSION}, {PAGE_ROWS}, {RANKS}",
            lua_state_codes(),
            *(f"local {module.stem} = {{}}" for module in modules),
            _read(_FOLDER / "prelude.lua"),
            lua_keys(),
            *(f"do\n{_read(module)}end" for module in modules),
        ]
    )


def _read(path: Path) -> str:
    return path.read_text(encoding="utf-8")
