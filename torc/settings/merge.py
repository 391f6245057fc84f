"""Merging layers of settings. The types of the schema decide how each key merges.

A section (a Struct) merges key by key. A table of names adds up, and a repeated name is replaced
whole. A list is replaced, unless it is marked APPENDED. A section lists other spellings of its
keys in a class variable named ALIASES.
"""

import math
import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
from msgspec import inspect as types

from torc.model.errors import InvalidInput, suggestion
from torc.settings.layer import Key, Layer, place

APPENDED = msgspec.Meta(extra={"appended": True})
"""Marks a list to which each layer adds."""
BESIDE_FILE = msgspec.Meta(extra={"beside_file": True})
"""Marks paths that are relative to the file that names them."""

_TRUTH = {
    **dict.fromkeys(("true", "yes", "on", "1"), True),
    **dict.fromkeys(("false", "no", "off", "0"), False),
}


class _Misfit(Exception):
    """A key or value that the schema has no place for."""

    def __init__(self, key: Key, problem: str) -> None:
        super().__init__(problem)
        self.key = key


class Merged:
    """The values of several layers, each with the sources that gave it."""

    def __init__(self, schema: type) -> None:
        self._schema = schema
        self._type = types.type_info(schema)
        self.values: dict[Key, Any] = {}
        self._layers: dict[Key, list[Layer]] = {}

    def add(self, layer: Layer) -> set[Key]:
        """Merge a layer over the earlier ones, and return the keys that it sets."""
        try:
            leaves = list(_leaves(layer.values, self._type, (), layer.folder))
        except _Misfit as misfit:
            raise InvalidInput(f"{layer.locate(misfit.key)}: {misfit}") from None
        for key, value, appended in leaves:
            if appended and key in self.values:
                self.values[key] += value
                self._layers[key].append(layer)
            else:
                self.values[key] = value
                self._layers[key] = [layer]
        return {key for key, _, _ in leaves}

    def forget(self, key: Key) -> None:
        self.values.pop(key, None)
        self._layers.pop(key, None)

    def origins(self) -> dict[str, str]:
        """The sources of each dotted key that has a value."""
        return {
            ".".join(key): ", ".join(layer.source for layer in layers)
            for key, layers in self._layers.items()
        }

    def convert(self) -> Any:
        """The settings. An error names the source of the value at fault."""
        try:
            return self._convert(self.values)
        except msgspec.ValidationError as error:
            raise InvalidInput(self._blame(str(error))) from None

    def _convert(self, values: Mapping[Key, Any]) -> Any:
        nested: dict[str, Any] = {}
        for key, value in values.items():
            place(nested, key, value)
        return msgspec.convert(nested, self._schema, dec_hook=_to_path)

    def _blame(self, problem: str) -> str:
        """Find the key without which the problem goes away."""
        cause, _, path = problem.partition(" - at `$.")
        for key in reversed(self.values):
            try:
                self._convert({other: self.values[other] for other in self.values if other != key})
            except msgspec.ValidationError as error:
                if str(error) == problem:
                    continue
            name = max(".".join(key), path.rstrip("`").replace("[...]", f".{key[-1]}"), key=len)
            where = ", ".join(layer.locate(key) for layer in self._layers[key])
            return f"{where}: {name}: {cause}"
        return problem


def _to_path(_: type, text: str) -> Path:
    return Path(os.path.expanduser(text))


def _leaves(
    value: Any, kind: types.Type, key: Key, folder: Path | None
) -> Iterator[tuple[Key, Any, bool]]:
    """The units that merge: key, value, and whether it is appended."""
    plain, marks = _unwrap(kind)
    if value is None or (value == "" and "beside_file" in marks):
        return
    if isinstance(plain, types.StructType):
        for name, item, item_kind in _fields(value, plain, key):
            yield from _leaves(item, item_kind, (*key, name), folder)
    elif isinstance(plain, types.DictType):
        for name, item in _tidy(value, kind, key, folder).items():
            yield (*key, name), item, False
    else:
        yield key, _tidy(value, kind, key, folder), "appended" in marks


def _tidy(value: Any, kind: types.Type, key: Key, folder: Path | None) -> Any:
    """Refuse unknown keys, and bring what people write to the form that the type wants."""
    kind, marks = _unwrap(kind)
    if isinstance(kind, types.StructType):
        return {
            name: _tidy(item, item_kind, (*key, name), folder)
            for name, item, item_kind in _fields(value, kind, key)
            if item is not None
        }
    if isinstance(kind, types.DictType):
        return {
            name: _tidy(item, kind.value_type, (*key, name), folder)
            for name, item in _mapping(value, key).items()
        }
    if isinstance(kind, types.CollectionType):
        items = value if isinstance(value, list | tuple) else [value]
        item_kind = types.Metadata(kind.item_type, extra=marks)
        return [_tidy(item, item_kind, key, folder) for item in items if item is not None]
    value = _scalar(value, kind, key)
    if "beside_file" in marks:
        return os.path.abspath(os.path.join(folder or "", os.path.expanduser(value)))
    return value


def _scalar(value: Any, kind: types.Type, key: Key) -> Any:
    text = str(value)
    if isinstance(kind, types.IntType | types.FloatType):
        return _number(text, kind, key)
    if isinstance(kind, types.BoolType):
        return _TRUTH[_choice(text, list(_TRUTH), key)]
    if isinstance(kind, types.LiteralType):
        return _choice(text, [str(choice) for choice in kind.values], key)
    # The value is not shown, since it may be a password.
    if not isinstance(value, str | int | float | Path) or "\0" in text:
        raise _Misfit(key, f"{'.'.join(key)} must be text; put it in quotes")
    return text


def _number(text: str, kind: types.IntType | types.FloatType, key: Key) -> float:
    is_whole = isinstance(kind, types.IntType)
    with suppress(ValueError, OverflowError):
        if math.isfinite(number := int(text) if is_whole else float(text)):
            return number
    wanted = "a whole number" if is_whole else "a number without a unit"
    raise _Misfit(key, f"{'.'.join(key)} is {text[:80]!r}, but must be {wanted}")


def _choice(value: str, choices: list[str], key: Key) -> str:
    for choice in choices:
        if choice.lower() == value.lower():
            return choice
    listed = ", ".join(map(repr, choices))
    raise _Misfit(key, f"{'.'.join(key)} is {value!r}, but must be one of {listed}")


def _unwrap(kind: types.Type) -> tuple[types.Type, dict[str, Any]]:
    """A type without its annotations and its `| None`, and the marks among those."""
    if isinstance(kind, types.Metadata):
        return _unwrap(kind.type)[0], kind.extra or {}
    if isinstance(kind, types.UnionType):
        return _unwrap(kind.types[0])
    return kind, {}


def _fields(value: Any, kind: types.StructType, key: Key) -> Iterator[tuple[str, Any, types.Type]]:
    known = {field.encode_name: field.type for field in kind.fields if field.name[0] != "_"}
    given = _mapping(value, key)
    for written, item in given.items():
        name = getattr(kind.cls, "ALIASES", {}).get(written, written)
        if name not in known:
            dotted = ".".join((*key, written))
            hint = suggestion(written, known)
            raise _Misfit((*key, written), f"unknown setting {dotted!r}{hint}")
        if name == written or name not in given:
            yield name, item, known[name]


def _mapping(value: Any, key: Key) -> dict[str, Any]:
    if value is None:
        return {}
    if not isinstance(value, Mapping):
        raise _Misfit(key, f"{'.'.join(key)} must hold keys and values")
    return {str(name): item for name, item in value.items()}
