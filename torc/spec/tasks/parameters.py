"""Reads the parameters under `with`, and fills in `${{ name }}`."""

import json
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from torc.parsing.conform import as_text, conform
from torc.parsing.errors import SpecError, at, unknown
from torc.parsing.trees import MAX_DEPTH, TOO_DEEP
from torc.spec.tasks import dfm, schema

_REFERENCE = re.compile(r"\$\{\{\s*(.*?)\s*\}\}", re.DOTALL)
_MAX_TEXT = 1_000_000
_CHECKED_TYPES = {"int": int, "float": float, "bool": bool}
_DEFAULTS = {"int": 0, "float": 0.0, "bool": False, "list": []}


class Parameter(NamedTuple):
    """A parameter's declared type, if it has one, and its value as it was written."""

    type: str | None
    value: Any


def declared(written: Mapping[str, Any], earlier: Mapping[str, Parameter]) -> dict[str, Parameter]:
    """Check the entries of a `with`. One that names no type keeps its type in `earlier`."""
    parameters = {}
    for name, value in written.items():
        with at(name):
            what = f"parameter {name!r}"
            kind = earlier[name].type if name in earlier else None
            if isinstance(value, dict):
                long_form = conform(value, schema.Parameter, what)
                kind, value = long_form.type or kind, long_form.value
            if value is None:
                value = _DEFAULTS.get(kind or "", "")
            if kind in _CHECKED_TYPES and not _REFERENCE.search(str(value)):
                conform(value, _CHECKED_TYPES[kind], what)
            for item in value if isinstance(value, list) else [value]:
                _text(item, what)
            parameters[name] = Parameter(kind, value)
    return parameters


class References:
    """Fills in `${{ name }}` for one task. A parameter's value may refer to other parameters."""

    def __init__(
        self, parameters: Mapping[str, Parameter], srcdir: str, rundir: str, *, is_flow: bool
    ) -> None:
        """With `is_flow`, DV Flow can load the file too, and what it reads otherwise is refused."""
        self._parameters = parameters
        self._built_in = {"srcdir": srcdir, "rundir": rundir}
        self._is_flow = is_flow
        self._filled: dict[str, str] = {}
        self._open: list[str] = []

    def fill(self, value: Any, depth: int = 0) -> Any:
        """A copy of a value with every reference in its texts replaced."""
        if depth > MAX_DEPTH:
            raise SpecError(TOO_DEEP)
        if isinstance(value, str):
            return _REFERENCE.sub(lambda reference: self._replacement(reference[1]), value)
        if isinstance(value, dict):
            return {key: self.fill(item, depth + 1) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self.fill(item, depth + 1) for item in value]
        return value

    def fill_script(self, script: str, srcdir: str) -> str:
        """Fill in a script. Its `srcdir` is the folder of the file in which it is written."""
        own = {} if "srcdir" in self._parameters else {"srcdir": srcdir}
        return _REFERENCE.sub(
            lambda found: own.get(found[1]) or self._replacement(found[1]), script
        )

    def variable(self, name: str) -> str:
        """A parameter as `DFM_PARAM_<NAME>` holds it, which is JSON for a list."""
        value = self._parameters[name].value
        if isinstance(value, list):
            items = [item if isinstance(item, int) else self._expand(name, item) for item in value]
            return json.dumps(items, separators=(",", ":"))
        return self._replacement(name)

    def _replacement(self, name: str) -> str:
        if name in self._filled:
            return self._filled[name]
        if name not in self._parameters:
            return self._built_in_value(name)
        kind, value = self._parameters[name]
        if isinstance(value, list) and self._is_flow:
            raise dfm.differs(f"DV Flow writes the list {name!r} as JSON; make it a 'str'")
        items = value if isinstance(value, list) else [value]
        text = self._filled[name] = " ".join(self._expand(name, item) for item in items)
        if len(text) > _MAX_TEXT:
            raise SpecError(f"parameter {name!r} expands to more than {_MAX_TEXT:,} characters")
        if self._is_flow and kind in _CHECKED_TYPES:
            what = f"parameter {name!r}"
            if text != _text(conform(text, _CHECKED_TYPES[kind], what), what):
                raise dfm.differs(f"DV Flow does not keep the spelling of the {kind} {text}")
        return text

    def _expand(self, name: str, item: Any) -> str:
        if name in self._open or len(self._open) > MAX_DEPTH:
            raise SpecError(f"parameters refer to each other: {' -> '.join([*self._open, name])}")
        self._open.append(name)
        text: str = self.fill(_text(item, f"parameter {name!r}"))
        self._open.pop()
        return text

    def _built_in_value(self, name: str) -> str:
        if not name.isidentifier() or name == "rootdir":
            raise dfm.differs(f"${{{{ {name} }}}} is not supported; only a parameter's name is")
        if name not in self._built_in:
            raise unknown("parameter", name, [*self._parameters, *self._built_in])
        if name == "rundir" and self._open and self._is_flow:
            raise dfm.differs("in a parameter, DV Flow's ${{ rundir }} is not the task's own")
        return self._built_in[name]


def _text(item: Any, what: str) -> str:
    return str(item) if isinstance(item, float) else as_text(item, what)
